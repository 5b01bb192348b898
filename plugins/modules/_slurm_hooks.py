#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _slurm_hooks
short_description: One step of hooking gpufleet into Slurm (private)
description:
  - Private to the role C(gpufleet.nvidia.slurm_hooks), which runs the steps in the order of O(step).
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  step:
    description: What to do on this host.
    type: str
    required: true
    choices:
      prepare: On a node, install or remove a feature's own files.
      decide: On the first controller, work out where Slurm calls us, and edit its files.
      follow: On a node or a further controller, make the same edits.
      reload: On a controller, have the daemons read their files again.
      finish: On a node, restart slurmd if that is needed, and see it register.
      tidy: On a controller, remove the scripts that nothing needs any more.
  path:
    description: The slurm.conf. A configless node has none, and its cached copy is read.
    type: path
    required: true
  directory:
    description: Where the scripts that slurm.conf names go.
    type: path
    required: true
  prefix:
    description: Where Slurm is installed, if its commands are not on the PATH.
    type: path
  edit:
    description: Whether Slurm's files may be edited.
    type: bool
    default: true
  feature:
    description: What is being turned on or off. V(scripts) is only the scripts that every node needs.
    type: str
    choices: [nvgpufreq, health, scripts]
  enabled:
    description: Whether the feature is on for this node.
    type: bool
    default: false
  spread:
    description: Whether this node is to have the scripts.
    type: bool
    default: false
  options:
    description: The feature's own options.
    type: dict
    default: {}
  names:
    description: For V(prepare), the NodeName or a blank, and then guesses. Later, the name that it found.
    type: list
    elements: str
    default: []
  reports:
    description: The RV(report) of each node.
    type: list
    elements: dict
    default: []
  ready_nodes:
    description: A host range, or V(ALL), of nodes that get the scripts some other way.
    type: str
    default: ""
  whole:
    description: Whether no more nodes are to come, so that nodes without the scripts are an error.
    type: bool
    default: true
  cluster:
    description: The RV(cluster) that V(decide) gave.
    type: dict
  primary:
    description: Whether this controller is the first.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Install only the scripts
  gpufleet.nvidia._slurm_hooks:
    step: prepare
    path: /etc/slurm/slurm.conf
    directory: /etc/slurm
    feature: scripts
    spread: true
    names: [cpu01]
"""

RETURN = r"""
files:
  description: The files that changed.
  returned: success
  type: list
  elements: str
report:
  description: The node's name, its points, and whether it has the scripts.
  returned: from V(prepare)
  type: dict
wiring:
  description: What is ours in the node's configuration, or null while slurmd has not taken that up.
  returned: from V(prepare)
  type: dict
spare:
  description: Whether the node has scripts that no role wants there.
  returned: from V(prepare)
  type: bool
unit:
  description: Whether the node has the boot unit of nvgpufreq.
  returned: from V(prepare)
  type: bool
involved:
  description: Whether the node has, or had, anything to do with the hooks.
  returned: from V(prepare)
  type: bool
cluster:
  description: The decision.
  returned: from V(decide)
  type: dict
missing:
  description: The nodes whose lack of the scripts keeps the hooks out of slurm.conf.
  returned: from V(decide)
  type: str
edits:
  description: With O(edit=false), the edits that are left to the site, as the lines of a unified diff.
  returned: from V(decide)
  type: list
  elements: str
reload:
  description: Whether this node's slurmd has to read its files again.
  returned: from V(follow) on a node
  type: bool
"""

import os
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import GpuFleetError
from ..module_utils._slurm_hooks import cluster, node
from ..module_utils._slurm_hooks.host import Host


def take_step(host: Host, params: dict[str, Any]) -> None:
    step, names, feature, decided = params["step"], params["names"], params["feature"], params["cluster"]
    name = names[0] if names else ""
    if feature == "scripts" and step == "prepare" and not os.path.exists(host.path):
        return  # A login host of a configless cluster has no files.
    if step == "prepare":
        node.prepare(host, names, feature, params["enabled"], params["spread"], params["options"])
    elif step == "decide":
        cluster.decide(host, feature, params["reports"], params["ready_nodes"], params["whole"])
    elif step == "follow" and name:
        node.follow(host, decided, name)
    elif step == "follow":
        host.follow(decided)
    elif step == "reload":
        cluster.reload(host, decided, params["primary"])
    elif step == "finish" and name:
        node.finish(host, decided, name)
    else:
        host.tidy(decided)


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "step": {
                "type": "str",
                "required": True,
                "choices": ["prepare", "decide", "follow", "reload", "finish", "tidy"],
            },
            "path": {"type": "path", "required": True},
            "directory": {"type": "path", "required": True},
            "prefix": {"type": "path"},
            "edit": {"type": "bool", "default": True},
            "feature": {"type": "str", "choices": ["nvgpufreq", "health", "scripts"]},
            "enabled": {"type": "bool", "default": False},
            "spread": {"type": "bool", "default": False},
            "options": {"type": "dict", "default": {}},
            "names": {"type": "list", "elements": "str", "default": []},
            "reports": {"type": "list", "elements": "dict", "default": []},
            "ready_nodes": {"type": "str", "default": ""},
            "whole": {"type": "bool", "default": True},
            "cluster": {"type": "dict"},
            "primary": {"type": "bool", "default": True},
        },
        supports_check_mode=True,
    )
    params = module.params
    if module.check_mode and params["step"] in ("reload", "finish"):
        module.exit_json(changed=False, files=[])
    try:
        host = Host(params["path"], params["directory"], params["prefix"] or None, params["edit"], module.check_mode)
        take_step(host, params)
    except GpuFleetError as error:
        module.fail_json(msg=str(error), changed=error.result.get("changed", False))
    for warning in host.result.pop("warnings"):
        module.warn(warning)
    module.exit_json(**{**host.result, "diff": host.result["diff"] if module._diff else []})


if __name__ == "__main__":
    main()
