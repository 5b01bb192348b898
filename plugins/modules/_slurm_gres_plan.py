#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _slurm_gres_plan
short_description: Plan a node's gres and have slurmd check them (private)
description:
  - Private to the role C(slurm_gres), whose variables the options mirror. It changes nothing.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._slurm
  - gpufleet.nvidia._slurm.node
options:
  facts:
    description: What M(gpufleet.nvidia.gpu_facts) found. Without it the plan is to take our gres away.
    type: dict
  choices:
    description: The role's variables for types, links, cores, flags, shards, MPS, AutoDetect and editing.
    type: dict
    default: {}
  expected_gpus:
    description: How many cards the node should have.
    type: raw
  consent:
    description: Whether a change that ends jobs is allowed.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Plan the gres
  gpufleet.nvidia._slurm_gres_plan:
    facts: "{{ ansible_facts.gpufleet }}"
"""

RETURN = r"""
node:
  description: The node's name in Slurm.
  returned: success
  type: str
configless:
  description: Whether the node gets its files from the controller.
  returned: success
  type: bool
plans:
  description: The node's plan, or none if there is nothing to write.
  returned: success
  type: list
  elements: dict
settings:
  description: What slurm.conf has to say of the node.
  returned: success
  type: dict
pending:
  description: Whether the files or the running daemons differ from the plan.
  returned: success
  type: bool
waiting:
  description: That editing is off, and the site has yet to put the values into slurm.conf.
  returned: if so
  type: bool
impact:
  description: V(ends_jobs), V(needs_idle) or null.
  returned: success
  type: str
why:
  description: What has that impact.
  returned: with an impact
  type: str
forget:
  description: Whether the controller must first forget the node's ended jobs.
  returned: with V(ends_jobs)
  type: bool
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import GpuFleetError
from ..module_utils._module import finish
from ..module_utils._slurm import choices, options
from ..module_utils._slurm.survey import AUTODETECT, Wishes, survey


def plan(params: dict[str, Any], check: bool) -> dict[str, Any]:
    given = params["choices"]
    site = options.site(params)
    layout = options.layout(params)
    wishes = Wishes(
        choices=choices.parse(given, "slurm_gres_"),
        autodetect=choices.one_of(given.get("autodetect"), "slurm_gres_autodetect", AUTODETECT),
        shared=site.shares_gres_conf if layout == "auto" else layout != "per_node",
        expected=choices.count(params["expected_gpus"], "gpufleet_expected_gpus"),
        edit=choices.switch(given.get("edit"), "slurm_gres_edit", True),
    )
    result = {**survey(site, params["facts"], wishes), "configless": site.configless, "changed": False}
    if result["impact"] == "ends_jobs" and not params["consent"]:
        refusal = (
            f"{result['why']}, which would end its GPU jobs. Set slurm_gres_drain_ok: true to drain it first. "
            "To keep a type's name, give it in slurm_gres_types."
        )
        if not check:
            raise GpuFleetError(refusal)
        result["warnings"] = [refusal]
    return result


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            **options.NODE_OPTIONS,
            "facts": {"type": "dict"},
            "choices": {"type": "dict", "default": {}},
            "expected_gpus": {"type": "raw"},
            "consent": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    finish(module, lambda: plan(module.params, module.check_mode))


if __name__ == "__main__":
    main()
