# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  _input:
    description: A topology, from M(gpufleet.nvidia.gpu_facts) or from P(gpufleet.nvidia.topology#filter).
    type: dict
    required: true
  occupied:
    description:
      - The GPUs that are taken, each as an index, as V(GPU3), or as a device file such as V(/dev/nvidia3).
      - A share of a GPU is a mapping with the keys C(gpu), C(cores) and C(memory_mib).
    type: list
    elements: raw
    default: []
"""
