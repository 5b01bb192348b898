# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: topology
short_description: Read the output of nvidia-smi topo -m
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
description:
  - Gives the same shape as C(ansible_facts.gpufleet.topology) from M(gpufleet.nvidia.gpu_facts).
  - Reads raw captures and pastes. A matrix that is cut off, fused or asymmetric is refused with its line.
options:
  _input:
    description: The text of C(nvidia-smi topo -m), or a list of its lines.
    type: raw
    required: true
  memory_mib:
    description: The memory of each GPU, which the text lacks, for P(gpufleet.nvidia.place_requests#filter).
    type: int
seealso:
  - module: gpufleet.nvidia.gpu_facts
  - plugin: gpufleet.nvidia.pick_gpus
    plugin_type: filter
  - plugin: gpufleet.nvidia.topology_graph
    plugin_type: filter
"""

EXAMPLES = r"""
- name: Read a saved matrix
  ansible.builtin.set_fact:
    dgx: "{{ lookup('ansible.builtin.file', 'dgx.txt') | gpufleet.nvidia.topology }}"
"""

RETURN = r"""
_value:
  description: The topology.
  type: dict
  contains:
    gpus:
      description: For each GPU its C(index), and its C(cpu_affinity) and C(numa_affinity) as text or null.
      type: list
      elements: dict
    nics:
      description: The labels of the NIC columns.
      type: list
      elements: str
    links:
      description: A row and a column for each GPU. Cells are V(X), V(NV#), V(PIX), V(PXB), V(PHB), V(NODE) or V(SYS).
      type: list
      elements: list
    nic_links:
      description: A row for each GPU and a column for each NIC.
      type: list
      elements: list
"""

from typing import Any

from ..module_utils._base.values import is_blank, parse_whole_number
from ..module_utils._topology.links import Topology
from ..module_utils._topology.matrix import parse
from ..plugin_utils._actions.filter_errors import filter_errors


def topology(text: Any, memory_mib: Any = None) -> Topology:
    with filter_errors(text, memory_mib):
        parsed = parse(text)
        if not is_blank(memory_mib):
            for gpu in parsed["gpus"]:
                gpu["memory_mib"] = parse_whole_number(memory_mib, "memory_mib", least=1)
        return parsed


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"topology": topology}
