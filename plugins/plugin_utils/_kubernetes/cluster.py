"""The Kubernetes API."""

from __future__ import annotations

import json
from typing import Any, Callable

from ...module_utils._base.errors import GpuFleetError
from ...module_utils._base.polling import poll
from ...module_utils._base.values import listed
from .login import Login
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
    def __init__(self, message: str, status: int, answer: Tree) -> None:
        super().__init__(message)
        self.status = status  # 0 where the server did not answer.
        self.answer = answer

    @property
    def transient(self) -> bool:
        return not 0 < self.status < 500 or self.status in (409, 410, 429)


def _answer(error: Any) -> Tree:
    """The Status object with which the server refused, or else just a message."""
    try:
        return {"message": error.reason, **json.loads(error.body)}
    except (AttributeError, TypeError, ValueError):
        lines = str(getattr(error, "reason", None) or error).strip().splitlines()
        return {"message": lines[0].rstrip(".") if lines else type(error).__name__}


class Cluster:
    def __init__(self, login: Login) -> None:
        try:
            from kubernetes.dynamic import DynamicClient
        except ImportError as error:
            raise GpuFleetError("The controller lacks a Python package: pip install kubernetes") from error
        self.login = login
        try:
            # The paths are known, so the client need not discover them.
            self._client = DynamicClient(login.api_client(), discoverer=lambda *_: None)
        except Exception as error:  # A bad kubeconfig can raise anything.
            raise GpuFleetError(self._unreachable(error)) from error

    def _unreachable(self, error: Exception) -> str:
        return (
            f"Cannot reach the cluster with {self.login.kubeconfig or 'no kubeconfig'}: {_answer(error)['message']}. "
            "Check gpu_operator_kubeconfig and gpu_operator_context."
        )

    def request(self, method: str, path: str, body: Any = None, form: str = "json", **query: Any) -> Tree:
        from kubernetes.dynamic.exceptions import DynamicApiError
        from urllib3.exceptions import HTTPError

        try:
            response = self._client.request(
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
            status, answer = getattr(error, "status", 0) or 0, _answer(error)
            refused = f"{method} {path} failed: {answer['message']}"
            raise ApiError(self._unreachable(error) if status in (0, 401) else refused, status, answer) from error

    def get(self, kind: str, name: str, namespace: str = "") -> Tree:
        """An object, which is empty if there is none."""
        return self.read(path_of(kind, namespace, name))

    def read(self, path: str) -> Tree:
        return self._unless_missing("GET", path)

    def find(self, kind: str, namespace: str = "", labels: str = "", fields: str = "") -> list[Tree]:
        return [{**item, "kind": kind} for item in self.items(path_of(kind, namespace), labels, fields)]

    def items(self, path: str, labels: str = "", fields: str = "") -> list[Tree]:
        items: list[Tree] = []
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": 500}
        while True:
            page = self._unless_missing("GET", path, **query)
            items += page.get("items") or []
            query["continue"] = dig(page, "metadata.continue")
            if not query["continue"]:
                return items

    def apply(self, item: Tree, dry_run: bool = False) -> Tree:
        """Server-side apply, which refuses an unknown field."""
        query = {"fieldManager": MANAGER, "force": "true", "fieldValidation": "Strict"}
        return self.request("PATCH", address(item), item, "apply-patch+yaml", dryRun="All" if dry_run else "", **query)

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


def is_true(item: Tree, condition: str) -> bool:
    return any(one["type"] == condition and one["status"] == "True" for one in dig(item, "status.conditions", []))


class TimedOut(GpuFleetError):
    pass


def wait_for(what: str, obstacles: Callable[[], list[str]], seconds: int) -> None:
    """Polls until there are no obstacles. An API server that is away is one: the toolkit restarts k3s and RKE2."""

    def look() -> list[str]:
        try:
            return obstacles()
        except ApiError as error:
            if not error.transient:
                raise
            return [str(error)]

    if found := poll(look, lambda found: not found, seconds, longest_pause=10):
        raise TimedOut(f"After {seconds} seconds, {what}: {listed(found, '; ')}.", not_ready=found[:100])
