#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _site
short_description: Follow each host through the steps of site or remove
description:
  - Private to the playbooks C(site) and C(remove). It runs on the controller, and may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  event:
    description:
      - V(start), V(end) and V(failure) give a host's progress at the start of the run and after a step.
      - V(batch) says which hosts of a batch do not take a step themselves.
      - V(resume) fails if a drained node is not healthy.
      - V(summary) sums up the run.
    type: str
    choices: [start, batch, end, failure, resume, summary]
    required: true
  name:
    description: The playbook for V(start) and V(summary), and else the step.
    type: str
  given:
    description: The values of the variables that the event needs.
    type: dict
extends_documentation_fragment:
  - gpufleet.nvidia._attributes.info
"""

EXAMPLES = r"""
- name: Judge the outcome
  gpufleet.nvidia._site:
    event: end
    name: health
  register: _gpufleet_progress
"""

RETURN = r"""
row:
  description: The host's C(status) and details.
  returned: as a host's progress
  type: dict
group:
  description: The group that keeps a stopped host out of later steps, or null.
  returned: as a host's progress
  type: str
excused:
  description: The outcome of each host that does not take the step itself.
  returned: for V(batch)
  type: dict
partial:
  description: Whether some of Slurm's nodes are stopped, or outside the batch.
  returned: for V(batch)
  type: bool
hosts:
  description: Each host's RV(row).
  returned: for V(summary)
  type: dict
lines:
  description: The summary as text.
  returned: for V(summary)
  type: list
  elements: str
"""
