from __future__ import annotations

from ..plugin_utils._carrier import NodeAction


class ActionModule(NodeAction):
    """It only reads files, so pynvml stays on the controller."""
