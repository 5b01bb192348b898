"""The playbook configure on simulated hosts that are nodes of a real control plane."""

import os
import signal
import subprocess

import pytest

from support.ansible import NEWEST, environment, run_playbook
from support.operator import FAULTS
from support.operator.control_plane import CLIENTS, DEPLOY
from support.operator.server import until
from support.simulator import inventory

MIG = {"mig": {"1g.10gb": 7}}


def devices(host):
    """What a device plugin finds under the strategy single."""
    count = sum(len(gpu["mig_instances"]) if gpu["mig"] else 1 for gpu in host.snapshot())
    return {"nvidia.com/gpu": count} if count else {}


def statuses(run):
    return [row["status"] for _, row in sorted(run.stats["gpufleet_configure"].items())]


@pytest.fixture
def add_host(cluster, make_host):
    def add(name):
        host = make_host("a100", name=name)
        cluster.add_node(name, lambda: devices(host))
        return host

    return add


@pytest.fixture
def configure(cluster, tmp_path):
    def run(hosts, *flags, ok=True, **variables):
        variables = {
            "gpu_operator_kubeconfig": str(cluster.api.kubeconfig),
            "gpufleet_drain_ok": True,
            "gpu_config_persist": False,
            **variables,
        }
        hosts = {**inventory(*hosts, ansible_become=False), "gpu_operator": {"children": {"gpu": None}}}
        return run_playbook(tmp_path, "gpufleet.nvidia.configure", *flags, inventory=hosts, variables=variables, ok=ok)

    return run


@pytest.mark.parametrize("flags", [[], ["--check"]])
def test_a_drain_that_a_budget_blocks_evicts_nothing_and_names_the_budget(cluster, add_host, configure, flags):
    hosts = [add_host(name) for name in ("n1", "n2", "n3")]
    cluster.load((FAULTS / "kubernetes-blocked-drain.yml").read_text())
    until(lambda: len(cluster.running()) == 9, "the pods")
    cluster.await_budgets()
    pods = cluster.running()

    limits = {"gpufleet_batch": 1, "gpufleet_max_fail_percentage": 0, "gpufleet_drain_timeout": 0}
    run = configure(hosts, *flags, gpu_config_policy=MIG, **limits)
    assert statuses(run) == ["deferred"] * 3
    assert cluster.running() == pods
    for host in hosts:
        assert not cluster.cordoned(host.name)
        assert cluster.notes(host.name) == {}
        assert host.column("mig") == [False]
        assert f"disruption budget model-{host.name} needs" in run.output


def test_nodes_that_wait_for_their_jobs_stop_at_the_limit_and_return_without_consent(cluster, add_host, configure):
    hosts = [add_host(name) for name in ("n1", "n2")]
    for host in hosts:
        cluster.add_job(f"training-{host.name}", host.name)
    limits = {"gpufleet_max_out_of_service": 1, "gpufleet_drain_timeout": 0}
    run = configure(hosts, gpu_config_policy=MIG, gpu_operator_drain_wait_for_jobs=True, ok=False, **limits)
    assert statuses(run) == ["deferred", "not_attempted"]
    assert [cluster.cordoned(host.name) for host in hosts] == [True, False]

    run = configure(hosts, gpu_config_policy={"mig": False}, gpufleet_drain_ok=False)
    assert statuses(run) == ["changed", "ok"]
    assert (cluster.cordoned("n1"), cluster.notes("n1")) == (False, {})
    assert cluster.running() == ["training-n1", "training-n2"]


def test_the_run_after_ctrl_c_brings_the_paused_clients_back(cluster, add_host, configure, tmp_path):
    host = add_host("n1")
    labels = cluster.node("n1")["metadata"]["labels"]
    configure([host], "--syntax-check", gpu_config_policy=MIG)  # It writes the two files.
    cluster.kubelets.stuck.add("nvidia-dcgm-exporter")
    command = [NEWEST.program("ansible-playbook"), "gpufleet.nvidia.configure", "-iinventory.yml", "-e@variables.yml"]
    with subprocess.Popen(
        ["env", "--default-signal=INT", *command],  # A shell's background job ignores it.
        cwd=tmp_path,
        env=environment(tmp_path),
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    ) as run:
        until(lambda: run.poll() is not None or not cluster.offer("n1"), "the pause")
        os.killpg(run.pid, signal.SIGINT)
    assert cluster.cordoned("n1")
    assert cluster.node("n1")["metadata"]["labels"][DEPLOY + "device-plugin"] == "paused-for-gpufleet"

    cluster.kubelets.stuck.clear()
    configure([host], gpu_config_policy={"mig": False}, gpufleet_drain_ok=False)
    assert cluster.node("n1")["metadata"]["labels"] == labels
    assert (cluster.cordoned("n1"), cluster.offer("n1")) == (False, {"nvidia.com/gpu": 1})


def test_a_node_whose_mig_change_a_client_blocks_stays_out_until_a_later_run_finishes_it(cluster, add_host, configure):
    host = add_host("n1")
    configure([host], gpu_config_policy=MIG)
    assert cluster.offer("n1") == {"nvidia.com/gpu": 7}
    assert not cluster.cordoned("n1")

    client = host.client()
    run = configure([host], gpu_config_policy={"mig": False}, ok=False)
    assert statuses(run) == ["quarantined"]
    assert cluster.cordoned("n1")
    assert "a client holds the GPU" in cluster.notes("n1")["gpufleet.nvidia/reason-v1"]
    until(lambda: cluster.clients("n1") == sorted(CLIENTS), "the operator's clients")

    client.kill()
    client.wait()
    host.reboot()
    configure([host], gpu_config_policy={"mig": False}, gpufleet_drain_ok=False)
    assert cluster.offer("n1") == {"nvidia.com/gpu": 1}
    assert not cluster.cordoned("n1")
    assert cluster.notes("n1") == {}


def test_mig_under_the_operators_manager_gets_a_warning_with_a_host_driver_and_no_drain(cluster, add_host, configure):
    host = add_host("n1")
    cluster.add_cluster_policy()
    said = " ".join(configure([host], "--check", gpu_config_policy=MIG, gpufleet_drain_ok=None).output.split())
    assert "The GPU Operator manages MIG on node n1" in said
    assert "nothing restarts the device plugin" in said
