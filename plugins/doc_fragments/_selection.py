# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  gpus:
    description:
      - The GPUs to set, as a list or between commas. Unset, it means V(all).
      - An item is an index (V(0) or V(GPU0)), a range such as V(0-3), V(GPU-<uuid>), a quoted bus id such as
        V("0000:07:00.0"), V(serial:<number>), or a pattern for the whole name such as V(name:*H100*).
      - Letter case does not matter. Indices may change at a reboot.
      - An empty selector is an error, and so is an item that matches nothing.
    type: raw
  on_unsupported:
    description:
      - What to do where a board or its driver lacks a setting. V(fail), the default, changes nothing. V(skip) goes on,
        and lists it in C(unsupported).
    type: raw
  on_lost:
    description:
      - What to do where a selected GPU is lost. V(fail), the default, changes nothing. V(skip) goes on, and lists it
        in C(lost).
    type: raw
notes:
  - Every value is checked against every selected board before the first write. If a write fails or does not read back,
    the earlier ones are undone.
  - Writing needs root. Check mode does not, except to list MIG instances.
  - The module never reboots a node or ends a process. To keep settings across reboots, use the role
    C(gpufleet.nvidia.gpu_config).
"""
