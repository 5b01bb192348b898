"""Fetches a repository's key as Ansible's own modules do, with the task's proxy."""

from __future__ import annotations

from http.client import HTTPException

from ansible.module_utils.urls import ConnectionError as AnsibleConnectionError
from ansible.module_utils.urls import open_url

from .._base.errors import GpuFleetError

MAX_KEY_BYTES = 1 << 20


def download_key(url: str) -> bytes:
    try:
        return open_url(url, timeout=30).read(MAX_KEY_BYTES)
    except (OSError, ValueError, HTTPException, AnsibleConnectionError) as error:
        raise GpuFleetError(f"Cannot download the repository's key from {url}: {error}.", unchanged=True) from error
