#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _container_runtimes
short_description: Add NVIDIA's runtime to Docker, containerd and CRI-O, and write the CDI specification
description:
  - Private to the role C(gpufleet.nvidia.container_toolkit).
  - Runs C(nvidia-ctk) on staged copies, checks each result with the runtime's own program, and only then writes.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  state:
    description: V(examined) only checks the options and the site's files, and needs no C(nvidia-ctk).
    type: str
    choices: [present, absent, examined]
    default: present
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

EXAMPLES = r"""
- name: Set up containerd
  gpufleet.nvidia._container_runtimes:
    runtimes: [containerd]
    default_runtime: true
"""

RETURN = r"""
files:
  description: The files that changed.
  returned: unless O(state=examined)
  type: list
  elements: str
restarted:
  description: The units that were restarted.
  returned: unless O(state=examined)
  type: list
  elements: str
restart_required:
  description: The units that still run with their old configuration.
  returned: unless O(state=examined)
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import finish
from ..module_utils._toolkit import setup


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"type": "str", "choices": ["present", "absent", "examined"], "default": "present"},
            "runtimes": {"type": "raw"},
            "default_runtime": {"type": "raw"},
            "restart": {"type": "bool", "default": False},
            **{name: {"type": "str"} for name in setup.PATHS},
        },
        supports_check_mode=True,
    )
    finish(module, lambda: setup.run(module.params, module.check_mode))


if __name__ == "__main__":
    main()
