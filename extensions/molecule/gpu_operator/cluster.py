"""Starts the scenario's cluster, and looks at it: cluster.py EPHEMERAL_DIRECTORY COMMAND."""

import os
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "tests"))

from support.operator.actors import DRIVER, Operator, add_node, add_pod
from support.operator.charts import build_chart
from support.operator.server import NODES, POLICIES, Api, api_server, until

FOLDER = Path(sys.argv[1]) / "cluster"
UP = FOLDER / "up"
POLICY = f"{POLICIES}/cluster-policy"
PODS = "/api/v1/namespaces/default/pods"


def start():
    FOLDER.mkdir()
    with (FOLDER / "serve.log").open("w") as log:
        command = [sys.executable, __file__, sys.argv[1], "serve"]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    until(lambda: UP.exists() or process.poll() is not None, "the cluster")
    assert UP.exists(), (FOLDER / "serve.log").read_text()


def serve():
    """Until the scenario's folder is removed, or its runner has ended."""
    build_chart(FOLDER)
    with api_server(FOLDER) as api:
        add_node(api, "node1", 1, mig=True)
        add_node(api, "node2", 2, mig=True)
        operator = Operator(api)
        UP.touch()
        while UP.exists() and Path("/proc", os.environ.get("GUESTS_OWNER", "self")).exists():
            operator.round()
            time.sleep(0.5)


def installed(api):
    offers = {node["metadata"]["name"]: node["status"]["allocatable"] for node in api.items(NODES)}
    assert offers["node1"]["nvidia.com/gpu.shared"] == "4", offers
    assert (offers["node2"]["nvidia.com/mig-3g.40gb"], offers["node2"]["nvidia.com/mig-2g.20gb"]) == ("2", "4"), offers
    assert api.names("/api/v1/secrets", labelSelector="owner=helm") == ["sh.helm.release.v1.gpu-operator.v1"]
    assert api.names("/api/v1/configmaps", labelSelector="grafana_dashboard=1") == ["gpufleet-grafana-dashboard"]
    api.patch(POLICY, {"spec": {"dcgmExporter": {"serviceMonitor": {"interval": "1s"}}}})
    add_pod(api, "training", "node1", gpu=True)


def repaired(api):
    assert api.get(POLICY)["spec"]["dcgmExporter"]["serviceMonitor"]["interval"] == "30s"
    assert api.get(f"/apis/apps/v1/namespaces/gpu-operator/daemonsets/{DRIVER}")["metadata"]["generation"] == 1
    assert api.names(PODS) == ["training"]


def drained(api):
    assert api.get(f"{NODES}/node1")["spec"]["unschedulable"]
    assert api.names(PODS) == []


def resumed(api):
    assert not api.get(f"{NODES}/node1")["spec"].get("unschedulable")
    assert api.names(PODS) == []


def removed(api):
    assert api.names(POLICIES) == api.names("/api/v1/namespaces/gpu-operator/configmaps") == []


if __name__ == "__main__":
    checks = {check.__name__: check for check in (installed, repaired, drained, resumed, removed)}
    if sys.argv[2] in checks:
        checks[sys.argv[2]](Api(FOLDER / "kubeconfig"))
    else:
        {"start": start, "serve": serve}[sys.argv[2]]()
