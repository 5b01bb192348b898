"""Each way to log in, judged by whom the API server takes us for."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._kubernetes.cluster import Cluster
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._kubernetes.login import Login


@pytest.fixture
def environment(role, monkeypatch):
    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    return set_variables


def token_of(api, account):
    accounts = "/api/v1/namespaces/default/serviceaccounts"
    api.delete(f"{accounts}/{account}")
    api.create(accounts, account)
    return api.call("POST", f"{accounts}/{account}/token", {"spec": {}})["status"]["token"]


def user(*login):
    review = Cluster(Login(*login)).request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {"spec": None})
    return review["status"]["userInfo"]


@pytest.mark.parametrize("variable", ["KUBECONFIG", "K8S_AUTH_KUBECONFIG"])
def test_a_variable_names_the_kubeconfig(environment, api, variable):
    environment(**{variable: api.kubeconfig})
    assert user()["username"] == "admin"


@pytest.mark.parametrize("trust", ["SSL_CA_CERT", "CA_CERT", "VERIFY_SSL", "VALIDATE_CERTS"])
def test_a_host_and_a_token_need_no_kubeconfig(environment, api, trust):
    environment(K8S_AUTH_HOST=api.url + "/", K8S_AUTH_API_KEY=token_of(api, "awx"))
    with pytest.raises(GpuFleetError, match="CERTIFICATE_VERIFY_FAILED"):
        user()
    environment(**{f"K8S_AUTH_{trust}": api.session.verify if "CA" in trust else "False"})
    assert user()["username"] == "system:serviceaccount:default:awx"


def test_a_client_certificate_needs_no_kubeconfig(environment, api):
    folder = api.kubeconfig.parent
    environment(K8S_AUTH_HOST=api.url, K8S_AUTH_SSL_CA_CERT=api.session.verify)
    environment(K8S_AUTH_CERT_FILE=folder / "client.crt", K8S_AUTH_KEY_FILE=folder / "sa.key")
    assert user()["username"] == "by-certificate"


def test_a_token_replaces_that_of_a_kubeconfig_unless_the_user_names_the_file(environment, api):
    environment(KUBECONFIG=api.kubeconfig, K8S_AUTH_API_KEY=token_of(api, "other"))
    assert user()["username"] == "system:serviceaccount:default:other"
    assert user(str(api.kubeconfig))["username"] == "admin"


def test_a_user_and_several_groups_are_impersonated(environment, api):
    environment(KUBECONFIG=api.kubeconfig, K8S_AUTH_IMPERSONATE_USER="ops", K8S_AUTH_IMPERSONATE_GROUPS="gpu,oncall")
    assert user() == {"username": "ops", "groups": ["gpu", "oncall", "system:authenticated"]}


def test_a_pod_uses_its_service_account(environment, api, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(token_of(api, "pod"))
    monkeypatch.setattr("kubernetes.config.incluster_config.SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr("kubernetes.config.incluster_config.SERVICE_CERT_FILENAME", api.session.verify)
    environment(KUBERNETES_SERVICE_HOST="127.0.0.1", KUBERNETES_SERVICE_PORT=api.url.rpartition(":")[2])
    assert user()["username"] == "system:serviceaccount:default:pod"
