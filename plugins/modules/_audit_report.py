#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _audit_report
short_description: Write the audit's report on the controller (private)
description:
  - Writes C(report.json) and C(report.html), with a row for each host of the play. Run it once.
  - It is private to the playbooks C(gpufleet.nvidia.audit) and C(gpufleet.nvidia.audit_merge), and may change in any
    release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  dest:
    description: The folder to write to. If it is blank, C(gpufleet-report) in the working directory.
    type: path
  register_name:
    description:
      - The variable in which each host registered its result of C(_audit_host).
      - Without it, the rows come from O(reports) and from the variables named C(gpufleet_audit_part_*).
    type: str
  reports:
    description: Earlier reports to merge, each a C(report.json) or its folder.
    type: list
    elements: path
  strict:
    description: Which findings make C(verdict) say something. A boolean, or kinds of finding.
    type: raw
  slice:
    description: This run is one slice of an audit. It then adds its packed report to C(stats), and gives no verdict.
    type: raw
attributes:
  check_mode:
    description: Can run in check mode, and writes the report then too.
    support: full
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# `Result` in the action of this name"
