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
    description: The role's variables for types, exclusion, links, cores, flags, shards, MPS, AutoDetect and editing.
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

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# _slurm.gres.plan.GresPlan"

from types import SimpleNamespace
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible.result import finish
from ..module_utils._base.errors import GpuFleetError, Invalid
from ..module_utils._base.maintenance_record import out_of_service
from ..module_utils._base.values import as_keyword, is_blank, parse_boolean
from ..module_utils._nvml.selector import parse_selector, select
from ..module_utils._slurm.gres import choices, devices, options
from ..module_utils._slurm.gres.plan import AUTODETECT, GresOptions, GresPlan, plan_gres


def excluded(raw: Any, facts: Any) -> set[int] | None:
    """The indices of the GPUs that slurm_gres_exclude selects, or None where it is not set."""
    if is_blank(raw) or facts is None:
        return None
    if raw == [] or as_keyword(raw) in ("none", "[]"):
        return set()
    terms = parse_selector(raw, "slurm_gres_exclude")
    unknown = dict.fromkeys(("uuid", "serial", "name", "pci_bus_id", "error"))
    gpus = [SimpleNamespace(**{**unknown, **gpu}, label=f"GPU {gpu['index']}") for gpu in devices.listed(facts)]
    selection = select(terms, gpus)
    if selection.unmatched and gpus:
        raise Invalid(selection.unmatched[0].replace("gpus:", "slurm_gres_exclude:", 1), unchanged=True)
    return {gpu.index for gpu in selection.gpus}


def plan(params: dict[str, Any], check: bool) -> GresPlan:
    given = params["choices"]
    site = options.site(params)
    layout = options.layout(params)
    gres_options = GresOptions(
        choices=choices.parse(given, "slurm_gres_"),
        autodetect=choices.one_of(given.get("autodetect"), "slurm_gres_autodetect", AUTODETECT),
        shared=site.shares_gres_conf if layout == "auto" else layout != "per_node",
        expected=choices.count(params["expected_gpus"], "gpufleet_expected_gpus"),
        edit=parse_boolean(given.get("edit"), "slurm_gres_edit", True),
        excluded=excluded(given.get("exclude"), params["facts"]),
    )
    result: GresPlan = {**plan_gres(site, params["facts"], gres_options), "configless": site.configless}
    found = result["out_of_service"] = out_of_service()
    # Release 1.0.0 left only the drain's reason.
    result["drained_for_gres"] = found["owner"] == "slurm" if found else result.get("drained_for_gres", False)
    if result["impact"] == "ends_jobs" and not params["consent"]:
        refusal = (
            f"{result['why']}, which would end its GPU jobs. Set slurm_gres_drain_ok: true to drain it first. "
            "To keep a type's name, give it in slurm_gres_types."
        )
        if not check:
            raise GpuFleetError(refusal)
        result["warnings"] = [*result.get("warnings", ()), refusal]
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
