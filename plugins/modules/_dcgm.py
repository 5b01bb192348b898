#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _dcgm
short_description: Add DCGM's repository, or start its services
description:
  - Private to the role C(gpufleet.nvidia.dcgm). It may change in any release.
  - Its action reads the host's variables and fills in O(options).
version_added: 1.1.0
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  operation:
    description:
      - V(add) writes the repository, and names the packages to install. V(start) starts the services and asks them.
      - V(stop) stops them, and names the packages to remove. V(remove) removes the repository.
    type: str
    choices: [add, start, stop, remove]
    required: true
  options:
    description: The role's variables, the facts that name the system, and the text of the counters file.
    type: dict
    required: true
extends_documentation_fragment:
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# _dcgm.packages.Result or _base.install.Installed"

from typing import Any, Mapping

from ..module_utils._ansible.download import download_key
from ..module_utils._ansible.gpu_module import GpuModule
from ..module_utils._base.errors import mark_unchanged_on_error
from ..module_utils._dcgm import packages, services


def run(module: GpuModule) -> Mapping[str, Any]:
    operation, options, check = module.params["operation"], module.params["options"], module.check_mode
    if operation == "add":
        with mark_unchanged_on_error():
            services.parse_address(options["exporter_address"])
        return packages.add(options, module.nvml_options, check, download_key)
    if operation == "start":
        return services.start(options["counters"], services.parse_address(options["exporter_address"]), check)
    if operation == "stop":
        ours = packages.ours(options["facts"]["os_family"])
        return {**services.stop(ours, check), "packages": ours}
    return packages.remove(options["facts"]["os_family"], check, download_key)


def main() -> None:
    module = GpuModule(
        {
            "operation": {"type": "str", "choices": ["add", "start", "stop", "remove"], "required": True},
            "options": {"type": "dict", "required": True},
        }
    )
    module.finish(lambda: run(module))


if __name__ == "__main__":
    main()
