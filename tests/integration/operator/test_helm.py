import functools
import http.server
import json
import threading
from pathlib import Path

import pytest

from support.ansible import NEWEST, OLDEST, run_playbook
from support.operator import program
from support.operator.actors import add_pod
from support.operator.server import CRDS, POLICIES, open_crd

POLICY = f"{POLICIES}/cluster-policy"
MAPS = "/api/v1/namespaces/gpu-operator/configmaps"


def releases(role):
    return [(r["name"], r["chart"], int(r["revision"])) for r in json.loads(role.helm("list", "-A", "-o", "json"))]


@pytest.mark.parametrize("prefix", ["kubernetes", "helm-3"])
def test_install_upgrade_repair_and_remove(role, api, prefix):
    role.common["helm"] = program("helm", prefix)
    role.drop_crds()
    old = {"version": "26.3.3", "chart": role.charts["v26.3.3"]}
    empty = role.snapshot()
    assert "create ClusterPolicy cluster-policy" in role(check=True, **old)["changes"]
    assert role.snapshot() == empty

    assert role(**old)["msg"] == "Pods ask for nvidia.com/gpu (12 in all)."
    labels = api.get("/api/v1/namespaces/gpu-operator")["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "privileged"

    # scrapeTimeout is new in v26.7's CRD: Helm 3 would drop it, and Helm 4 refuse it.
    new = {"values": {"dcgmExporter": {"serviceMonitor": {"scrapeTimeout": "7s"}}}}
    assert "unknown key dcgmExporter.serviceMonitor.scrapeTimeout" in role.refuses(**old, **new)
    assert "the operator's version restarts the driver" in role.refuses(**new)
    api.patch(POLICY, {"spec": {"dcgmExporter": {"serviceMonitor": {"interval": "1s"}}}})  # A conflict for Helm 4.
    role(**new, disruption_ok="yes")
    wanted = role.spec
    assert wanted["dcgmExporter"]["serviceMonitor"] == {"enabled": True, "interval": "15s", "scrapeTimeout": "7s"}

    api.patch(POLICY, {"spec": {"mig": {"strategy": "none"}, "gfd": {"version": "by-hand"}}})
    edited = role.snapshot()
    (diff,) = role(check=True, **new)["diff"]
    assert "strategy: none" in diff["before"] and "by-hand" in diff["before"]
    assert "strategy: single" in diff["after"] and "by-hand" not in diff["after"]
    assert role.snapshot() == edited
    assert role(**new)["changes"] == ["update ClusterPolicy cluster-policy"]
    assert role.spec == wanted
    role.settle()
    settled = role.snapshot()
    assert not role(**new)["changed"]
    assert role.snapshot() == settled
    assert releases(role) == [("gpu-operator", "gpu-operator-v26.7.0", 2)]

    api.delete(POLICY)
    role(**new)
    assert role.spec == wanted

    api.create(MAPS, "the-sites-own")
    add_pod(api, "training", "t4", gpu=True)
    assert "default/training" in role.refuses(state="absent", disruption_ok="false")
    role(state="absent", disruption_ok=True)
    assert (releases(role), api.names(POLICIES), api.names(MAPS)) == ([], [], ["the-sites-own"])
    assert list(api.get("/api/v1/namespaces/gpu-operator")["metadata"]["labels"]) == ["kubernetes.io/metadata.name"]
    assert not role(state="absent")["changed"]


def test_adopts_a_release_without_dropping_its_settings(role, api):
    role.drop_crds()
    role.common["helm"] = program("helm", "helm-3")
    chart = role.charts["v26.7.0"]
    role.helm(
        "install", "gpu-operator-1700", chart, "-n", "gpus", "--create-namespace", "--set", "driver.enabled=false"
    )
    api.patch(POLICY, {"spec": {"mig": {"strategy": "mixed"}}})
    role.common["helm"] = program("helm")

    assert "would drop: driver.enabled, mig.strategy." in role.refuses()
    assert "A real run would be refused" in role(check=True)["warnings"][0]
    assert "with the namespace gpus" in role.refuses(namespace="gpu-operator")
    assert "Helm installed this operator" in role.refuses(platform="openshift")
    assert role(presets=["preinstalled_driver"], mig_strategy="mixed")["summary"]["namespace"] == "gpus"
    assert releases(role) == [("gpu-operator-1700", "gpu-operator-v26.7.0", 2)]
    assert role.spec["driver"]["enabled"] is False
    assert "driver.enabled restarts the driver" in role.refuses(mig_strategy="mixed")

    api.patch(POLICY, {"metadata": {"annotations": None}})
    assert "does not belong to a Helm release" in role.refuses()


def test_installs_from_a_repository_with_presets(role, api, monkeypatch):
    for name in ("HELM_KUBECONTEXT", "K8S_AUTH_CONTEXT"):
        monkeypatch.setenv(name, "overruled-by-the-kubeconfig-variable")
    role.drop_crds()
    folder = Path(role.charts["v26.7.0"]).parent
    role.helm("repo", "index", folder)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    api.add_crd(open_crd("monitoring.coreos.com", "ServiceMonitor"))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        try:
            role.common.update(chart="gpu-operator", chart_repo=f"http://me:secret@127.0.0.1:{mirror.server_port}")
            message = role.refuses(version="v26.7.9")
            assert "v26.7.9" in message and "secret" not in message
            role(
                presets=["rke2", "preinstalled_nfd"],
                values={"toolkit": {"env": [{"name": "EXTRA", "value": "{{ 1 }} 'a'"}]}},
                service_monitor=True,
                service_monitor_labels={"release": "monitoring"},
            )
        finally:
            mirror.shutdown()
            api.delete(f"{CRDS}/servicemonitors.monitoring.coreos.com")
    assert role.spec["toolkit"]["env"] == [
        {"name": "CONTAINERD_SOCKET", "value": "/run/k3s/containerd/containerd.sock"},
        {"name": "EXTRA", "value": "{{ 1 }} 'a'"},
    ]
    assert role.spec["dcgmExporter"]["serviceMonitor"]["additionalLabels"] == {"release": "monitoring"}
    assert not api.get(f"{CRDS}/nodefeatures.nfd.example.org"), "the site's own NFD keeps its CRDs"


@pytest.mark.parametrize("stack", [OLDEST, NEWEST], ids=["oldest", "newest"])
def test_ansible_installs_with_the_plays_environment_and_the_inventorys_policies(role, api, tmp_path, stack):
    variables = {f"gpu_operator_{key}": role.common[key] for key in ("chart", "helm")}
    variables.update(gpu_operator_wait="false", gpu_operator_values={"driver": {"version": "{{ '580.1.2' }}"}})
    play = {"hosts": "localhost", "gather_facts": False, "roles": ["gpufleet.nvidia.gpu_operator"]}
    play["environment"] = {"KUBECONFIG": str(api.kubeconfig)}
    variables["gpu_operator_disruption_ok"] = True
    hosts = {
        "first": {"gpu_operator_node_name": "a100-1", "gpu_config_policy": {"mig": {"1g.10gb": "{{ 7 }}"}}},
        "a100-2": {"gpu_config_policy": "{{ not_gathered }}"},
    }
    options = {"inventory": {"gpu": {"hosts": hosts}}, "env": {"KUBECONFIG": str(tmp_path / "none")}}
    run = run_playbook(tmp_path, [play], variables=variables, stack=stack, **options)
    assert "The operator labels a100-1 nvidia.com/mig.config=all-disabled" in " ".join(run.output.split())
    assert role.spec["driver"]["version"] == "580.1.2"
    assert releases(role) == [("gpu-operator", "gpu-operator-v26.7.0", 1)]


@pytest.mark.parametrize("state", ["present", "absent"])
def test_a_record_of_a_newer_format_is_left_alone(role, api, state):
    api.create("/api/v1/namespaces", "gpu-operator")
    ours = {"labels": {"gpufleet.nvidia/role": "gpu_operator"}}
    api.create(MAPS, "gpufleet-gpu-operator", metadata=ours, data={"version": "2"})
    assert "has a newer format" in role.refuses(state=state)


def test_refuses_before_anything_changes(role, api):
    api.create("/api/v1/namespaces", "gpu-operator")
    api.create(MAPS, "metrics", data={"dcp-metrics-included.csv": "DCGM_FI_DEV_GPU_TEMP,gauge,x"})
    api.patch("/api/v1/nodes/cpu", {"metadata": {"labels": {"nvidia.com/device-plugin.config": "old"}}})
    monitor = {"dcgmExporter": {"serviceMonitor": {"intervall": "5s"}}}
    for settings, expected in [
        ({"values": {"driver": {"enabeld": False}}}, "unknown key driver.enabeld. Did you mean driver.enabled?"),
        ({"values": monitor}, "Did you mean dcgmExporter.serviceMonitor.interval?"),
        ({"values": {"mig": {"strategy": "mixd"}}}, "mig.strategy is 'mixd'. Did you mean mixed?"),
        ({"values": {"toolkit": {"env": [{"name": "A", "value": True}]}}}, "toolkit.env[0].value is True"),
        ({"values": {"operator": {"resources": {"limit": {}}}}}, 'containers[0].resources.limit"'),
        ({"values": {"clusterPolicy": {"deployCR": False}}}, "makes no ClusterPolicy"),
        ({"values": {"dcgmExporter": {"config": {"name": "metrics"}}}}, "reads only the key dcgm-metrics.csv"),
        ({"values": {"devicePlugin": {"config": {"name": "elsewhere"}}}}, "missing or empty in the namespace"),
        ({"nodes": {"a100-11": {"mig": False}}}, "which the cluster does not have. Did you mean a100-1?"),
        ({"sharing_profiles": {"new": {}}}, "Node cpu would have the label nvidia.com/device-plugin.config=old"),
        ({"nodes": {"a100-1": {"mig": {"1g.10gb": 1, "2g.20gb": 1}}}}, "gpu_operator_mig_strategy: mixed"),
        ({"dashboard_namespace": "grafana"}, "namespace grafana is missing"),
        ({"service_monitor": True}, "lacks the CRD servicemonitors"),
        ({"version": "v26.3.3"}, "has the version v26.7.0"),
        ({"helm": "helm-2"}, "helm-2 was not found"),
        ({"context": "production"}, "Cannot reach the cluster"),
        ({"kubeconfig": str(role.scratch / "none")}, "is not a file"),
    ]:
        assert expected in role.refuses(**settings)
