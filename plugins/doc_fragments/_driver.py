# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  library_path:
    description:
      - Where C(libnvidia-ml.so.1) is, if the system's loader does not find it. Name the file, its folder, or a driver
        root such as the GPU Operator's V(/run/nvidia/driver).
      - By default, the path that the roles have stored on the node, if any.
    type: path
  timeout:
    description:
      - Seconds that one NVML call may take, up to 3600. The default is 60.
      - After a call that hangs, the state of the GPUs is unknown.
    type: raw
  _gpufleet_payload:
    description: Internal. The collection's action plugin sends the controller's nvidia-ml-py in it.
requirements:
  - nvidia-ml-py 11.525.84 or later on the controller, which sends it along. Failing that, on the node.
  - Python 3.8 or later and the NVIDIA driver on the node.
"""
