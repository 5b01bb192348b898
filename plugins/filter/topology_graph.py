# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: topology_graph
short_description: Draw a GPU topology as a tree
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
description:
  - Groups the GPUs by their links, with the free GPUs, virtual cores and memory (in MiB) of each group.
  - GPUs whose links form no hierarchy appear under C(MESH), each with its links.
extends_documentation_fragment: gpufleet.nvidia._topology
options:
  order:
    description: What siblings are sorted by, ascending.
    type: list
    elements: str
    choices: [level, available, index, minor, used_memory, processes, free_cores, free_memory]
    default: [level, available, minor]
seealso:
  - plugin: gpufleet.nvidia.topology
    plugin_type: filter
"""

EXAMPLES = r"""
- name: Show the tree with GPU 2 taken
  ansible.builtin.debug:
    msg: "{{ (ansible_facts.gpufleet.topology | gpufleet.nvidia.topology_graph(occupied=[2])).splitlines() }}"
"""

RETURN = r"""
_value:
  description: The tree, one node to a line.
  type: str
"""

from typing import Any

from ..module_utils._topology.graph import render
from ..module_utils._topology.inputs import load
from ..plugin_utils._actions.filter_errors import filter_errors


def topology_graph(topology: Any, occupied: Any = None, order: Any = None) -> str:
    with filter_errors(topology, occupied, order):
        return render(load(topology, occupied), order)


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"topology_graph": topology_graph}
