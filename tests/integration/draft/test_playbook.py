"""The first day, through ansible-playbook: no policy, a draft, and a run with that draft."""

import re

from support.ansible import OLDEST, run_playbook
from support.engine import apply
from support.simulator import inventory


def test_from_no_policy_to_a_fleet_in_policy(make_host, tmp_path):
    hosts = [make_host("a100", name=name, python=OLDEST.node_python) for name in ("gpu1", "gpu2", "gpu3", "broken")]
    for host, limit in zip(hosts, (300, 300, 250)):
        host.activate()
        apply(persistence_mode=True, power_limit=limit)
    hosts[3].fault("mismatch")
    fleet = inventory(*hosts, gpu_config_persist=False, gpu_config_polcy={"power_limit": 300})
    writes = [host.writes() for host in hosts]

    def run(playbook, *args, ok=True):
        return run_playbook(tmp_path, f"gpufleet.nvidia.{playbook}", *args, inventory=fleet, stack=OLDEST, ok=ok)

    unconfigured = run("configure", "--limit", "gpu1").output
    assert "Configured 0 of 1 hosts" in unconfigured
    assert "gpu_config_polcy is set, but nothing reads it" in unconfigured

    drafted = run("draft_policy", "-vvv", ok=False)
    assert len(re.findall(r"Using module file", drafted.output)) == len(hosts)
    assert "Drafted a policy for 3 of 4 hosts." in drafted.output
    rows = drafted.stats["gpufleet_draft_policy"]
    assert (rows["broken"]["status"], rows["gpu3"]["differs"]) == ("failed", "power_limit 250 in place of 300")
    assert [host.writes() for host in hosts] == writes

    draft = tmp_path / "gpufleet-report/draft"
    with_draft = ("--inventory", str(draft / "inventory.yml"), "--limit", "!broken")
    planned = run("configure", "--check", *with_draft).stats["gpufleet_configure"]
    assert {name: row["changes"] for name, row in planned.items()} == {"gpu1": 0, "gpu2": 0, "gpu3": 1}

    kept = draft / "host_vars/gpu3.yml"
    kept.write_text(re.sub(r"(?m)^# (?=gpu_config|  )", "", kept.read_text()))
    assert "Configured 3 of 3 hosts. Settings changed: 0." in run("configure", *with_draft).output
    assert "3 hosts, 3 GPUs: 3 in policy" in run("audit", *with_draft).output
