"""Logging in to a cluster as kubernetes.core does: by a kubeconfig, K8S_AUTH_* variables or a pod's service account."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ...module_utils._base.errors import Invalid

# Fields of the client's configuration. Each has a variable of its own name, and some a second one, which wins.
_FIELDS = {
    **{name: name for name in ("host", "api_key", "username", "password", "proxy", "no_proxy")},
    "verify_ssl": "validate_certs",
    "ssl_ca_cert": "ca_cert",
    "cert_file": "client_cert",
    "key_file": "client_key",
}
_WITHOUT_KUBECONFIG = [{"host", "api_key"}, {"host", "cert_file", "key_file"}, {"host", "username", "password"}]
_NO = ("0", "false", "no")


class _RepeatedHeader(str):
    """A header's name that a dictionary can hold several times."""

    __hash__ = object.__hash__


class Login:
    """A kubeconfig that the user names overrules every variable, so that none leads to another cluster."""

    def __init__(self, kubeconfig: str = "", context: str = "") -> None:
        prefixes = ("HELM_KUBE", "K8S_AUTH_") if kubeconfig else ("HELM_KUBE",)
        self._overruled = [name for name in os.environ if name.startswith(prefixes)]
        self.context = context or self._variable("context")
        # Left to themselves in a pod, Helm and the client could choose different clusters.
        self.kubeconfig = self._variable("kubeconfig") or os.environ.get("KUBECONFIG", "")
        path = Path(kubeconfig or "~/.kube/config").expanduser().absolute()
        if kubeconfig and not path.is_file():
            raise Invalid(f"gpu_operator_kubeconfig {path} is not a file on the controller.")
        if kubeconfig or (path.is_file() and not self.kubeconfig):
            self.kubeconfig = str(path)

    def _variable(self, key: str) -> str:
        name = f"K8S_AUTH_{key.upper()}"
        return "" if name in self._overruled else os.environ.get(name, "")

    def helm_environment(self) -> dict[str, str | None]:
        """Leads Helm to the same cluster. None unsets a variable."""
        # Not the Helm module's own kubeconfig: it copies the file away from certificates named by a relative path.
        return {**dict.fromkeys([*self._overruled, "K8S_AUTH_KUBECONFIG"]), "KUBECONFIG": self.kubeconfig}

    def api_client(self) -> Any:
        import urllib3
        from kubernetes import client, config

        given: dict[str, Any] = {field: self._variable(key) or self._variable(field) for field, key in _FIELDS.items()}
        given = {field: value for field, value in given.items() if value}
        configuration = client.Configuration()
        if not any(fields <= given.keys() for fields in _WITHOUT_KUBECONFIG):
            if self.kubeconfig or self.context:
                persist = (self._variable("persist_config") or "no").lower() not in _NO
                config.load_kube_config(self.kubeconfig or None, self.context or None, configuration, persist)
            else:
                config.load_incluster_config(configuration)
        for field, value in given.items():
            setattr(configuration, field, value)
        configuration.host = configuration.host.rstrip("/")
        if "api_key" in given:
            configuration.api_key = {"authorization": f"Bearer {given['api_key']}"}
            configuration.refresh_api_key_hook = None  # It would put the kubeconfig's token back.
        if "verify_ssl" in given:
            configuration.verify_ssl = given["verify_ssl"].lower() not in _NO
        if not configuration.verify_ssl:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        configuration.proxy_headers = urllib3.make_headers(
            user_agent=self._variable("proxy_headers_user_agent"),
            basic_auth=self._variable("proxy_headers_basic_auth"),
            proxy_basic_auth=self._variable("proxy_headers_proxy_basic_auth"),
        )
        api = client.ApiClient(configuration)
        if user := self._variable("impersonate_user"):
            api.set_default_header("Impersonate-User", user)
        for group in filter(None, self._variable("impersonate_groups").split(",")):
            api.set_default_header(_RepeatedHeader("Impersonate-Group"), group)
        return api
