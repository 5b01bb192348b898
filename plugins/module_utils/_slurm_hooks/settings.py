"""What the roles have turned on for this node. The hooks read it for every job."""

from __future__ import annotations

from typing import Any

from .._store import Document

NVGPUFREQ = "nvgpufreq"
HEALTH = "health"
SCRIPTS = "scripts"  # No more than what every node needs.

# The places where Slurm can call us.
PROLOG, EPILOG, PERIODIC, SPANK = POINTS = ("prolog", "epilog", "periodic", "spank")

SETTINGS = Document("slurm_hooks.json", True, features=dict)


def load() -> dict[str, Any]:
    return {"features": {}, "conf": None, "prefix": None, **(SETTINGS.load() or {})}


def feature(name: str, point: str) -> dict[str, Any] | None:
    """A feature's options, if it is on at that point."""
    options = load()["features"].get(name, {})
    return options if point in options.get("points", ()) else None
