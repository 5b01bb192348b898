"""Plays OpenShift's Operator Lifecycle Manager, on OLM's real CRDs."""

from support import shared_data
from support.operator.server import open_crd

OLM = "/apis/operators.coreos.com/v1alpha1"
PACKAGE = "gpu-operator-certified"
VERSIONS = ["v26.3.3", "v26.7.0", "v26.7.1"]


def add_olm(api):
    for name in ("subscriptions", "operatorgroups", "installplans", "clusterserviceversions"):
        api.add_crd(f"olm/{name}.crd.yaml")
    api.add_crd(open_crd("packages.operators.coreos.com", "PackageManifest"))  # On OpenShift, an aggregated API.
    for name in ("openshift-marketplace", "openshift-config-managed"):
        api.create("/api/v1/namespaces", name)

    def channel(name, versions):
        entries = [{"name": f"{PACKAGE}.{version}"} for version in versions]
        return {"name": name, "currentCSV": entries[-1]["name"], "entries": entries}

    channels = [channel("v26.3", VERSIONS[:1]), channel("v26.7", VERSIONS[1:]), channel("stable", VERSIONS)]
    for name, catalog in ((PACKAGE, "certified-operators"), ("nfd", "redhat-operators")):
        api.create(
            "/apis/packages.operators.coreos.com/v1/namespaces/openshift-marketplace/packagemanifests",
            name,
            apiVersion="packages.operators.coreos.com/v1",
            kind="PackageManifest",
            metadata={"labels": {"catalog": catalog}},
            status={"defaultChannel": "stable", "channels": channels},
        )


class Olm:
    def __init__(self, api):
        self.api = api

    def round(self):
        for item in self.api.items(f"{OLM}/subscriptions"):
            namespace, spec = item["metadata"]["namespace"], item["spec"]
            if len(self.api.items(f"/apis/operators.coreos.com/v1/namespaces/{namespace}/operatorgroups")) != 1:
                continue
            installed = item.get("status", {}).get("installedCSV")
            line = [f"{PACKAGE}.{version}" for version in VERSIONS] if spec["name"] == PACKAGE else ["nfd.4.20.0"]
            following = line[line.index(installed) + 1 :] if installed else [spec.get("startingCSV", line[-1])]
            if following and self._plan(namespace, following[0], spec["installPlanApproval"])["spec"]["approved"]:
                self._install(namespace, following[0])
                status = {"installedCSV": following[0], "lastUpdated": "2026-01-01T00:00:00Z"}
                path = f"{OLM}/namespaces/{namespace}/subscriptions/{item['metadata']['name']}/status"
                self.api.patch(path, {"status": status})

    def _create(self, namespace, kind, name, **content):
        path = f"{OLM}/namespaces/{namespace}/{kind.lower()}s"
        existing = self.api.get(f"{path}/{name}")
        return existing or self.api.create(path, name, apiVersion=OLM[len("/apis/") :], kind=kind, **content)

    def _plan(self, namespace, csv, approval):
        spec = {"approval": approval, "approved": approval == "Automatic", "clusterServiceVersionNames": [csv]}
        return self._create(namespace, "InstallPlan", f"install-{csv}", spec=spec)

    def _install(self, namespace, csv):
        notes = {}
        if csv.startswith(PACKAGE):
            folder = f"gpu-operator/{csv.partition('.')[2]}"
            self.api.add_crd(f"{folder}/clusterpolicies.crd.yaml")
            notes["alm-examples"] = shared_data("kubernetes", folder, "alm-examples.json").read_text()
            self._deploy(namespace)
        else:
            self.api.add_crd("nfd/nodefeaturediscoveries.crd.yaml")
        spec = {"displayName": csv, "install": {"strategy": "deployment"}}
        self._create(namespace, "ClusterServiceVersion", csv, metadata={"annotations": notes}, spec=spec)
        path = f"{OLM}/namespaces/{namespace}/clusterserviceversions/{csv}/status"
        self.api.patch(path, {"status": {"phase": "Succeeded"}})

    def _deploy(self, namespace):
        path, labels = (
            f"/apis/apps/v1/namespaces/{namespace}/deployments",
            {"app.kubernetes.io/component": "gpu-operator"},
        )
        template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "none"}]}}
        if not self.api.items(path):
            spec = {"selector": {"matchLabels": labels}, "template": template}
            self.api.create(path, "gpu-operator", metadata={"labels": labels}, spec=spec)
