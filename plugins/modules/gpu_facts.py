#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_facts
short_description: Gather facts about NVIDIA GPUs
description:
  - Reads the driver and each GPU. It needs no root, except for the MIG layout in C(settings).
  - A node without a working driver gives no GPUs and an C(error), and a lost GPU has an C(error) of its own. So has
    one that hangs. Neither fails the task.
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._driver
  - gpufleet.nvidia._attributes.info
options:
  topology_text:
    description:
      - The output of C(nvidia-smi topo -m) for this kind of node, as text or as a list of lines.
      - It is used only for what NVML cannot tell, as in some virtual machines or before the driver is installed.
      - A matrix that is damaged fails the task, and so does one that is needed and has other GPUs than the node.
    type: raw
seealso:
  - module: gpufleet.nvidia.gpu_config
  - module: gpufleet.nvidia.gpu_health_info
"""

EXAMPLES = r"""
- name: Read the GPUs
  gpufleet.nvidia.gpu_facts:

- name: Show their names
  ansible.builtin.debug:
    msg: "{{ ansible_facts.gpufleet.gpus | map(attribute='name') | list }}"

- name: Read the GPUs of a virtual machine that hides how they are linked
  gpufleet.nvidia.gpu_facts:
    topology_text: "{{ lookup('ansible.builtin.file', 'topo.txt') }}"
"""

RETURN = r"""
ansible_facts:
  description: The facts.
  returned: success
  type: dict
  contains:
    gpufleet:
      description: All of them lie under this key.
      type: dict
      contains:
        driver_version:
          description: The driver's version, or null.
          type: str
        cuda_version:
          description: The newest CUDA that the driver supports, or null.
          type: str
        error:
          description: Why there are no facts, with the remedy, or null.
          type: str
        gpus:
          description:
            - For each GPU its C(index), C(uuid), C(name), C(serial), C(pci_bus_id), C(minor), C(memory_mib), C(vbios)
              and C(error). What the driver does not tell is null.
            - C(settings) holds the current values as a valid policy, C(pending) those that wait for a reboot, and
              C(limits) what the board allows.
            - C(module_power_limit) has the C(enforced), C(min), C(max) and C(default) watts of a Grace board's whole
              module, with its CPU and memory. It is null on other boards, and nothing in this collection sets it.
            - C(mig_devices) has the C(uuid), C(profile), C(gpu_instance_id), C(compute_instance_id) and C(memory_mib)
              of each MIG device.
          type: list
          elements: dict
        topology:
          description:
            - How the working GPUs are linked to each other and to RDMA NICs, in the shape that
              P(gpufleet.nvidia.topology#filter) gives. Null where nothing tells.
            - From NVML each GPU also has its C(minor) and C(memory_mib), and the C(pids) and C(used_memory_mib) of its
              compute processes.
          type: dict
        cpu:
          description: C(threads_per_core), and C(sockets) with the C(id), C(cores) and C(cpus) of each.
          type: dict
"""

from typing import Any

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible.gpu_module import GpuModule
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.cpu import cpu_layout
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError, Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.gpu import discover, name_warnings
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import Nvml, NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.worker import with_nvml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.facts import gather, without_driver
from ansible_collections.gpufleet.nvidia.plugins.module_utils._topology.discover import discover_topology, parse_text


def read(nvml_options: NvmlOptions, text: Any) -> dict[str, Any]:
    given = parse_text(text)

    def job(nvml: Nvml) -> tuple[dict[str, Any], list[str]]:
        gpus = discover(nvml)
        return {**gather(nvml, gpus), "topology": discover_topology(nvml, gpus, text)}, name_warnings(gpus)

    try:
        facts, warnings = with_nvml(nvml_options, job, isolate=True)
    except Invalid:
        raise
    except GpuFleetError as error:
        facts, warnings = {**without_driver(error), "topology": given}, []
    return {"ansible_facts": {"gpufleet": {**facts, "cpu": cpu_layout()}}, "warnings": warnings}


def main() -> None:
    module = GpuModule({"topology_text": {"type": "raw"}})
    module.finish(lambda: read(module.nvml_options, module.params["topology_text"]))


if __name__ == "__main__":
    main()
