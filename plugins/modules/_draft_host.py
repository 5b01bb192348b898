#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _draft_host
short_description: Read one host's settings for a draft of its policy (private)
description:
  - It is private to the playbook C(gpufleet.nvidia.draft_policy), and may change in any release.
version_added: 1.1.0
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._driver
attributes:
  check_mode:
    description: Can run in check mode. It never changes anything.
    support: full
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# `Observed` in module_utils/_policy/types.py"

from ..module_utils._ansible.gpu_module import GpuModule
from ..module_utils._policy.observed import observe


def main() -> None:
    module = GpuModule({})
    module.finish(lambda: observe(module.nvml_options))


if __name__ == "__main__":
    main()
