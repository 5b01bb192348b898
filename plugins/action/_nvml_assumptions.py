from __future__ import annotations

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._carrier import Carrier


class ActionModule(Carrier):
    pass
