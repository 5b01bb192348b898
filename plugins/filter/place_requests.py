# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: place_requests
short_description: Place requests for whole GPUs and for shares of one
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
description:
  - Books each request in turn, at 100 virtual cores to a GPU, and never overbooks cores or memory.
  - Fewer than 100 cores go to the fullest GPU that has room, 100 use the policy C(fragment), and more use C(link).
  - This is a plan. Nothing on the host enforces it.
positional: requests, occupied
extends_documentation_fragment: gpufleet.nvidia._topology
options:
  requests:
    description:
      - Mappings with C(cores), which is 1 to 100 or a multiple of 100, and optionally C(memory_mib).
      - The memory is the request's total, spread evenly over its GPUs.
        Where the topology lacks the GPUs' memory, only cores are counted, with a warning.
    type: list
    elements: dict
    required: true
seealso:
  - plugin: gpufleet.nvidia.topology
    plugin_type: filter
  - plugin: gpufleet.nvidia.pick_gpus
    plugin_type: filter
"""

EXAMPLES = r"""
- name: Place a training job and two small services
  ansible.builtin.set_fact:
    placement: "{{ ansible_facts.gpufleet.topology | gpufleet.nvidia.place_requests(requests) }}"
  vars:
    requests:
      - {cores: 400}
      - {cores: 50, memory_mib: 8192}
      - {cores: 30, memory_mib: 4096}
"""

RETURN = r"""
_value:
  description: For each request the indices of its GPUs, or an empty list where it does not fit.
  type: list
  elements: list
"""

from typing import Any

from ansible.utils.display import Display

from ..module_utils._topology.inputs import load
from ..module_utils._topology.placing import parse_requests, place
from ..plugin_utils._actions.filter_errors import filter_errors


def place_requests(topology: Any, requests: Any, occupied: Any = None) -> list[list[int]]:
    with filter_errors(topology, requests, occupied):
        tree, parsed = load(topology, occupied), parse_requests(requests)
        if any(request.memory_mib for request in parsed) and any(leaf.memory_mib is None for leaf in tree.leaves):
            Display().warning(
                "place_requests counted only cores on GPUs whose memory the topology does not give. "
                "Use the topology from gpu_facts, or gpufleet.nvidia.topology(memory_mib=...)."
            )
        return [place(tree, request) for request in parsed]


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"place_requests": place_requests}
