import re

import pytest
import yaml

from support import ROOT
from support.ansible import NEWEST, OLDEST, run_playbook
from support.health import write_sysfs
from support.simulator import inventory

PLAYBOOK = "gpufleet.nvidia.health"
PORT = {"link_layer": "InfiniBand", "state": "4: ACTIVE", "rate": "400 Gb/sec (4X NDR)"}
PORTS = {f"class/infiniband/mlx5_{card}/ports/1/{name}": PORT[name] for card in range(8) for name in PORT}


@pytest.mark.parametrize("stack", [OLDEST, NEWEST], ids=["oldest", "newest"])
def test_only_unfit_hosts_fail_under_the_settings_of_the_guide(make_host, tmp_path, stack):
    settings = yaml.safe_load(re.search(r"```yaml\n(.*?)```", (ROOT / "docs/health.md").read_text(), re.DOTALL)[1])
    good = make_host(*["h100"] * 8, name="good", python=stack.node_python, driver="580")
    worn = make_host(*["a100"] * 8, name="worn", python=stack.node_python, driver="580")
    short = make_host(*["a100"] * 7, name="short", python=stack.node_python, driver="580")
    for host in (good, worn, short):
        write_sysfs(host, PORTS)
    worn.set(3, volatile_ecc_corrected=1001)
    run = run_playbook(tmp_path, PLAYBOOK, inventory=inventory(good, worn, short, **settings), stack=stack, ok=False)
    summary = run.stats["gpufleet_health_status"]
    assert {name: host["status"] for name, host in summary.items()} == {"good": "pass", "worn": "warn", "short": "fail"}
    assert [(row["check"], row["uuid"]) for row in summary["worn"]["findings"]] == [
        ("ecc_single_bit", worn.column("uuid")[3])
    ]
    assert "power_violation" in summary["good"]["not_checked"]
    assert [name for name in ("good", "worn", "short") if run.tasks("failed", name)] == ["short"]
    assert "7 of the 8 expected GPUs" in run.output
    assert run.tasks("changed") == good.writes() == []


def test_each_host_has_its_own_variables_and_bad_ones_are_refused(make_host, tmp_path):
    variables = {
        "lenient": {"gpufleet_health_fail_on": "Never", "gpufleet_health_timeout": 1},
        "strict": {"gpufleet_health_fail_on": "warn"},
        "blank": dict.fromkeys(("gpufleet_health_fail_on", "gpufleet_expected_gpus", "gpufleet_health"), ""),
        "typo": {"gpufleet_health_fail_on": "always"},
        "threshold": {"gpufleet_health": {"max_pcie_replays": "many"}},
    }
    hosts = {name: make_host("t4", name=name) for name in variables}
    hosts["lenient"].fault("hang", call="nvmlInit")
    for name in ("strict", "blank"):
        hosts[name].set(0, temperature=90)
    listed = inventory(*hosts.values())
    for name, own in variables.items():
        listed["gpu"]["hosts"][name].update(own)
    run = run_playbook(tmp_path, PLAYBOOK, "--check", inventory=listed, ok=False)
    statuses = {name: host["status"] for name, host in run.stats["gpufleet_health_status"].items()}
    assert statuses == {"lenient": "fail", "strict": "warn", "blank": "warn", "typo": "failed", "threshold": "failed"}
    assert [name for name in hosts if run.tasks("failed", name)] == ["strict", "typo", "threshold"]
    assert "gpufleet_health_fail_on is 'always'" in run.output
    assert "max_pcie_replays is 'many'" in run.output
