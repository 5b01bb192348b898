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

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# `changes`, and from the step plan, _genv.setup.Plan"

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible.result import finish
from ..module_utils._genv import settings, setup
from ..module_utils._genv.upkeep import Outcome


def _run(options: dict[str, Any], check: bool) -> dict[str, Any]:
    outcome, plan = Outcome(), None
    if options["step"] == "remove":
        setup.remove(outcome, write=not check)
    elif options["step"] == "plan" or check:
        plan = setup.plan(settings.parse(options["settings"]), outcome, check)
    else:
        setup.apply(settings.parse(options["settings"]), outcome, options["from_wheels"], options["index_url"])
    return {
        **(dict(plan) if plan else {}),
        "changed": bool(outcome.changes) and (check or options["step"] != "plan"),
        "changes": outcome.changes,
        "warnings": outcome.warnings,
        "diff": {"prepared": "\n".join(outcome.changes)},
    }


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
    finish(module, lambda: _run(module.params, module.check_mode))


if __name__ == "__main__":
    main()
