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
    choices: [nvgpufreq, health, job_stats, scripts]
  enabled:
    description: Whether the feature is on for this node.
    type: bool
    default: false
  needed_cluster_wide:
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
    description: The C(report) of each node.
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
    description: The C(cluster) that V(decide) gave.
    type: dict
  primary:
    description: Whether this controller is the first.
    type: bool
    default: true
"""

EXAMPLES = "# Private: the roles and playbooks show its use.\n"
RETURN = "# _slurm_hook_setup.host.Result"

import os
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible.result import finish
from ..module_utils._slurm_hook_setup import cluster, node
from ..module_utils._slurm_hook_setup.host import Host, Result


def take_step(host: Host, params: dict[str, Any]) -> None:
    step, names, feature, decided = params["step"], params["names"], params["feature"], params["cluster"]
    name = names[0] if names else ""
    if feature == "scripts" and step == "prepare" and not os.path.exists(host.path):
        return  # A login host of a configless cluster has no files.
    if step == "prepare":
        node.prepare(host, names, feature, params["enabled"], params["needed_cluster_wide"], params["options"])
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


def _run(params: dict[str, Any], check: bool) -> Result:
    if check and params["step"] in ("reload", "finish"):
        return {"changed": False, "files": []}
    host = Host(params["path"], params["directory"], params["prefix"] or None, params["edit"], check)
    take_step(host, params)
    return host.result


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
            "feature": {"type": "str", "choices": ["nvgpufreq", "health", "job_stats", "scripts"]},
            "enabled": {"type": "bool", "default": False},
            "needed_cluster_wide": {"type": "bool", "default": False},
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
    finish(module, lambda: _run(module.params, module.check_mode))


if __name__ == "__main__":
    main()
