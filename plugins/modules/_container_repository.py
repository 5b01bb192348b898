#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _container_repository
short_description: Add the NVIDIA Container Toolkit's repository and pin its packages
description:
  - Private to the role C(gpufleet.nvidia.container_toolkit). It installs no package.
  - Where one of the site's own files already lists the repository, that entry is used.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  state:
    description: V(absent) removes the repository, its key and the pin.
    type: str
    choices: [present, absent]
    default: present
  family:
    description: The fact C(os_family).
    type: str
    required: true
  version:
    description: The version of all four packages. Unset means the one that the collection was written for.
    type: raw
  manage_repository:
    description: With V(false) there is only the pin.
    type: bool
    default: true
  repository:
    description: The URL above C(stable/deb) and C(stable/rpm). Unset means NVIDIA's.
    type: str
  key_url:
    description: The URL of the signing key. Unset means C(gpgkey) in the repository.
    type: str
extends_documentation_fragment:
  - gpufleet.nvidia._attributes
"""

EXAMPLES = r"""
- name: Pin the toolkit
  gpufleet.nvidia._container_repository:
    family: Debian
    version: 1.20.0
"""

RETURN = r"""
packages:
  description: The four packages, as the package manager is to be asked for them.
  returned: success
  type: list
  elements: str
installed:
  description: The version of each of them that is installed.
  returned: success
  type: dict
complete:
  description: Whether all four are installed in the wanted version.
  returned: success
  type: bool
pinned:
  description: Whether the pin was there before this task.
  returned: success
  type: bool
"""

from http.client import HTTPException

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.urls import ConnectionError as AnsibleConnectionError
from ansible.module_utils.urls import open_url

from ..module_utils._errors import GpuFleetError
from ..module_utils._module import finish
from ..module_utils._toolkit import packages

MAX_KEY_BYTES = 1 << 20


def download(url: str) -> bytes:
    try:
        return open_url(url, timeout=30).read(MAX_KEY_BYTES)
    except (OSError, ValueError, HTTPException, AnsibleConnectionError) as error:
        raise GpuFleetError(
            f"Cannot download the repository's key from {url}: {error}. Nothing was changed."
        ) from error


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "family": {"type": "str", "required": True},
            "version": {"type": "raw"},
            "manage_repository": {"type": "bool", "default": True},
            "repository": {"type": "str"},
            "key_url": {"type": "str", "no_log": False},
        },
        supports_check_mode=True,
    )
    finish(module, lambda: packages.run(module.params, module.check_mode, download))


if __name__ == "__main__":
    main()
