#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _job_stats
short_description: Read a node's records of Slurm jobs (private)
description:
  - Private to the playbook C(gpufleet.nvidia.job_stats). It needs no driver.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  job:
    description: One job's number. Without it, the answer has a sum for each job.
    type: str
  begin:
    description: The earliest end of a job, in seconds since 1970.
    type: float
    required: true
  end:
    description: The latest.
    type: float
    required: true
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# _monitor.job_info.JobInfo, with `records` and `usages` as JSON in `data`"

import json
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible.result import finish
from ..module_utils._base.maintenance_record import out_of_service
from ..module_utils._monitor.job_info import job_info
from ..module_utils._monitor.times import Window


def read(params: dict[str, Any]) -> dict[str, Any]:
    info = job_info(params["job"] or None, Window(params["begin"], params["end"]))
    return {
        "changed": False,
        "recorded": info["recorded"],
        "jobs": len({usage.job for usage in info["usages"]}),
        "running": info["running"],
        "problems": info["problems"],
        "out_of_service": out_of_service(),
        # One text, since Ansible would wrap and inspect each of many thousand values.
        "data": json.dumps({"records": info["records"], "usages": info["usages"]}),
    }


def main() -> None:
    moments = {name: {"type": "float", "required": True} for name in ("begin", "end")}
    module = AnsibleModule({"job": {"type": "str"}, **moments}, supports_check_mode=True)
    finish(module, lambda: read(module.params))


if __name__ == "__main__":
    main()
