"""Whether a node may have jobs again. What could not be checked is no pass."""

from __future__ import annotations

from typing import Any

from .._base.polling import poll
from .._diagnostics import request
from .._genv import reservations
from .._health import findings
from .._health.run import examine
from .._nvml.gpu import discover
from .._nvml.mig.instances import process_names, read_instances, read_profiles, read_users
from .._nvml.session import Nvml, NvmlOptions
from .._nvml.worker import with_nvml
from .._policy.documents import load_node
from .scheduler import Job

HEALTH = "health"
LEVELS = (HEALTH, *request.LEVELS)
# Health itself turns links that are still starting into a failure, sooner than this.
_LONGEST_START = 1200
_LONGEST_WHY = 500


def why_unfit(nvml_options: NvmlOptions, level: str, options: dict[str, Any], gpus_before: int, check: bool) -> str:
    """Empty for a fit node. Only a healthy GPU is loaded, and health then sees what the load has brought out."""
    if level != HEALTH and not check:
        from .diagnostics import why_not_proved  # Only a run that loads a GPU pays for compiling the engine.

        why = _why_unhealthy(nvml_options, options, gpus_before, check, but="diagnostics")
        why = why or why_not_proved(nvml_options, level)
        if why:
            return why
    return _why_unhealthy(nvml_options, options, gpus_before, check)


def _why_unhealthy(
    nvml_options: NvmlOptions, options: dict[str, Any], gpus_before: int, check: bool, but: str = ""
) -> str:
    """A GPU that vanished during the work counts, also where the site has stated no number."""
    node = load_node()
    if gpus_before and not any(one.get("expected_gpus") is not None for one in (options, node, node["health"])):
        options = {**options, "expected_gpus": gpus_before}

    def failures(health: findings.Health) -> list[findings.Finding]:
        return [one for one in health["findings"] if one["severity"] == findings.FAIL and one["check"] != but]

    health = poll(
        lambda: examine(nvml_options, options, remember=not check),
        lambda health: failures(health) or not findings.starting(health),
        0 if check else _LONGEST_START,
        longest_pause=10,
    )
    if failures(health):
        return findings.headline(failures(health), _LONGEST_WHY)
    # A real run would wait for what is still starting.
    unanswered = findings.errors(health) + ([] if check else findings.starting(health))
    return f"{unanswered[0]['check']} could not be checked: {unanswered[0]['reason']}" if unanswered else ""


def gpu_count(nvml_options: NvmlOptions) -> int:
    return with_nvml(nvml_options, lambda nvml: len(discover(nvml)), isolate=True)


def gpu_processes(nvml_options: NvmlOptions) -> list[Job]:
    """A GPU that is reserved in genv counts as having a job."""
    names = [*with_nvml(nvml_options, _processes, isolate=True), *reservations.in_the_way()]
    return [{"name": name, "ends": None, "note": "", "stays": False} for name in names]


def _processes(nvml: Nvml) -> list[str]:
    names = []
    for gpu in discover(nvml):
        if gpu.error:
            continue
        if gpu.mig_enabled():
            users = read_users(gpu, read_instances(gpu, read_profiles(gpu)))
            names += [name for some in users.values() for name in some]
        else:
            names += process_names(gpu, gpu.handle)
    return list(dict.fromkeys(names))
