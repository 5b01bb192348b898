# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: gres_conf
short_description: Write a node's gres.conf from its GPU facts
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
description:
  - Gives one line for each GPU or MIG device, in NVML order, with C(File=) by minor number.
  - A lost GPU or a missing driver is an error, since a shorter file would end jobs and renumber the other GPUs.
  - For sites that template their own files. The role C(gpufleet.nvidia.slurm_gres) also has Slurm check the result.
options:
  _input:
    description: C(ansible_facts.gpufleet), from M(gpufleet.nvidia.gpu_facts).
    type: dict
    required: true
  types:
    description:
      - Maps patterns for the product name, such as V(*A100*), to types. The first match counts, in any letter case.
      - Other cards get Slurm's own type, the name in lower case with underscores. An empty alias means no type.
      - A MIG device gets its card's type and its profile, such as V(a100_3g.40gb).
    type: dict
  links:
    description: Write C(Links=), with the number of NVLinks to each other GPU. A node with MIG has none.
    type: bool
    default: true
  cores:
    description: Write C(Cores=), in Slurm's numbering over whole sockets. It is left out where that is unsure.
    type: bool
    default: true
  sockets:
    description: The node's sockets in slurm.conf. If the hardware differs, C(Cores=) is left out.
    type: int
  cores_per_socket:
    description: The node's C(CoresPerSocket=) in slurm.conf. If the hardware differs, C(Cores=) is left out.
    type: int
  flags:
    description: C(Flags=) for each GPU, such as V(nvidia_gpu_env).
    type: str
  shards_per_gpu:
    description: Add the gres C(shard), with so many for each GPU.
    type: int
  mps_per_gpu:
    description: Add the gres C(mps), with so many for each GPU, usually 100.
    type: int
  autodetect:
    description: V(nvml) or V(nvidia) gives an C(AutoDetect=) line in place of the GPUs' lines.
    type: str
    choices: ["off", nvml, nvidia]
    default: "off"
  node_name:
    description: Begin each line with C(NodeName=) and this node or host range, for a file that nodes share.
    type: str
seealso:
  - module: gpufleet.nvidia.slurm_node_gres
  - module: gpufleet.nvidia.gpu_facts
"""

EXAMPLES = r"""
- name: Write the node's gres.conf
  ansible.builtin.copy:
    content: "{{ ansible_facts.gpufleet | gpufleet.nvidia.gres_conf(types={'*A100*': 'a100'}, shards_per_gpu=4) }}"
    dest: /etc/slurm/gres.conf
    mode: "0644"
"""

RETURN = r"""
_value:
  description: The text of the file.
  type: str
"""

import re
from typing import Any

from ..module_utils._base.errors import Invalid
from ..module_utils._base.values import check_keys, is_blank, quoted
from ..module_utils._slurm.gres import choices, devices
from ..plugin_utils._actions.filter_errors import filter_errors

OPTIONS = (*choices.Choices._fields, "sockets", "cores_per_socket", "autodetect", "node_name")


def gres_conf(facts: Any, **given: Any) -> str:
    with filter_errors(facts, *given.values()):
        check_keys(given, OPTIONS, "gres_conf")
        chosen = choices.parse(given)
        method = choices.one_of(given.get("autodetect"), "autodetect", ("off", "nvml", "nvidia"))
        sockets, per_socket = (choices.count(given.get(key), key) for key in ("sockets", "cores_per_socket"))
        node = "" if is_blank(given.get("node_name")) else str(given["node_name"]).strip()
        if not re.fullmatch(r"[\w.,\[\]-]*", node, re.ASCII):
            raise Invalid(f"node_name is {quoted(node)}. Allowed: a node or a host range, such as gpu[01-04].")
        found = devices.from_facts(facts, chosen, devices.Place(sockets, per_socket))
        lines = devices.conf_lines(found, chosen, None if method == "off" else method)
        return "".join(f"NodeName={node} {line}\n" if node else f"{line}\n" for line in lines)


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"gres_conf": gres_conf}
