"""AWX's REST API, as far as loading needs it. Secrets come from the environment, so they reach no log."""

from __future__ import annotations

import http.client
import json
import ssl
import urllib.error
import urllib.parse
from typing import Any, Mapping

from ansible.module_utils.urls import Request, basic_auth_header

from ...module_utils._base.errors import GpuFleetError, Invalid
from ...module_utils._base.values import parse_boolean

TIMEOUT = 60
_HINTS = {
    401: "Check CONTROLLER_OAUTH_TOKEN, or CONTROLLER_USERNAME and CONTROLLER_PASSWORD.",
    403: "Loading needs an admin of the organization, and a token with write scope.",
    404: "Check CONTROLLER_HOST. For Automation Platform 2.5 and later, end it with /api/controller/v2/.",
}


class Client:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.root = _root(environment.get("CONTROLLER_HOST", "").strip())
        verify = parse_boolean(environment.get("CONTROLLER_VERIFY_SSL"), "CONTROLLER_VERIFY_SSL", True)
        self._request = Request(
            headers={"Authorization": _authorization(environment), "Content-Type": "application/json"},
            validate_certs=verify and self.root.startswith("https:"),
            follow_redirects="none",  # A redirect would carry the token along, and turn a POST into a GET.
            use_netrc=False,  # Its login would replace ours.
            timeout=TIMEOUT,
        )

    def call(self, method: str, path: str, body: Any = None) -> Any:
        url = self.root + path
        try:
            with self._request.open(method, url, None if body is None else json.dumps(body)) as response:
                answer = response.read()
        except urllib.error.HTTPError as error:
            raise GpuFleetError(_refusal(method, url, error)) from error
        except (OSError, http.client.HTTPException, UnicodeError) as error:
            cause = getattr(error, "reason", error)
            hint = " Name your CA's file in SSL_CERT_FILE." if isinstance(cause, ssl.SSLCertVerificationError) else ""
            raise GpuFleetError(f"Cannot reach AWX at {self.root}: {cause}.{hint}") from error
        try:
            return json.loads(answer) if answer else None
        except ValueError as error:
            raise GpuFleetError(f"{url} did not answer with JSON, so it is not AWX's API. {_HINTS[404]}") from error

    def search(self, path: str, **filters: Any) -> list[dict[str, Any]]:
        page = self.call("GET", f"{path}?{urllib.parse.urlencode({**filters, 'page_size': 200})}")
        if not isinstance(page, dict) or "results" not in page:
            raise GpuFleetError(f"{self.root}{path} did not answer with a list, so it is not AWX's API. {_HINTS[404]}")
        return page["results"]


def _root(host: str) -> str:
    allowed = "Allowed: AWX's address, such as https://awx.example.org, with no user or password in it."
    if not host:
        raise Invalid(f"The environment variable CONTROLLER_HOST is not set. {allowed}")
    try:
        url = urllib.parse.urlsplit(host if "://" in host else f"https://{host}")
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.netloc
    except ValueError:
        usable = False
    if not usable:
        # The value is left out, since it may hold a password.
        raise Invalid(f"The environment variable CONTROLLER_HOST is not a usable address. {allowed}")
    path = url.path.rstrip("/")
    return f"{url.scheme}://{url.netloc}{path if path.endswith('/v2') else path + '/api/v2'}/"


def _authorization(environment: Mapping[str, str]) -> str:
    token = environment.get("CONTROLLER_OAUTH_TOKEN", "").strip()
    user, password = (environment.get(f"CONTROLLER_{name}") for name in ("USERNAME", "PASSWORD"))
    if token and not (token.isascii() and token.isprintable()):
        raise Invalid("CONTROLLER_OAUTH_TOKEN has a line break or another character that no token has.")
    if token:
        return f"Bearer {token}"
    if user and password:
        return basic_auth_header(user, password).decode()
    raise Invalid("Set CONTROLLER_OAUTH_TOKEN in the environment, or CONTROLLER_USERNAME and CONTROLLER_PASSWORD.")


def _refusal(method: str, url: str, error: urllib.error.HTTPError) -> str:
    if 300 <= error.code < 400:
        return f"{url} redirects to {error.headers.get('Location')}. Set CONTROLLER_HOST to AWX's own address."
    said = " ".join(error.read(600).decode(errors="replace").split())
    return f"AWX refused {method} {url} with status {error.code}: {said} {_HINTS.get(error.code, '')}".strip()
