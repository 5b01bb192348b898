"""Has the checkout write every stored format, and keeps the files under releases/<its version>.

At a release: pytest tests/contract/record.py
No other run collects this file, and it overwrites nothing.
"""

import json
import re
import shutil
import signal
import time

import pytest
import yaml

from contract import cluster, surface
from contract.node import RELEASES, Node, module, role
from support import CACHE, ROOT
from support.operator.server import NODES, api_server, until

RELEASE = RELEASES / yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"]
# Programs, caches and Debian's own files, which are no stored format.
LEFT_OUT = re.compile(r"/usr/local/s?bin/|/opt/gpufleet/genv/(?!site\.json)|/var/log/|/run/mount/|.*(lock|~|bashrc)$")

SLURM_CONF = """ClusterName=site
SlurmctldHost=node1
Prolog=/etc/slurm/site-prolog  # mounts scratch
GresTypes=gpu
NodeName=node1 CPUs=32 Gres=gpu:2
PartitionName=main Nodes=node1
"""
DAEMON_JSON = {"default-runtime": "runsc", "runtimes": {"runsc": {"path": "/usr/bin/runsc"}}}


def save(name, content):
    (RELEASE / name).parent.mkdir(parents=True, exist_ok=True)
    with (RELEASE / name).open("x") as file:
        file.write(content if isinstance(content, str) else json.dumps(content, indent=1) + "\n")


def keep(node, case):
    folder = RELEASE / "nodes" / case
    folder.mkdir(parents=True)
    for name, path in node.written().items():
        if not LEFT_OUT.match(name):
            (folder / name[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / name[1:])


@pytest.fixture
def node(make_host):
    return Node(make_host("a100", "a100", name="node1"))


@pytest.fixture
def slurm_node(node):
    node.write("/etc/slurm/slurm.conf", SLURM_CONF)
    node.write("/etc/slurm/site-prolog", "#!/bin/sh\n")
    node.path("/etc/slurm/site-prolog").chmod(0o755)
    return node


def test_surface(make_host):
    for kind, take in surface.KINDS.items():
        save(f"surface/{kind}.txt", "".join(f"{line}\n" for line in sorted(take(make_host)) if surface.promised(line)))


def test_policy(node):
    policy = {
        "persistence_mode": True,
        "compute_mode": "exclusive_process",
        "overrides": [{"gpus": [0], "power_limit": 400, "locked_gpu_clocks": {"min": 1005, "max": 1200}}],
    }
    node.play(
        role("gpu_config"),
        module("power_limit", gpus=[1], limit=330),
        module("power_cap", limit="70%"),
        gpu_config_policy=policy,
        gpufleet_expected_gpus=3,
        gpufleet_health={"skip_checks": ["pcie_width"]},
    )
    keep(node, "policy")


def test_misses(node):
    node.play(role("gpu_config"), gpu_config_policy={"persistence_mode": True, "power_limit": 300})
    node.host.reboot()
    node.host.fault("fail", gpu=1, call="SetPowerManagementLimit")
    assert node.gpufleet("apply").returncode == 2
    keep(node, "misses")


def test_futile_reboot(node):
    # Ansible does not reboot a local host, so this is the role's own task for after the reboot.
    node.play(module("_gpu_policy", policy={"ecc": False}, reboot_ok=True, rebooted=True), ok=False)
    keep(node, "futile_reboot")


def test_drained_for_the_policy(slurm_node):
    slurm_node.set_slurm(jobs=[7])
    consent = {"gpu_config_drain": "slurm", "gpu_config_drain_ok": True, "gpu_config_reboot_ok": True}
    slurm_node.play(role("gpu_config"), gpu_config_policy={"ecc": False}, slurm_gres_drain_timeout=1, **consent)
    keep(slurm_node, "drained_for_policy")


def test_drained_for_gres(slurm_node):
    common = {"slurm_gres_cores": False, "slurm_gres_drain_ok": True, "slurm_gres_drain_timeout": 1}
    slurm_node.play(role("slurm_gres"), slurm_gres_types={"*": "old"}, **common)
    slurm_node.set_slurm(jobs=[7], orders=[])
    slurm_node.play(role("slurm_gres"), slurm_gres_types={"*": "new"}, **common)
    keep(slurm_node, "drained_for_gres")


def test_hooks(slurm_node):
    node = slurm_node
    conf = SLURM_CONF + "HealthCheckProgram=/etc/slurm/site-prolog\nHealthCheckInterval=300\n"
    node.write("/etc/slurm/slurm.conf", conf)
    save("site/slurm.conf", conf)
    node.play(
        module("gpu_config", persistence_mode=True, application_clocks={"memory": 1593, "graphics": 1200}),
        role("slurm_nvgpufreq"),
        role("slurm_health"),
        slurm_nvgpufreq_enabled=True,
        slurm_health_enabled=True,
        slurm_health_drain_on="warn",
    )
    node.set_slurm(orders=[])
    keep(node, "hooks")
    node.set_slurm(jobs=[7])
    assert node.as_slurmd("/etc/slurm/gpufleet-prolog").returncode == 0
    keep(node, "hooks_during_job")
    node.set_slurm(jobs=[])
    node.host.fault("lost", gpu=1)
    node.as_slurmd("/etc/slurm/gpufleet-healthcheck")
    reasons = [node.slurm["reason"]]
    node.set_slurm(drained=False, reason="")
    node.as_slurmd("/etc/slurm/gpufleet-epilog")
    save("fault_reasons.json", [*reasons, node.slurm["reason"]])


def test_monitor(node):
    node.play(
        module("gpu_config", persistence_mode=True, accounting=True),
        role("gpu_monitor"),
        gpu_monitor_directory="/var/lib/gpu-history",
        gpu_monitor_textfile_dir="/var/lib/metrics",
        gpu_monitor_textfile_interval="45s",
        gpu_monitor_interval="1s",
        gpu_monitor_max_age="3650d",
    )

    def seen(kind, count=1):
        until(lambda: node.gpufleet("replay", "--format=json", f"--kinds={kind}").stdout.count('"kind"') >= count, kind)

    job = node.host.job(0)
    recorder = node.start("/usr/local/bin/gpufleet", "record")
    seen("sample")
    node.host.set(0, volatile_xids=[48])
    seen("xid")
    node.gpufleet("health", "--clear-xids")
    time.sleep(1)
    node.host.set(1, volatile_xids=[95])
    seen("xid", 2)
    job.kill()
    job.wait()
    seen("process")
    node.gpufleet("record", "--pause")
    recorder.send_signal(signal.SIGTERM)
    recorder.wait()
    keep(node, "monitor")
    save("replay.json", node.gpufleet("replay", "--format=json").stdout)


def test_toolkit(node):
    save("site/daemon.json", DAEMON_JSON)
    node.write("/etc/docker/daemon.json", json.dumps(DAEMON_JSON))
    shutil.copy(ROOT / "extensions/molecule/container_toolkit/standins/nvidia-ctk", node.host.folder / "bin")
    node.play(
        role("container_toolkit"), container_toolkit_default_runtime=True, container_toolkit_manage_repository=False
    )
    keep(node, "toolkit")


def test_genv(node):
    node.play(
        role("genv"),
        genv_tmpdir="/var/lib/site-genv",
        genv_python="/usr/bin/python3",
        genv_wheel_dir=str(CACHE / "genv/wheels"),
    )
    keep(node, "genv")


def test_reports(node):
    folder = node.host.folder / "report"
    node.host.fault("lost", gpu=1)
    variables = {"gpufleet_report_dir": str(folder), "gpu_config_policy": {"power_limit": 300, "on_lost": "skip"}}
    node.playbook("gpufleet.nvidia.audit", **variables)
    save("report.json", (folder / "report.json").read_text())
    save("audit_slice.json", node.playbook("gpufleet.nvidia.audit", gpufleet_audit_slice=True, **variables).stats)
    node.host.clear_faults()
    node.playbook("gpufleet.nvidia.check_assumptions", **variables)
    save("assumptions.json", (folder / "assumptions-node1.json").read_text())


def test_cluster(node, tmp_path):
    with api_server(tmp_path) as api:
        variables = cluster.prepare(api, tmp_path)
        node.play(role("gpu_operator", "drain"), **variables)
        save("cluster/node.json", api.get(f"{NODES}/node1"))
        cluster.converge(tmp_path, variables)
        save("cluster/record.json", api.get(cluster.RECORD))
