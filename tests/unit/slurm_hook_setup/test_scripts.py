"""The shell scripts, run as slurmd runs them: with no PATH."""

import shlex
import subprocess

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._job_hooks.settings import SAVED_CLOCKS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm_hook_setup import scripts


@pytest.fixture
def run(tmp_path, slurm):
    """Runs a script's text. Each of `others` is a script that logs its name, and ends with the given status."""
    log = tmp_path / "log"

    def run(text, others):
        log.write_text("")
        body = "#!/bin/sh\necho {} $* >>{}\nexit {}\n"
        files = {str(tmp_path / name): body.format(shlex.quote(name), log, code) for name, code in others.items()}
        # A function stands in for logger, so that nothing reaches this machine's syslog.
        text = text.replace("\n", f"\nlogger() {{ echo logged >>{log}; }}\n", 1)
        scripts.sync({**files, str(tmp_path / "it"): text}, check=False)
        return subprocess.run([tmp_path / "it", "prolog"], env={}, check=False).returncode, log.read_text().splitlines()

    return run


@pytest.mark.parametrize(
    ("hook_type", "ours", "site", "status", "order"),
    [
        ("prolog", 0, 0, 0, ["site", "ours"]),
        ("prolog", 0, 5, 5, ["site"]),
        ("prolog", 1, 0, 1, ["site", "ours"]),
        ("epilog", 0, 5, 5, ["ours", "site"]),
        ("epilog", 1, 0, 1, ["ours", "site"]),
        ("periodic", 1, 0, 0, ["ours", "site"]),
    ],
)
def test_the_wrapper_runs_both(run, tmp_path, hook_type, ours, site, status, order):
    text = scripts.wrapper(hook_type, f"{tmp_path}/ours", f"{tmp_path}/site")
    assert run(text, {"ours": ours, "site": site}) == (status, order)


def test_the_wrapper_expands_a_pattern_as_slurm_does(run, tmp_path):
    text = scripts.wrapper("epilog", f"{tmp_path}/ours", f"{tmp_path}/it's $d/[0-9]*")
    others = {"ours": 0, "it's $d/1": 0, "it's $d/2 b": 4, "it's $d/3": 0, "it's $d/x": 0}
    assert run(text, others) == (4, ["ours", "it's $d/3", "it's $d/2 b"])


def test_a_node_without_the_hooks_passes(run):
    assert run(scripts.dispatcher("prolog"), {}) == (0, [])
    assert run(scripts.dispatcher("periodic"), {"lib/gpufleet/slurm-hook": 1}) == (
        1,
        ["lib/gpufleet/slurm-hook healthcheck"],
    )


@pytest.mark.parametrize(
    ("tool", "lifted", "status"), [(0, True, 0), (1, True, 0), (2, False, 1), (3, False, 0), (137, True, 1)]
)
def test_a_broken_tool_fails_the_hook_only_while_clocks_are_lifted(run, tool, lifted, status):
    SAVED_CLOCKS.save({"job": "7", "gpus": {}} if lifted else None)
    calls = ["gpufleet slurm-hook --syslog prolog", *["logged"] * (tool > 2)]
    assert run(scripts.hook(), {"gpufleet": tool}) == (status, calls)
