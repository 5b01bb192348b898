"""The options that the private modules of slurm_gres share."""

from __future__ import annotations

from typing import Any, Mapping

from ..local_node import LocalNode
from .choices import one_of

SLURM_OPTIONS = {"path": {"type": "path", "default": "/etc/slurm/slurm.conf"}, "prefix": {"type": "path"}}
NODE_OPTIONS = {
    **SLURM_OPTIONS,
    "node": {"type": "str"},
    "guesses": {"type": "list", "elements": "str", "default": []},
    "layout": {"type": "raw"},
}


def layout(params: Mapping[str, Any]) -> str:
    return one_of(params["layout"], "slurm_gres_layout", ("auto", "per_node", "shared", "configless"))


def configless(value: Any) -> bool | None:
    """From slurm_gres_layout. None is to find out."""
    chosen = layout({"layout": value})
    return None if chosen == "auto" else chosen == "configless"


def site(params: Mapping[str, Any]) -> LocalNode:
    name = (params["node"] or "").strip()
    return LocalNode(params["path"], params["prefix"], name, params["guesses"], configless(params["layout"]))
