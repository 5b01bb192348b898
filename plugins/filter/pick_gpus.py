# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: pick_gpus
short_description: Choose GPUs that belong together
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
description:
  - Proposes whole, free GPUs. The same input always gives the same answer.
  - Among up to 16 free GPUs the answer is the best one. Among more, it comes from a bounded search.
positional: count, policy, occupied
extends_documentation_fragment: gpufleet.nvidia._topology
options:
  count:
    description: How many GPUs.
    type: int
    required: true
  policy:
    description: How to choose.
    type: str
    default: link
    choices:
      link: The highest sum of link scores over all pairs. Ties go to shared CPU affinity, then to the lowest indices.
      fragment: The fullest subtree that has enough free GPUs. Where the links form no tree, the same as V(link).
seealso:
  - plugin: gpufleet.nvidia.topology
    plugin_type: filter
  - plugin: gpufleet.nvidia.place_requests
    plugin_type: filter
"""

EXAMPLES = r"""
- name: Start training on the four best-connected GPUs other than GPU 0
  ansible.builtin.command: /opt/train/start
  environment:
    CUDA_DEVICE_ORDER: PCI_BUS_ID
    CUDA_VISIBLE_DEVICES: >-
      {{ ansible_facts.gpufleet.topology | gpufleet.nvidia.pick_gpus(4, occupied=[0]) | join(',') }}
"""

RETURN = r"""
_value:
  description: The GPUs' indices in ascending order, or an empty list when too few are free.
  type: list
  elements: int
"""

from typing import Any

from ..module_utils._topology.inputs import load
from ..module_utils._topology.picking import pick
from ..plugin_utils._actions.filter_errors import filter_errors


def pick_gpus(topology: Any, count: Any = None, policy: Any = "link", occupied: Any = None) -> list[int]:
    with filter_errors(topology, count, policy, occupied):
        return pick(load(topology, occupied), count, policy)


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"pick_gpus": pick_gpus}
