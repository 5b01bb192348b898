"""What the roles have turned on for this node. The hooks read it for every job."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .._base.paths import run_dir
from .._base.store import Document

NVGPUFREQ = "nvgpufreq"
HEALTH = "health"
JOB_STATS = "job_stats"
SCRIPTS = "scripts"  # No more than what every node needs.

# The places where Slurm can call us. Stored files have them under the key `points`.
PROLOG, EPILOG, PERIODIC, SPANK = HOOK_TYPES = ("prolog", "epilog", "periodic", "spank")

SETTINGS = Document("slurm_hooks.json", True, features=dict)
# The job that has the clocks, and by UUID what each GPU was like before it.
SAVED_CLOCKS = Document("nvgpufreq.json", False, job=str, gpus=dict)


def outcome_path() -> Path:
    """Where a job reads what nvgpufreq did for it: /var/run/nvgpufreq.run, since /var/run is /run."""
    return run_dir().parent / "nvgpufreq.run"


def clock_lock(job: str) -> Document:
    """The clocks that a job has locked, and by UUID what each of its GPUs was like before."""
    return Document(f"job_locks/{job}.json", False, clocks=list, gpus=dict)


def jobs_with_locks() -> list[str]:
    return sorted(path.stem for path in run_dir().glob("job_locks/*.json"))


def lock_outcome_path(job: str) -> Path:
    """Where a job reads what came of its request for a clock."""
    return run_dir() / "gpufreq" / f"{job}.json"


def load() -> dict[str, Any]:
    return {"features": {}, "conf": None, "prefix": None, **(SETTINGS.load() or {})}


def feature(name: str, hook_type: str) -> dict[str, Any] | None:
    """A feature's options, if it is on for that hook type."""
    options = load()["features"].get(name, {})
    return options if hook_type in options.get("points", ()) else None
