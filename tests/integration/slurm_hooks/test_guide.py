"""The guide's inventory and playbook, in check mode on the oldest stack. The scenario `slurm` applies the roles."""

import re

import yaml

from support import ROOT
from support.ansible import OLDEST, run_playbook

CONF = "Prolog=/site/prolog\nNodeName=gpu[01-02] Gres=gpu:4\nNodeName=cpu01\nGresTypes=gpu\n"


def test_the_guides_example(make_host, tmp_path):
    inventory, playbook = map(
        yaml.safe_load, re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/slurm-hooks.md").read_text())
    )
    for group in inventory.values():
        for name, variables in group["hosts"].items():
            host = make_host(*["a100"] * 4, name=name, python=OLDEST.node_python)
            group["hosts"][name] = {**(variables or {}), **host.vars}
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/scontrol").write_text("#!/bin/sh\necho slurm 23.02.7\n")
    (tmp_path / "bin/scontrol").chmod(0o755)
    conf = tmp_path / "etc/slurm.conf"
    conf.parent.mkdir()
    conf.write_text(CONF)
    # A blank survey answer acts as unset.
    blanks = {"slurm_nvgpufreq_method": "", "slurm_health_interval": None, "slurm_hooks_edit": ""}
    variables = {"slurm_hooks_conf": str(conf), "slurm_hooks_prefix": str(tmp_path), **blanks}

    run = run_playbook(tmp_path, playbook, "--check", "--diff", inventory=inventory, variables=variables, stack=OLDEST)

    for line in (
        "NodeName=gpu01 Gres=gpu:4,nvgpufreq:1",
        "NodeName=gpu02 Gres=gpu:4",
        f"Prolog={conf.parent}/gpufleet-prolog-wrapper",
        "HealthCheckInterval=300",
    ):
        assert f"\n+{line}\n" in run.output
    assert "plugin load" not in run.output
    assert (list(conf.parent.iterdir()), conf.read_text()) == ([conf], CONF)
