"""A node's part in a run of the roles: before the controller decides, and after."""

from __future__ import annotations

import os
import re
from typing import Any, Mapping, Sequence

from .._errors import GpuFleetError, Invalid
from .._files import remove
from .._slurm import gres, nodes
from .._slurm.control import RECONFIGURE_RESTARTS, NodeState, let_a_second_pass, poll
from .._store import Document, writer_lock
from . import options, scripts, settings, spank
from .clocks import LOAN
from .host import Host
from .nvgpufreq import outcome_path
from .settings import NVGPUFREQ, SCRIPTS, SPANK
from .wiring import KEYS, Wiring

SECONDS = 90
BOOT_UNIT = "/etc/systemd/system/gpufleet-nvgpufreq.service"

# What slurmd was last made to take up. While the files say otherwise, a run is unfinished, and the next one goes on.
APPLIED = Document("slurm_hooks_applied.json", True, points=list, tagged=bool)
_NOTHING: dict[str, Any] = {"points": [], "tagged": False, "plugin": None}
_OUR_DRAIN = re.compile(rf"gres/{NVGPUFREQ} count [^,]*")


def prepare(host: Host, names: Sequence[str], feature: str, on: bool, spread: bool, raw: Mapping[str, Any]) -> None:
    """Installs or removes a feature's own files. `spread` is whether any node needs the scripts of slurm.conf."""
    chosen = options.parse(feature, raw) if on else {"points": []}
    points = chosen["points"]
    wiring, stored = host.wiring(), settings.load()
    name = _name(wiring, names, required=feature != SCRIPTS)
    features = {key: value for key, value in stored["features"].items() if key != feature}
    if points or spread:
        features[feature] = {**chosen, "scripts": spread}
    own: dict[str, str | bytes | None] = {}
    own[scripts.hook_path()] = scripts.hook() if any(one["points"] for one in features.values()) else None
    if feature == NVGPUFREQ:
        source = raw["source"] if SPANK in points else None
        own.update(spank.files(source, host.slurm.version() if source else (0, 0), host.prefix))

    document = {"features": features, "conf": host.path, "prefix": host.prefix} if features else None
    if settings.SETTINGS.save(document, check=True):
        with writer_lock(host.check):
            if feature == NVGPUFREQ and points != stored["features"].get(feature, {}).get("points", []):
                _end_nvgpufreq(host)
            settings.SETTINGS.save(document, host.check)
        host.note(str(settings.SETTINGS.path))
    host.put(own)
    keeps = any(one["scripts"] for one in features.values())
    ready = keeps or any(map(wiring.named, KEYS))
    if ready:
        host.put_scripts(wiring)
    present = [os.path.exists(path) for path, text in scripts.named_by_slurm(wiring).items() if text]

    summary = wiring.summary()
    host.result["report"] = {**chosen, "name": name, "ready": ready or all(present), "keeps": keeps}
    host.result["wiring"] = summary if not name or _applied() == _state(wiring, name) else None
    host.result["spare"] = bool(host.spare_scripts(wiring, in_use=False))
    host.result["unit"] = os.path.exists(BOOT_UNIT)
    host.result["involved"] = bool(
        features or stored["features"] or any(present) or summary["points"] or summary["tagged"] or APPLIED.load()
    )


def follow(host: Host, cluster: Mapping[str, Any], name: str) -> None:
    host.follow(cluster)
    before, state = _applied(), _state(host.wiring(), name)
    host.result["reload"] = host.edit and (host.result["changed"] or before != state)
    # The controller would drain a node that lacks a gres that it expects, so slurmd learns of it first.
    gains = state["tagged"] and not before["tagged"] and not before.get("restarted")
    if gains and host.edit and not host.check and host.slurm.version() < RECONFIGURE_RESTARTS:
        _restart(host)
        APPLIED.save({**before, "plugin": state["plugin"], "restarted": True})


def finish(host: Host, cluster: Mapping[str, Any], name: str) -> None:
    """Has slurmd take up the files, sees that the node is still in service, and removes what is no longer needed."""
    before, wanted = _applied(), cluster["wiring"]
    wiring = poll(host.wiring, lambda seen: seen.summary() == wanted, SECONDS / 3 if host.configless else 0)
    state, spare = _state(wiring, name), host.spare_scripts(wiring, cluster["in_use"])
    retagged = host.edit and state["tagged"] != before["tagged"]
    started = None
    if (
        (retagged and not before.get("restarted") and host.slurm.version() < RECONFIGURE_RESTARTS)
        or state["plugin"] != before["plugin"]
        # A reconfigure arrives when it arrives, and until then a missing script would drain the node.
        or (spare and before["points"])
    ):
        started = host.slurm.node(name).started
        _restart(host)
    if (retagged or started) and not host.slurm.attempt("systemctl", "is-active", "--quiet", "slurmd").returncode:
        _await_registration(host, name, state["tagged"], started)
    host.put(dict.fromkeys(spare))
    APPLIED.save(None if state == _NOTHING else state)


def _restart(host: Host) -> None:
    """Jobs outlive this. A slurmd that somebody has stopped stays so."""
    let_a_second_pass()
    host.slurm.run("systemctl", "try-restart", "slurmd")
    host.result["changed"] = True


def _name(wiring: Wiring, names: Sequence[str], required: bool) -> str:
    """`names` are the name that the user gave, which may be blank, and then guesses. A login host's is empty."""
    known = nodes.by_name(wiring.config)
    name = names[0].strip() or nodes.local_name(known, names[1:]) or names[-1]
    if name not in known and (required or names[0].strip()):
        error = nodes.unknown_node(name, wiring.config, known)
        raise Invalid(f"{error} Set slurm_hooks_node_name to this host's NodeName.")
    return name if name in known else ""


def _end_nvgpufreq(host: Host) -> None:
    loan = LOAN.load()
    if loan:
        raise GpuFleetError(
            f"Slurm job {loan['job']} has this node's clocks, and needs the epilog to give them back. Run the role "
            "again when it has ended. If it has, run `gpufleet slurm-nvgpufreq restore` first. Nothing was changed."
        )
    if not host.check:
        remove(outcome_path())


def _applied() -> dict[str, Any]:
    return {**_NOTHING, **(APPLIED.load() or {})}


def _state(wiring: Wiring, name: str) -> dict[str, Any]:
    plugin = spank.stamp() if wiring.has(SPANK) else None
    return {"points": wiring.summary()["points"], "tagged": name in wiring.tagged(), "plugin": plugin}


def _await_registration(host: Host, name: str, tagged: bool, started: str | None) -> None:
    def registered(state: NodeState) -> bool:
        has_tag = bool(gres.counts(gres.parse(state.gres), [NVGPUFREQ]))
        valid = not (state.has("INVALID_REG") and NVGPUFREQ in state.reason)
        return state.responding and state.started != started and valid and (has_tag == tagged or not host.edit)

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
