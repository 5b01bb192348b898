"""etcd and kube-apiserver on loopback. No controller and no kubelet runs."""

import contextlib
import json
import secrets
import socket
import subprocess
import time

import requests
import yaml

from support import shared_data
from support.operator import program

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
NODES = "/api/v1/nodes"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def until(condition, what, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


@contextlib.contextmanager
def running(command, folder):
    with (folder / f"{command[0].rpartition('/')[2]}.log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class Api:
    """A client that shares no code with the collection's."""

    def __init__(self, kubeconfig):
        self.kubeconfig = kubeconfig
        config = json.loads(kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        self.url = cluster["server"]
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = str(kubeconfig.parent / cluster["certificate-authority"])
        self.session.headers["Authorization"] = "Bearer " + config["users"][0]["user"]["token"]

    def call(self, method, path, body=None, form="json", allow=(), **query):
        headers = {"Content-Type": f"application/{form}"}
        data = None if body is None else json.dumps(body)
        response = self.session.request(method, self.url + path, data=data, params=query, headers=headers, timeout=120)
        assert response.ok or response.status_code in allow, f"{method} {path}: {response.text}"
        return response.json() if response.ok else None

    def get(self, path):
        return self.call("GET", path, allow=[404])

    def items(self, path, **query):
        return (self.call("GET", path, allow=[404], **query) or {"items": []})["items"]

    def names(self, path, **query):
        return sorted(item["metadata"]["name"] for item in self.items(path, **query))

    def create(self, path, name, **content):
        metadata = {"name": name, **content.pop("metadata", {})}
        return self.call("POST", path, {**content, "metadata": metadata}, fieldValidation="Strict")

    def patch(self, path, changes):
        return self.call("PATCH", path, changes, "merge-patch+json", allow=[404], fieldManager="kubectl-patch")

    def delete(self, path):
        self.call("DELETE", path, allow=[404, 405], gracePeriodSeconds=0)

    def add_crd(self, crd):
        if not isinstance(crd, dict):
            crd = yaml.load(shared_data("kubernetes", crd).read_text(), yaml.CSafeLoader)
        path = f"{CRDS}/{crd['metadata']['name']}"
        self.call("PATCH", path, crd, "apply-patch+yaml", fieldManager="test", force="true")
        version = next(version["name"] for version in crd["spec"]["versions"] if version["served"])
        until(lambda: self.get(f"/apis/{crd['spec']['group']}/{version}/{crd['spec']['names']['plural']}"), path)


def open_crd(group, kind):
    """A stand-in CRD that takes any content."""
    plural = kind.lower() + "s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@contextlib.contextmanager
def api_server(folder):
    client, peer, secure = free_ports(3)
    client, peer, token = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}", secrets.token_hex(16)
    subprocess.run(["openssl", "genrsa", "-out", folder / "sa.key", "2048"], check=True, capture_output=True)
    certificate = "openssl req -x509 -key sa.key -subj /CN=by-certificate -out client.crt"
    subprocess.run(certificate.split(), cwd=folder, check=True, capture_output=True)
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    cluster = {"server": f"https://127.0.0.1:{secure}", "certificate-authority": "certs/apiserver.crt"}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").touch(0o600)
    (folder / "kubeconfig").write_text(json.dumps(config))
    etcd = f"""--data-dir=etcd --unsafe-no-fsync --listen-client-urls={client} --advertise-client-urls={client}
        --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"""
    server = f"""--etcd-servers={client} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={secure}
        --endpoint-reconciler-type=none --cert-dir=certs --allow-privileged=true --token-auth-file=tokens.csv
        --authorization-mode=RBAC --service-cluster-ip-range=10.0.0.0/24 --service-account-key-file=sa.key
        --service-account-signing-key-file=sa.key --service-account-issuer=https://kubernetes.default.svc
        --disable-admission-plugins=ServiceAccount --client-ca-file=client.crt"""
    with running([program("etcd"), *etcd.split()], folder):  # noqa: SIM117
        with running([program("kube-apiserver"), *server.split()], folder) as process:
            api = Api(folder / "kubeconfig")

            def ready():
                assert process.poll() is None, (folder / "kube-apiserver.log").read_text()[-2000:]
                with contextlib.suppress(OSError):
                    return api.session.get(api.url + "/readyz", timeout=10).ok and api.get("/api/v1/namespaces/default")

            until(ready, "the API server")
            yield api
