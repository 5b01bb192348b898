"""The playbook maintain, on hosts that need no root. The scenario `fleet` has the reboot and the driver's example."""

import pytest

from support.ansible import NEWEST, OLDEST, run_playbook
from support.simulator import inventory

WORK = """
- name: Flash the firmware
  ansible.builtin.assert: {that: inventory_hostname not in broken, fail_msg: The image is bad.}
"""


@pytest.fixture
def hosts(make_host):
    hosts = [make_host("t4") for _ in range(3)]
    for host in hosts:
        host.hide_services()
    return hosts


@pytest.fixture
def maintain(hosts, tmp_path):
    (tmp_path / "work.yml").write_text(WORK)

    def run(*args, ok=True, stack=NEWEST, **variables):
        usual = {"gpufleet_maintain_tasks": "work.yml", "gpufleet_maintain_id": "firmware-2", "broken": []}
        variables = {**usual, "gpufleet_batch": "100%", "gpufleet_max_fail_percentage": 100, **variables}
        options = {"inventory": inventory(*hosts), "variables": variables, "ok": ok, "stack": stack}
        return run_playbook(tmp_path, "gpufleet.nvidia.maintain", *args, **options)

    return run


def statuses(run):
    return [row["status"] for row in run.stats["gpufleet_maintain"].values()]


def flashed(run):
    return [event["host"] for event in run.events if event.get("task") == "Flash the firmware"]


def out_of_service(hosts):
    return [host.name for host in hosts if (host.state_dir / "maintenance.json").exists()]


def test_a_failed_canary_stops_the_run_and_later_runs_do_only_what_is_left(hosts, maintain, tmp_path):
    job = hosts[0].job(0)
    failed = maintain(ok=False, stack=OLDEST, broken=["node2"])
    assert (flashed(failed), out_of_service(hosts)) == (["node2"], ["node2"])
    assert statuses(failed) == ["deferred", "quarantined", "not_attempted"]
    assert "The canary, node2, failed." in failed.output
    cap = run_playbook(
        tmp_path, "gpufleet.nvidia.power_cap", "-e", "gpufleet_power_cap=off", inventory=inventory(hosts[1])
    )
    assert "Out of service: node2" in cap.output

    mended = maintain()
    assert (flashed(mended), out_of_service(hosts)) == (["node2", "node3"], [])
    assert statuses(mended) == ["deferred", "changed", "changed"]

    job.kill()
    job.wait()
    check = maintain("--check")
    assert (flashed(check), statuses(check)) == ([], ["changed", "ok", "ok"])
    assert "Have had this work before: node[2-3]" in check.output


def test_an_error_of_all_hosts_is_told_once_and_starts_nothing(hosts, maintain):
    run = maintain(ok=False, gpufleet_maintain_tasks="wrok.yml")
    assert run.output.count("gpufleet_maintain_tasks is 'wrok.yml'") == 1
    assert "Failed: node[1-3]" in run.output
    assert not any(host.state_dir.exists() for host in hosts)
