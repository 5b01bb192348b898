"""A node's part in a run of the roles: before the controller decides, and after."""

from __future__ import annotations

import os
import re
from typing import Any, Mapping, Sequence

from .._base import systemd
from .._base.errors import GpuFleetError, Invalid
from .._base.files import remove
from .._base.locks import writer_lock
from .._base.polling import poll
from .._base.store import Document
from .._job_hooks import settings
from .._job_hooks.settings import NVGPUFREQ, SAVED_CLOCKS, SCRIPTS, SPANK, outcome_path
from .._slurm.client import RECONFIGURE_RESTARTS, NodeState, let_a_second_pass, slurmd_runs
from .._slurm.conf import gres, nodes
from . import options, scripts, spank
from .hook_config import KEYS, HookConfig
from .host import Host

SECONDS = 90
BOOT_UNIT = "/etc/systemd/system/gpufleet-nvgpufreq.service"

# What slurmd was last made to take up. While the files say otherwise, a run is unfinished, and the next one goes on.
APPLIED = Document("slurm_hooks_applied.json", True, points=list, tagged=bool)
_NOTHING: dict[str, Any] = {"points": [], "tagged": False, "plugin": None}
_OUR_DRAIN = re.compile(rf"gres/{NVGPUFREQ} count [^,]*")


def prepare(
    host: Host, names: Sequence[str], feature: str, on: bool, needed_cluster_wide: bool, raw: Mapping[str, Any]
) -> None:
    """Installs or removes a feature's own files, and the scripts that slurm.conf names if any node needs those."""
    chosen = options.parse(feature, raw) if on else {"points": []}
    hook_types = chosen["points"]
    hook_config, stored = host.hook_config(), settings.load()
    name = _name(hook_config, names, required=feature != SCRIPTS)
    features = {key: value for key, value in stored["features"].items() if key != feature}
    if hook_types or needed_cluster_wide:
        features[feature] = {**chosen, "scripts": needed_cluster_wide}
    own: dict[str, str | bytes | None] = {}
    own[scripts.hook_path()] = scripts.hook() if any(one["points"] for one in features.values()) else None
    if feature == NVGPUFREQ:
        source = raw["source"] if SPANK in hook_types else None
        own.update(spank.files(source, host.slurm.version() if source else (0, 0), host.prefix))

    document = {"features": features, "conf": host.path, "prefix": host.prefix} if features else None
    if settings.SETTINGS.save(document, check=True):
        with writer_lock(host.check):
            if feature == NVGPUFREQ and hook_types != stored["features"].get(feature, {}).get("points", []):
                _end_nvgpufreq(host)
            settings.SETTINGS.save(document, host.check)
        host.note(str(settings.SETTINGS.path))
    host.put(own)
    wants_scripts = any(one["scripts"] for one in features.values())
    ready = wants_scripts or any(map(hook_config.named, KEYS))
    if ready:
        host.put_scripts(hook_config)
    present = [os.path.exists(path) for path, text in scripts.named_by_slurm(hook_config).items() if text]

    summary = hook_config.summary()
    host.result["report"] = {**chosen, "name": name, "ready": ready or all(present), "wants_scripts": wants_scripts}
    host.result["hook_config"] = summary if not name or _applied() == _state(hook_config, name) else None
    host.result["unused_scripts"] = bool(host.unused_scripts(hook_config, in_use=False))
    host.result["unit"] = os.path.exists(BOOT_UNIT)
    host.result["has_hook_state"] = bool(
        features or stored["features"] or any(present) or summary["points"] or summary["tagged"] or APPLIED.load()
    )


def follow(host: Host, cluster: Mapping[str, Any], name: str) -> None:
    host.follow(cluster)
    before, state = _applied(), _state(host.hook_config(), name)
    host.result["reload"] = host.edit and (host.result["changed"] or before != state)
    # The controller would drain a node that lacks a gres that it expects, so slurmd learns of it first.
    gains = state["tagged"] and not before["tagged"] and not before.get("restarted")
    if gains and host.edit and not host.check and host.slurm.version() < RECONFIGURE_RESTARTS:
        _restart(host)
        APPLIED.save({**before, "plugin": state["plugin"], "restarted": True})


def finish(host: Host, cluster: Mapping[str, Any], name: str) -> None:
    """Has slurmd take up the files, sees that the node is still in service, and removes what is no longer needed."""
    before, wanted = _applied(), cluster["hook_config"]
    hook_config = poll(host.hook_config, lambda seen: seen.summary() == wanted, SECONDS / 3 if host.configless else 0)
    state, unused = _state(hook_config, name), host.unused_scripts(hook_config, cluster["in_use"])
    gres_changed = host.edit and state["tagged"] != before["tagged"]
    started = None
    if (
        (gres_changed and not before.get("restarted") and host.slurm.version() < RECONFIGURE_RESTARTS)
        or state["plugin"] != before["plugin"]
        # A reconfigure arrives when it arrives, and until then a missing script would drain the node.
        or (unused and before["points"])
    ):
        started = host.slurm.node(name).started
        _restart(host)
    if (gres_changed or started) and slurmd_runs():
        _await_registration(host, name, state["tagged"], started)
    host.put(dict.fromkeys(unused))
    APPLIED.save(None if state == _NOTHING else state)


def _restart(host: Host) -> None:
    """Jobs outlive this. A slurmd that somebody has stopped stays so."""
    let_a_second_pass()
    systemd.systemctl("try-restart", "slurmd")
    host.result["changed"] = True


def _name(hook_config: HookConfig, names: Sequence[str], required: bool) -> str:
    """`names` are the name that the user gave, which may be blank, and then guesses. A login host's is empty."""
    known = nodes.by_name(hook_config.config)
    name = names[0].strip() or nodes.local_name(known, names[1:]) or names[-1]
    if name not in known and (required or names[0].strip()):
        error = nodes.unknown_node(name, hook_config.config, known)
        raise Invalid(f"{error.message} Set slurm_hooks_node_name to this host's NodeName.", unchanged=True)
    return name if name in known else ""


def _end_nvgpufreq(host: Host) -> None:
    saved = SAVED_CLOCKS.load()
    for job in [saved["job"]] if saved else settings.jobs_with_locks():
        raise GpuFleetError(
            f"Slurm job {job} has this node's clocks, and needs the epilog to give them back. Run the role "
            "again when it has ended. If it has, run `gpufleet slurm-nvgpufreq restore` first.",
            unchanged=True,
        )
    if not host.check:
        remove(outcome_path())


def _applied() -> dict[str, Any]:
    return {**_NOTHING, **(APPLIED.load() or {})}


def _state(hook_config: HookConfig, name: str) -> dict[str, Any]:
    plugin = spank.stamp() if hook_config.has(SPANK) else None
    return {
        "points": hook_config.summary()["points"],
        "tagged": name in hook_config.nvgpufreq_nodes(),
        "plugin": plugin,
    }


def _await_registration(host: Host, name: str, has_nvgpufreq: bool, started: str | None) -> None:
    def registered(state: NodeState) -> bool:
        registered_with_it = bool(gres.counts(gres.parse(state.gres), [NVGPUFREQ]))
        valid = not (state.has("INVALID_REG") and NVGPUFREQ in state.reason)
        return (
            state.responding
            and state.started != started
            and valid
            and (registered_with_it == has_nvgpufreq or not host.edit)
        )

    state = poll(lambda: host.slurm.node(name), registered, SECONDS)
    if not registered(state):
        raise GpuFleetError(
            f"Node {name} did not register as planned within {SECONDS} seconds: State={state.state} "
            f"Gres={state.gres} Reason={state.reason}. See slurmd's log."
        )
    # A configless node can learn of the new gres only after its controller has.
    if state.has("DRAIN") and _OUR_DRAIN.fullmatch(state.reason):
        host.slurm.update([name], State="RESUME")
        host.result["changed"] = True
