#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _monitor
short_description: Store the recorder's settings, pause it, or clear up after it
description:
  - Private to the role C(gpufleet.nvidia.gpu_monitor), which also runs the service.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  state:
    description:
      - V(present) checks and stores O(settings). V(absent) removes them, the textfile and the history.
      - V(paused) ends once the recorder has let go of the GPUs, and V(resumed) lets it attach again.
    type: str
    choices: [present, absent, paused, resumed]
    required: true
  settings:
    description: The role's variables without their prefix. A blank one takes its default.
    type: dict
    default: {}
  keep_history:
    description: With O(state=absent), leave the recorded files. Blank means no.
    type: raw
extends_documentation_fragment:
  - gpufleet.nvidia._attributes
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# _monitor.setup.Installed"

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible.result import finish
from ..module_utils._monitor import setup


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"type": "str", "required": True, "choices": ["present", "absent", "paused", "resumed"]},
            "settings": {"type": "dict", "default": {}},
            "keep_history": {"type": "raw"},
        },
        supports_check_mode=True,
    )
    work = {
        "present": lambda: setup.install(module.params["settings"], module.check_mode),
        "absent": lambda: setup.uninstall(module.params["keep_history"], module.check_mode),
        "paused": lambda: setup.pause(module.check_mode),
        "resumed": lambda: setup.resume(module.check_mode),
    }
    finish(module, work[module.params["state"]])


if __name__ == "__main__":
    main()
