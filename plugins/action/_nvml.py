"""Sends the controller's pynvml along with a module, so that a node needs only Python. See meta/runtime.yml."""

from __future__ import annotations

from ..plugin_utils._actions.binding import binding_payload
from ..plugin_utils._actions.node_action import NodeAction


class ActionModule(NodeAction):
    payload = binding_payload()
