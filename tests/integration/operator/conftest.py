"""The role's operations in this process, against a real API server, Helm and kubernetes.core."""

import json
import os
import subprocess
import sys
import tempfile
import time

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base import polling
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._operator import operations, progress, readiness
from support import CACHE, require
from support.operator import program
from support.operator.actors import Operator, add_node
from support.operator.charts import build_chart
from support.operator.server import CRDS, NODES, POLICIES, api_server, until

COLLECTIONS = CACHE / "collections"
OLM = "/apis/operators.coreos.com"
NAMESPACED = [
    *(("/api/v1", plural) for plural in ("configmaps", "secrets", "pods")),
    *(("/apis/apps/v1", plural) for plural in ("daemonsets", "deployments")),
    *((f"{OLM}/v1alpha1", plural) for plural in ("subscriptions", "installplans", "clusterserviceversions")),
    (f"{OLM}/v1", "operatorgroups"),
    ("/apis/resource.k8s.io/v1", "resourceclaims"),
    ("/apis/policy/v1", "poddisruptionbudgets"),
    ("/apis/nfd.openshift.io/v1", "nodefeaturediscoveries"),
    ("/apis/packages.operators.coreos.com/v1", "packagemanifests"),
]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("cluster")) as api:
        yield api


@pytest.fixture(scope="session")
def charts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("charts")
    return {version: str(build_chart(folder, version)) for version in ("v26.3.3", "v26.7.0")}


@pytest.fixture
def api(server):
    """A cluster with an 8-GPU node, two MIG-capable ones with 2 GPUs, and one with none. CRDs may be left over."""
    add_node(server, "t4", 8)
    add_node(server, "a100-1", 2, mig=True)
    add_node(server, "a100-2", 2, mig=True)
    add_node(server, "cpu")
    yield server
    for group, plural in NAMESPACED:
        for item in server.items(f"{group}/{plural}", fieldSelector="metadata.namespace!=kube-system"):
            server.delete("{}/namespaces/{namespace}/{}/{name}".format(group, plural, **item["metadata"]))
    for path in (NODES, POLICIES):
        server.delete(path)
    for name in server.names("/api/v1/namespaces"):
        if name != "default" and not name.startswith("kube-"):
            path = f"/api/v1/namespaces/{name}"
            server.delete(path)
            server.call("PUT", f"{path}/finalize", {**server.get(path), "spec": {"finalizers": []}})


class Role:
    """Time passes only while the role waits, and each of its pauses is one round of the actors."""

    def __init__(self, api, charts, scratch):
        self.api, self.charts, self.scratch = api, charts, scratch
        self.operator = Operator(api)
        self.actors = [self.operator]
        self.now = 0
        self.reports, self.mig_policies = [], set()
        self.common = {"kubeconfig": str(api.kubeconfig), "helm": program("helm"), "chart": charts["v26.7.0"]}

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        time.sleep(0.01)
        for actor in self.actors:
            actor.round()

    def settle(self):
        for _ in range(8):
            self.sleep(1)

    def helm_module(self, arguments, environment):
        file = self.scratch / "arguments.json"
        file.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": arguments}))
        environment = {**os.environ, **environment, "PYTHONPATH": str(COLLECTIONS)}
        done = subprocess.run(
            [sys.executable, "-m", "ansible_collections.kubernetes.core.plugins.modules.helm", file],
            env={name: value for name, value in environment.items() if value is not None},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise GpuFleetError(f"Helm failed: {done.stdout}{done.stderr}")

    def helm(self, *arguments):
        command = [self.common["helm"], "--kubeconfig", self.api.kubeconfig, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def operation(self, name, check=False, applied=None, **settings):
        arguments = {"operation": name, "settings": {**self.common, **settings}, "applied": applied}
        controller = operations.Controller(self.helm_module, self.reports.append, lambda: self.mig_policies)
        return operations.run_operation(arguments, check, controller)

    def attempt(self, check=False, **settings):
        result = self.operation("apply", check, **settings)
        if result.get("wait"):
            waited = self.operation("wait", applied=result["applied"], **settings)
            result.update({key: waited[key] for key in ("failed", "msg") if key in waited})
            result["summary"].update(waited.get("summary", {}))
            result["warnings"] += waited["warnings"]
        return result

    def __call__(self, **settings):
        result = self.attempt(**settings)
        assert not result.get("failed"), result["msg"]
        return result

    def fails(self, **settings):
        result = self.attempt(**settings)
        assert result.get("failed"), result
        return result["msg"]

    def refuses(self, **settings):
        before = self.snapshot()
        message = self.fails(**settings)
        assert self.snapshot() == before
        assert message.endswith("Nothing was changed."), message
        return message

    def snapshot(self):
        paths = [NODES, POLICIES, "/api/v1/namespaces", *(f"{group}/{plural}" for group, plural in NAMESPACED)]
        items = [item["metadata"] for path in paths for item in self.api.items(path)]
        versions = {item["uid"]: item["resourceVersion"] for item in items if item.get("namespace") != "kube-system"}
        only_names = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
        crds = self.api.session.get(self.api.url + CRDS, headers=only_names, timeout=120).json()["items"] or []
        return {**versions, **{crd["metadata"]["name"]: crd["metadata"]["generation"] for crd in crds}}

    def drop_crds(self):
        for name in self.api.names(CRDS):
            if name.endswith(("nvidia.com", "example.org", "nfd.openshift.io")):
                self.api.delete(f"{CRDS}/{name}")
                until(lambda name=name: not self.api.get(f"{CRDS}/{name}"), f"the end of {name}")

    @property
    def spec(self):
        return self.api.items(POLICIES)[0]["spec"]

    def labels(self, node):
        return self.api.get(f"{NODES}/{node}")["metadata"].get("labels", {})


@pytest.fixture
def role(api, charts, tmp_path, monkeypatch):
    require((COLLECTIONS / "ansible_collections/kubernetes/core").exists(), "kubernetes.core (make setup)")
    monkeypatch.syspath_prepend(COLLECTIONS)
    for name in [name for name in os.environ if name.startswith(("K8S_AUTH_", "HELM_"))]:
        monkeypatch.delenv(name)  # They would lead to another cluster.
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", str(api.kubeconfig))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    role = Role(api, charts, tmp_path)
    for module in (polling, progress, readiness):
        monkeypatch.setattr(module, "time", role)
    return role
