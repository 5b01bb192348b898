#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _genv_setup
short_description: Install genv and look after its state folder (private)
version_added: 1.0.0
description:
  - Private to the C(genv) role. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._attributes
options:
  step:
    description: V(plan) checks and lists what V(apply) would do, and reports it as a change in check mode only.
    type: str
    choices: [plan, apply, remove]
    required: true
  settings:
    description: The role's variables, without their prefix.
    type: dict
    default: {}
  from_wheels:
    description: Install from the wheels that the role has copied to the node.
    type: bool
    default: false
  index_url:
    description: The package index, in place of pip's own.
    type: str
"""

EXAMPLES = r"""
- name: Check the variables and the host
  gpufleet.nvidia._genv_setup:
    step: plan
    settings: {group: gpu-users}
"""

RETURN = r"""
changes:
  description: What was done, or is to be done.
  returned: success
  type: list
  elements: str
build:
  description: Whether genv has to be installed.
  returned: from V(plan)
  type: bool
lacks_ensurepip:
  description: Whether that needs a pip which the node's Python does not have.
  returned: from V(plan)
  type: bool
gid:
  description: The id of the group, or null.
  returned: from V(plan)
  type: int
ends_enforce:
  description: Whether the enforce service is installed and no longer wanted.
  returned: from V(plan)
  type: bool
settings:
  description: The checked variables, quoted for the role's templates.
  returned: from V(plan)
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import GpuFleetError
from ..module_utils._genv import settings, setup
from ..module_utils._genv.upkeep import Outcome


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "step": {"type": "str", "choices": ["plan", "apply", "remove"], "required": True},
            "settings": {"type": "dict", "default": {}},
            "from_wheels": {"type": "bool", "default": False},
            "index_url": {"type": "str", "no_log": True},
        },
        supports_check_mode=True,
    )
    options, outcome, result = module.params, Outcome(), {}
    try:
        if options["step"] == "remove":
            setup.remove(outcome, write=not module.check_mode)
        elif options["step"] == "plan" or module.check_mode:
            result = setup.plan(settings.parse(options["settings"]), outcome, module.check_mode)
        else:
            setup.apply(settings.parse(options["settings"]), outcome, options["from_wheels"], options["index_url"])
    except GpuFleetError as error:
        module.fail_json(msg=str(error))
    for warning in outcome.warnings:
        module.warn(warning)
    changed = bool(outcome.changes) and (module.check_mode or options["step"] != "plan")
    diff = {"prepared": "\n".join(outcome.changes)}
    module.exit_json(changed=changed, changes=outcome.changes, diff=diff, **result)


if __name__ == "__main__":
    main()
