#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _slurm_node
short_description: Drain, resume or reboot this Slurm node (private)
description:
  - Private to the role C(slurm_gres).
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._slurm
  - gpufleet.nvidia._slurm.node
options:
  step:
    description:
      - V(drain) drains, or with O(mode=reboot_asap) and only ECC in O(changes), checks that Slurm can reboot the node.
      - V(wait) waits a little for jobs to end, so that no connection stays silent for long.
      - V(resume) resumes a node that bears our reason, and V(reboot) runs C(scontrol reboot ASAP).
      - V(check_mig) fails if O(policy) has MIG and this Slurm cannot schedule it.
    type: str
    required: true
    choices: [drain, wait, resume, reboot, check_mig]
  changes:
    description: The changes that M(gpufleet.nvidia.gpu_config) plans. Without them a drain is for a change of gres.
    type: list
    elements: dict
  refusal:
    description: Drain only a node without jobs, and else fail with this text.
    type: str
  mode:
    description: V(wait) or V(reboot_asap).
    type: raw
  timeout:
    description: Seconds for jobs to end (blank means 3600), or for the node to register (blank means 120).
    type: raw
  deadline:
    description: The RV(deadline) of the drain.
    type: float
    default: 0
  forget:
    description: Also wait until the controller has forgotten the node's ended jobs.
    type: bool
    default: false
  policy:
    description: The policy of M(gpufleet.nvidia.gpu_config).
    type: dict
    default: {}
  autodetect:
    description: The role's choice of AutoDetect.
    type: raw
"""

EXAMPLES = r"""
- name: Drain the node
  gpufleet.nvidia._slurm_node:
    step: drain
"""

RETURN = r"""
external:
  description: That the node was not drained, because Slurm is to reboot it.
  returned: from a drain
  type: bool
reason:
  description: Why the node is out of service.
  returned: from a drain
  type: str
deadline:
  description: When to stop waiting, by this node's clock.
  returned: from a drain
  type: float
rounds:
  description: How many waits reach the deadline.
  returned: from a drain
  type: int
jobs:
  description: The jobs that are left.
  returned: from a wait
  type: list
  elements: str
over:
  description: Whether the jobs have ended or the deadline has passed.
  returned: from a wait
  type: bool
"""

import time
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import GpuFleetError
from ..module_utils._module import finish
from ..module_utils._slurm import choices, options, service, survey
from ..module_utils._slurm.site import Site

ROUND_SECONDS = 45


def drain(site: Site, params: dict[str, Any], check: bool) -> dict[str, Any]:
    mode = choices.one_of(params["mode"], "slurm_gres_drain_mode", ("wait", "reboot_asap"))
    seconds = choices.count(params["timeout"], "slurm_gres_drain_timeout")
    seconds = service.DRAIN_SECONDS if seconds is None else seconds
    changes = params["changes"]
    if mode == "reboot_asap" and changes is not None and service.only_needs_reboot(changes):
        service.check_reboot(site.slurm)
        return {"changed": False, "external": True}
    reason = service.GRES_REASON if changes is None else service.CONFIG_REASON
    if params["refusal"] and not check:
        changed, jobs = service.drain_if_idle(site.slurm, site.name, reason)
        if jobs:
            raise GpuFleetError(
                f"{params['refusal']}, which its jobs may not survive ({', '.join(jobs[:10])}). "
                "Set slurm_gres_drain_ok: true to drain it first, or run again when it is idle."
            )
    else:
        changed = service.drain(site.slurm, site.name, reason, check)
    return {
        "changed": changed,
        "external": False,
        "reason": service.reason_of(site.slurm.node(site.name)),
        "deadline": time.time() + seconds,
        "rounds": seconds // ROUND_SECONDS + 2,
    }


def wait(site: Site, params: dict[str, Any], check: bool) -> dict[str, Any]:
    seconds = min(ROUND_SECONDS, params["deadline"] - time.time())
    jobs = [] if check else service.await_idle(site.slurm, site.name, seconds, params["forget"])
    late = bool(jobs) and time.time() >= params["deadline"]
    cause = "jobs still run on it"
    if params["forget"]:
        cause = "shards and MPS can go only when its jobs have ended and Slurm has forgotten them, after MinJobAge"
    warning = f"{site.name} is deferred: {cause} ({', '.join(jobs[:10])}). It stays drained for the next run."
    return {"changed": False, "jobs": jobs, "over": late or not jobs, "warnings": [warning] * late}


def resume(site: Site, params: dict[str, Any], check: bool) -> dict[str, Any]:
    seconds = choices.count(params["timeout"], "slurm_gres_register_timeout") or service.REGISTER_SECONDS
    return service.resume(site.slurm, site.name, service.CONFIG_REASON, seconds, check)


def reboot(site: Site, params: dict[str, Any], check: bool) -> dict[str, Any]:
    return {"changed": service.reboot_asap(site.slurm, site.name, check)}


def check_mig(site: Site, params: dict[str, Any], check: bool) -> dict[str, Any]:
    autodetect = choices.one_of(params["autodetect"], "slurm_gres_autodetect", survey.AUTODETECT)
    survey.check_mig(site, params["policy"], autodetect)
    return {"changed": False}


STEPS = {step.__name__: step for step in (drain, wait, resume, reboot, check_mig)}


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            **options.NODE_OPTIONS,
            "step": {"type": "str", "required": True, "choices": list(STEPS)},
            "changes": {"type": "list", "elements": "dict"},
            "refusal": {"type": "str"},
            "mode": {"type": "raw"},
            "timeout": {"type": "raw"},
            "deadline": {"type": "float", "default": 0},
            "forget": {"type": "bool", "default": False},
            "policy": {"type": "dict", "default": {}},
            "autodetect": {"type": "raw"},
        },
        supports_check_mode=True,
    )
    params = module.params
    finish(module, lambda: STEPS[params["step"]](options.site(params), params, module.check_mode))


if __name__ == "__main__":
    main()
