#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _container_toolkit
short_description: Pin the NVIDIA Container Toolkit, or add it to the container runtimes
description:
  - Private to the role C(gpufleet.nvidia.container_toolkit).
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  part:
    description: What to work on.
    type: str
    required: true
    choices:
      repository: The repository, unless one of the site's files lists it, and the pin. It installs no package.
      runtimes: Runs C(nvidia-ctk) on staged copies, has each runtime check its result, and only then writes.
  state:
    description: V(examined) only checks the options and the site's files, and needs no C(nvidia-ctk).
    type: str
    choices: [present, absent, examined]
    default: present
  family:
    description: The fact C(os_family).
    type: str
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
  runtimes:
    description: Any of V(docker), V(containerd), V(crio) and V(cdi). Unset means V(docker).
    type: raw
  default_runtime:
    description: Whether C(nvidia) is the default runtime. Unset leaves that as it is.
    type: raw
  restart:
    description: Restart a running runtime whose files have changed since it started.
    type: bool
    default: false
  cdi_config:
    description: The environment file of C(nvidia-cdi-refresh.service), where it is not the usual one.
    type: str
  containerd_config:
    description: The main file of containerd, where it is not the usual one.
    type: str
  containerd_drop_in:
    description: The drop-in to write for containerd, where it is not the usual one.
    type: str
  crio_config:
    description: The main file of CRI-O, where it is not the usual one.
    type: str
  crio_drop_in:
    description: The drop-in to write for CRI-O, where it is not the usual one.
    type: str
  docker_config:
    description: The C(daemon.json) of Docker, where it is not the usual one.
    type: str
attributes:
  check_mode:
    description: Can run in check mode and report what would change.
    support: partial
    details: Until C(nvidia-ctk) and the runtime are installed, it reports a change without the files.
  diff_mode:
    description: Shows what changed, or would change, in diff mode.
    support: full
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# _toolkit.packages.Result or _toolkit.setup.Result"

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible.download import download_key
from ..module_utils._ansible.result import finish
from ..module_utils._toolkit import packages, setup


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "part": {"type": "str", "required": True, "choices": ["repository", "runtimes"]},
            "state": {"type": "str", "choices": ["present", "absent", "examined"], "default": "present"},
            "family": {"type": "str"},
            "version": {"type": "raw"},
            "manage_repository": {"type": "bool", "default": True},
            "repository": {"type": "str"},
            "key_url": {"type": "str", "no_log": False},
            "runtimes": {"type": "raw"},
            "default_runtime": {"type": "raw"},
            "restart": {"type": "bool", "default": False},
            **{name: {"type": "str"} for name in setup.PATHS},
        },
        supports_check_mode=True,
    )
    if module.params["part"] == "repository":
        finish(module, lambda: packages.run(module.params, module.check_mode, download_key))
    finish(module, lambda: setup.run(module.params, module.check_mode))


if __name__ == "__main__":
    main()
