"""site, on hosts that need no root. The scenario `site` has the roles that need systemd."""

import pytest

from support.ansible import NEWEST, OLDEST, run_playbook
from support.simulator import inventory

POLICY = {"persistence_mode": True, "power_limit": 300}


@pytest.fixture
def gone(tmp_path):
    """The variables of a host that SSH does not find, without a network."""
    script = tmp_path / "no-ssh"
    script.write_text("#!/bin/sh\necho 'No route to host' >&2\nexit 255\n")
    script.chmod(0o755)
    return {"ansible_connection": "ssh", "ansible_ssh_executable": str(script)}


def site(tmp_path, fleet, *args, ok=True, stack=NEWEST, **variables):
    variables = {"gpu_config_persist": False, "gpufleet_batch": "100%", **variables}
    return run_playbook(
        tmp_path, "gpufleet.nvidia.site", *args, inventory=fleet, variables=variables, ok=ok, stack=stack
    )


def outcomes(run):
    return {name: (row["status"], row.get("step")) for name, row in run.stats["gpufleet_site"].items()}


def members(*names):
    return {"hosts": dict.fromkeys(names)}


@pytest.mark.parametrize(("stack", "args"), [(OLDEST, []), (NEWEST, ["--check"])], ids=["oldest", "newest-check"])
def test_a_stopped_host_gets_no_later_step_and_stops_no_other(make_host, tmp_path, gone, stack, args):
    names = ["no_driver", "short", "pending", "sick", "misconfigured", "well", "cpu"]
    hosts = {name: make_host("a100", name=name, python=stack.node_python) for name in names}
    hosts["no_driver"].fault("unloaded")
    hosts["sick"].set(0, remap_failed=True)
    fleet = inventory(*hosts.values(), gpu_config_policy=POLICY, gpufleet_expected_gpus=1)
    own = fleet["gpu"]["hosts"]
    own["gone"] = gone
    own["short"]["gpufleet_expected_gpus"] = 2
    own["cpu"]["gpufleet_expected_gpus"] = 0
    own["pending"]["gpu_config_policy"] = {"ecc": False}
    # The role refuses this before it touches the host. It is the only host of its play.
    fleet["gpu_monitor"] = {**members(*names[:5]), "vars": {"gpu_monitor_state": "bogus"}}
    fleet["slurm_node"] = members("well")
    fleet["slurm_controller"] = {"hosts": {"head": gone}}
    run = site(tmp_path, fleet, *args, ok=False, stack=stack)
    assert outcomes(run) == {
        "no_driver": ("failed", "driver"),
        "short": ("failed", "gpu_count"),
        "pending": ("reboot_required", "policy"),
        "sick": ("failed", "health"),
        "misconfigured": ("failed", "gpu_monitor"),
        "well": ("failed", "slurm_controller"),
        "cpu": ("no_gpu", None),
        "gone": ("unreachable", "connect"),
    }
    configured = ["misconfigured", "pending", "sick", "well"]
    assert sorted({one["host"] for one in run.events if one["status"] == "changed"}) == configured
    assert sorted(name for name in names if hosts[name].writes()) == ([] if args else configured)
    assert run.stats["gpufleet_site"]["well"]["passed"] == ["driver", "policy", "health"]
    assert "head is unreachable" in run.stats["gpufleet_site"]["well"]["message"]
    assert "bogus" in run.stats["gpufleet_site"]["misconfigured"]["message"]
    assert "Failed at gpu_count: short" in run.output
    assert "Could not match" not in run.output
    assert not [one for one in run.events if one.get("host") == "cpu" and "health_info" in one["action"]]


def test_hosts_beyond_the_budget_or_deferred_are_not_put_into_service(make_host, tmp_path):
    hosts = [make_host(board) for board in ("a100", "a100", "t4", "a100", "t4", "a100")]
    hosts[0].fault("mismatch")
    fleet = inventory(*hosts, gpu_config_policy=POLICY)
    defer = tmp_path / "defer.yml"
    defer.write_text("- ansible.builtin.set_fact: {gpu_config_deferred: true}\n")
    fleet["gpu"]["hosts"]["node2"].update(gpu_config_policy={"mig": True}, gpu_config_before_disruption=str(defer))
    run = site(tmp_path, fleet, ok=False, gpufleet_batch=2, gpufleet_max_fail_percentage=20)
    assert outcomes(run) == {
        "node1": ("failed", "driver"),
        "node2": ("deferred", "policy"),
        "node3": ("failed", "policy"),
        "node4": ("ok", None),
        "node5": ("failed", "policy"),
        "node6": ("not_attempted", "policy"),
    }
    assert [name for name, row in run.stats["gpufleet_site"].items() if "health" in row] == ["node4"]
    assert [host.name for host in hosts if host.writes()] == ["node4"]


def test_gpufleet_hosts_and_limit_narrow_the_run_and_the_operator_is_set_up_once(make_host, tmp_path, gone):
    hosts = [make_host("a100", name=name) for name in ("a1", "a2", "a3", "b1")] + [make_host(name="desk")]
    hosts[-1].fault("not_installed")
    fleet = inventory(*hosts[:4], group="gpu_operator", gpu_config_policy=POLICY, gpu_operator_platform="openshift")
    fleet["gpu_operator"]["vars"].update(gpu_operator_state="rendered", gpu_operator_output_dir=str(tmp_path / "out"))
    fleet.update(inventory(hosts[-1], group="office"), slurm_other={"hosts": {"login": gone}})
    run = site(tmp_path, fleet, "--limit", "!a2", gpufleet_hosts="a1,a2,a3,office")
    assert outcomes(run) == {"a1": ("ok", None), "a3": ("ok", None), "desk": ("no_gpu", None)}
    assert [host.name for host in hosts if host.writes()] == ["a1", "a3"]
    assert [
        one["host"]
        for one in run.events[:-1]
        if one["action"].endswith("._gpu_operator") and one["status"] != "skipped"
    ] == ["a1"]
    assert any("ClusterPolicy" in path.read_text() for path in (tmp_path / "out").iterdir())
