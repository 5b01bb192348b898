"""What this release stores about power, under the gpufleet command of 1.0.0."""

import json
import os
import subprocess
import sys

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import reapply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.power_records import CAP
from ansible_collections.gpufleet.nvidia.plugins.module_utils._power import node
from support import ROOT, require
from support.engine import roll_out
from support.power import cap, limits, share

RELEASE = "7954c8f"
BUILD = (
    "import sys; from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._zipapp import build; "
    "sys.stdout.buffer.write(build())"
)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    sources = subprocess.run(f"git archive {RELEASE} plugins", shell=True, cwd=ROOT, capture_output=True, check=False)
    require(sources.returncode == 0, f"git, and a clone with the history up to release 1.0.0 (commit {RELEASE})")
    root = tmp_path_factory.mktemp("release")
    collection = root / "ansible_collections/gpufleet/nvidia"
    collection.mkdir(parents=True)
    subprocess.run(["tar", "-x"], input=sources.stdout, cwd=collection, check=True)
    return subprocess.check_output([sys.executable, "-c", BUILD], env={**os.environ, "PYTHONPATH": str(root)})


@pytest.fixture
def old(pair, archive):
    """Installs that command, and gives a way to run it."""
    node.COMMAND.write_bytes(archive)

    def run(*args):
        process = pair.start(sys.executable, node.COMMAND, *args, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate(timeout=300)
        assert process.returncode in (0, 1), output + errors
        return output

    return run


def test_it_holds_a_reduction_through_a_reboot_and_the_run_says_that_it_will_not_end(pair, old):
    roll_out({"persistence_mode": True, "power_limit": 500})
    result = cap("-20%", duration="2h")
    assert (result["until"], len(result["notes"])) == (None, 1)
    assert "will not end by itself" in result["notes"][0]
    assert "too old" in result["notes"][0]
    pair.reboot()
    old("apply")
    assert limits(pair) == [400, 400]
    status = json.loads(old("status", "--json"))
    assert (status["power_cap"], status["changes"], status["misses"]) == ("400 W", [], [])
    assert not cap("-20%")["changed"]
    cap("off")
    old("apply")
    assert limits(pair) == [500, 500]


def test_it_keeps_unlike_gpus_at_or_below_their_reduction(pair, old):
    roll_out({"persistence_mode": True, "overrides": [{"gpus": 0, "power_limit": 350}]})
    assert "too old for a reduction" in str(cap("-20%")["notes"])
    assert limits(pair) == [280, 560]
    pair.reboot()
    old("apply")
    assert limits(pair) == [280, 280]
    cap("off")
    assert limits(pair) == [350, 700]


def test_the_limit_that_its_release_noted_serves_only_the_lift(pair):
    roll_out({"persistence_mode": True})
    CAP.save({"limit": "400 W", "before": dict(zip(pair.column("uuid"), [600_000, 300_000]))})
    for changes in (2, 0):
        assert len(reapply(NvmlOptions())["changes"]) == changes
        assert limits(pair) == [400, 400]
    cap("off")
    assert limits(pair) == [600, 300]


def test_it_knows_no_budget_and_the_run_says_so(pair, old):
    roll_out({"persistence_mode": True, "power_limit": 500})
    assert "too old for budgets" in str(share(pair, [300, 300])["notes"])
    cap(400)
    old("apply")
    assert limits(pair) == [400, 400]
    cap("off")
    assert limits(pair) == [300, 300]
