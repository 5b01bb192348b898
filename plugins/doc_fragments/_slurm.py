# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  path:
    description: The slurm.conf.
    type: path
    default: /etc/slurm/slurm.conf
  prefix:
    description: Where Slurm is installed, if its commands are not on the PATH.
    type: path
"""

    NODE = r"""
options:
  node:
    description: This host's C(NodeName). By default it is found by the host name, as slurmd does.
    type: str
  guesses:
    description: Names to try if the host name leads to no node.
    type: list
    elements: str
    default: []
  layout:
    description: V(auto), V(per_node), V(shared) or V(configless).
    type: raw
"""
