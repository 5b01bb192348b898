from __future__ import annotations

from typing import Any

from ansible_collections.gpufleet.nvidia.plugins.module_utils._binding import ARGUMENT
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._carrier import NodeAction, pack
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._zipapp import build

# At import, which Ansible does once, before it forks a worker for each host.
_PACKED = pack(build())


class ActionModule(NodeAction):
    def extra_arguments(self) -> dict[str, Any]:
        return {ARGUMENT: _PACKED}
