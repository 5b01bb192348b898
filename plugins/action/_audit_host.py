from __future__ import annotations

from ..plugin_utils._carrier import Carrier


class ActionModule(Carrier):
    pass
