#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: genv_info
short_description: List genv's environments and the GPUs attached to them
version_added: 1.0.0
description:
  - Reads C(envs.json) and C(devices.json) under genv's lock, and compares the list of GPUs with C(nvidia-smi).
  - Writes nothing and does not run genv. Environments whose processes have all ended are left out, as genv would.
  - Fails on a damaged state file, and names it. A host where genv has never run gives empty lists.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._attributes.info
options:
  path:
    description:
      - genv's state folder.
      - By default E(GENV_TMPDIR), or else the folder that the C(genv) role set up, or else V(/var/tmp/genv).
    type: path
seealso:
  - module: gpufleet.nvidia.gpu_facts
"""

EXAMPLES = r"""
- name: Read genv's state
  gpufleet.nvidia.genv_info:
  register: genv

- name: Stop while anybody holds a GPU
  ansible.builtin.assert:
    that: genv.environments | selectattr('devices') | length == 0
"""

RETURN = r"""
path:
  description: The state folder.
  returned: success
  type: str
environments:
  description: The live environments.
  returned: success
  type: list
  elements: dict
  contains:
    id: {description: The environment's id., type: str}
    name: {description: Its name or null., type: str}
    user: {description: Who created it., type: str}
    uid: {description: That user's id., type: int}
    created: {description: "Local time, as genv writes it.", type: str, sample: "24/12/2026 09:30:00"}
    gpu_memory: {description: Its memory capacity on each GPU or null., type: str, sample: 4g}
    pids: {description: The live processes that activated it., type: list, elements: int}
    devices: {description: The indices of its GPUs., type: list, elements: int}
devices:
  description: The GPUs that genv hands out.
  returned: success
  type: list
  elements: dict
  contains:
    index: {description: The GPU's index., type: int}
    memory_mib: {description: Its memory., type: int}
    attachments:
      description: Who holds it.
      type: list
      elements: dict
      sample: [{environment: "4242", gpu_memory: null, since: "24/12/2026 09:30:00"}]
matches_hardware:
  description:
    - Whether RV(devices) agrees with the machine in number and memory.
    - The C(genv) role mends it when nothing is attached.
    - Null if genv has no list yet or C(nvidia-smi) fails.
  returned: success
  type: bool
problem:
  description:
    - What is wrong, or else null. It is also a warning.
    - That is a list that differs from the machine, a failed C(nvidia-smi), a GPU in MIG mode, or a service
      that is down.
  returned: success
  type: str
services:
  description: Whether each service that the role has installed is running.
  returned: success
  type: dict
  sample: {enforce: true, monitor: false}
  version_added: 1.1.0
reservations:
  description: Who has which GPU.
  returned: success
  type: list
  elements: dict
  version_added: 1.1.0
  contains:
    index: {description: The GPU's index., type: int}
    user: {description: Who has it., type: str}
    name: {description: The environment's name or null., type: str}
    environment: {description: The environment's id., type: str}
    age_seconds: {description: How long it has been attached., type: int}
summary:
  description: The reservations and problems, as lines for people.
  returned: success
  type: list
  elements: str
  sample: ["GPU 0: alice (bert), for 2.5h"]
  version_added: 1.1.0
"""

from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible.result import finish
from ..module_utils._genv import site
from ..module_utils._genv.report import report


def _info(path: Path) -> dict[str, Any]:
    found = report(path)
    return {**found, "changed": False, "warnings": [found["problem"]] if found["problem"] else []}


def main() -> None:
    module = AnsibleModule(argument_spec={"path": {"type": "path"}}, supports_check_mode=True)
    finish(module, lambda: _info(Path(module.params["path"] or site.tmpdir())))


if __name__ == "__main__":
    main()
