"""The options that the private modules of slurm_gres share."""

from __future__ import annotations

from typing import Any, Mapping

from .choices import one_of
from .site import Site

SLURM_OPTIONS = {"path": {"type": "path", "default": "/etc/slurm/slurm.conf"}, "prefix": {"type": "path"}}
NODE_OPTIONS = {
    **SLURM_OPTIONS,
    "node": {"type": "str"},
    "guesses": {"type": "list", "elements": "str", "default": []},
    "layout": {"type": "raw"},
}


def layout(params: Mapping[str, Any]) -> str:
    return one_of(params["layout"], "slurm_gres_layout", ("auto", "per_node", "shared", "configless"))


def site(params: Mapping[str, Any]) -> Site:
    configless = None if layout(params) == "auto" else layout(params) == "configless"
    return Site(params["path"], params["prefix"], (params["node"] or "").strip(), params["guesses"], configless)
