#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _job_report
short_description: Write the report on Slurm jobs on the controller (private)
description:
  - Private to the playbook C(gpufleet.nvidia.job_stats). Run it once to check the question, and once more to report.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  job:
    description: The value of C(gpufleet_job).
    type: raw
  begin:
    description: The value of C(gpufleet_since).
    type: raw
  end:
    description: The value of C(gpufleet_until).
    type: raw
  question:
    description: What the first run returned. With it, the report is written.
    type: dict
  register_name:
    description: The variable in which each host registered its result of C(_job_stats).
    type: str
  dest:
    description: The folder to write to. If it is blank, C(gpufleet-report) in the working directory.
    type: path
attributes:
  check_mode:
    description: Can run in check mode, and writes the report then too.
    support: full
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# `question`, or the `lines` of the summary"
