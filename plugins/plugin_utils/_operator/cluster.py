"""The Kubernetes API, reached with kubernetes.core's client and so with its ways to log in."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path
from typing import Any, Callable

from ...module_utils._errors import GpuFleetError, Invalid
from .settings import Settings, listed
from .trees import Tree, dig

MANAGER = "gpufleet"
_OLM = "apis/operators.coreos.com/v1alpha1"
_PATHS = {
    "ConfigMap": ("api/v1", "configmaps"),
    "Namespace": ("api/v1", "namespaces"),
    "Node": ("api/v1", "nodes"),
    "Pod": ("api/v1", "pods"),
    "Secret": ("api/v1", "secrets"),
    "DaemonSet": ("apis/apps/v1", "daemonsets"),
    "Deployment": ("apis/apps/v1", "deployments"),
    "CustomResourceDefinition": ("apis/apiextensions.k8s.io/v1", "customresourcedefinitions"),
    "ClusterPolicy": ("apis/nvidia.com/v1", "clusterpolicies"),
    "NodeFeatureDiscovery": ("apis/nfd.openshift.io/v1", "nodefeaturediscoveries"),
    "OperatorGroup": ("apis/operators.coreos.com/v1", "operatorgroups"),
    "PackageManifest": ("apis/packages.operators.coreos.com/v1", "packagemanifests"),
    "Subscription": (_OLM, "subscriptions"),
    "InstallPlan": (_OLM, "installplans"),
    "ClusterServiceVersion": (_OLM, "clusterserviceversions"),
}


class ApiError(GpuFleetError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status  # 0 where the server did not answer.


def kubeconfig(settings: Settings) -> str:
    """The file or files to use. Left to themselves in a pod, Helm and the client could choose different clusters."""
    if settings.kubeconfig:
        path = Path(settings.kubeconfig).expanduser().absolute()
        if not path.is_file():
            raise Invalid(f"gpu_operator_kubeconfig {path} is not a file on the controller.")
        return str(path)
    usual = Path("~/.kube/config").expanduser()
    return os.environ.get("K8S_AUTH_KUBECONFIG") or os.environ.get("KUBECONFIG") or str(usual) * usual.is_file()


class Cluster:
    def __init__(self, settings: Settings) -> None:
        try:
            import kubernetes  # noqa: F401
        except ImportError as error:
            raise GpuFleetError("The controller lacks a Python package: pip install kubernetes") from error
        try:
            from ansible_collections.kubernetes.core.plugins.module_utils.k8s import client  # type: ignore
        except ImportError as error:
            raise GpuFleetError(
                "The controller lacks a collection: ansible-galaxy collection install 'kubernetes.core:>=6.6.0'"
            ) from error
        self.kubeconfig = kubeconfig(settings)
        # Neither may lead Helm to another cluster than the client, nor both away from the one that the user has named.
        overruled = ("HELM_KUBE", "K8S_AUTH_") if settings.kubeconfig else ("HELM_KUBE",)
        for name in [name for name in os.environ if name.startswith(overruled)]:
            del os.environ[name]
        try:
            self._client = client.get_api_client(kubeconfig=self.kubeconfig or None, context=settings.context or None)
        except Exception as error:  # A bad kubeconfig can raise anything.
            raise GpuFleetError(
                f"Cannot reach the cluster with {self.kubeconfig or 'no kubeconfig'}: {_reason(error)}. "
                "Check gpu_operator_kubeconfig and gpu_operator_context."
            ) from error

    def request(self, method: str, path: str, body: Any = None, form: str = "json", **query: Any) -> Tree:
        from kubernetes.dynamic.exceptions import DynamicApiError
        from urllib3.exceptions import HTTPError

        try:
            response = self._client.client.request(
                method,
                path,
                body=body,
                content_type=f"application/{form}",
                query_params=[(key, value) for key, value in query.items() if value],
                serialize=False,
                _request_timeout=60,
            )
            return json.loads(response.data)
        except (DynamicApiError, HTTPError, OSError) as error:
            status = getattr(error, "status", 0) or 0
            raise ApiError(f"{method} {path} failed: {_reason(error)}", status) from error

    def get(self, kind: str, name: str, namespace: str = "") -> Tree:
        """An object, which is empty if there is none."""
        return self._unless_missing("GET", path_of(kind, namespace, name))

    def find(self, kind: str, namespace: str = "", labels: str = "", fields: str = "") -> list[Tree]:
        items: list[Tree] = []
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": 500}
        while True:
            page = self._unless_missing("GET", path_of(kind, namespace), **query)
            items += [{**item, "kind": kind} for item in page.get("items") or []]
            query["continue"] = dig(page, "metadata.continue")
            if not query["continue"]:
                return items

    def apply(self, item: Tree, dry_run: bool = False) -> Tree:
        """Server-side apply, which refuses an unknown field."""
        query = {"fieldManager": MANAGER, "force": "true", "fieldValidation": "Strict", "dryRun": "All" * dry_run}
        return self.request("PATCH", address(item), item, "apply-patch+yaml", **query)

    def replace(self, item: Tree) -> Tree:
        return self.request("PUT", address(item), item, fieldManager=MANAGER, fieldValidation="Strict")

    def patch(self, item: Tree, changes: Tree) -> Tree:
        return self.request("PATCH", address(item), changes, "merge-patch+json", fieldManager=MANAGER)

    def delete(self, item: Tree) -> None:
        self._unless_missing("DELETE", address(item))

    def _unless_missing(self, method: str, path: str, **query: Any) -> Tree:
        try:
            return self.request(method, path, **query)
        except ApiError as error:
            if error.status == 404:
                return {}
            raise


def path_of(kind: str, namespace: str = "", name: str = "") -> str:
    group, plural = _PATHS[kind]
    return "/".join(filter(None, ["/" + group, namespace and f"namespaces/{namespace}", plural, name]))


def address(item: Tree) -> str:
    return path_of(item["kind"], item["metadata"].get("namespace", ""), item["metadata"]["name"])


def name_of(item: Tree) -> str:
    return "/".join(filter(None, [item["metadata"].get("namespace"), item["metadata"]["name"]]))


def labels_of(item: Tree) -> dict[str, str]:
    return dig(item, "metadata.labels", {})


def _reason(error: Any) -> str:
    try:
        return str(json.loads(error.body)["message"])
    except (AttributeError, TypeError, ValueError, KeyError):
        lines = str(getattr(error, "reason", None) or error).strip().splitlines()
        return lines[0].rstrip(".") if lines else type(error).__name__


class TimedOut(GpuFleetError):
    pass


def wait_for(what: str, obstacles: Callable[[], list[str]], seconds: int) -> None:
    """Polls until there are no obstacles. An API server that is away is one: the toolkit restarts k3s and RKE2."""
    deadline, pause = time.monotonic() + seconds, 0.1
    while True:
        try:
            found = obstacles()
        except ApiError as error:
            if 0 < error.status < 500 and error.status not in (409, 410, 429):
                raise
            found = [str(error)]
        if not found:
            return
        if time.monotonic() >= deadline:
            raise TimedOut(f"After {seconds} seconds, {what}: {listed(found, '; ')}.", not_ready=found[:100])
        time.sleep(max(0, min(pause, deadline - time.monotonic())))
        pause = min(pause * 1.5, 10)
