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

EXAMPLES = r"""
- name: Have the recorder let go of the GPUs
  gpufleet.nvidia._monitor:
    state: paused
"""

RETURN = r"""
outdated:
  description: Whether the recorder last started with other settings or another C(gpufleet) than the node now has.
  returned: for O(state=present)
  type: bool
stale_textfile:
  description: The textfile in the folder that was set before, to be removed once the recorder has restarted; or null.
  returned: for O(state=present)
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._history import setup
from ..module_utils._module import finish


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
