"""Brings the container runtimes to the wanted state: plan all, write all, and restart with consent."""

from __future__ import annotations

import contextlib
import copy
import shutil
import tempfile
from pathlib import Path
from typing import Any, Mapping

from .._errors import GpuFleetError, Invalid
from .._store import Document
from .._text import boolean, did_you_mean, is_blank, shown
from . import services
from .cdi import REFRESH_UNITS, Cdi
from .containerd import Containerd
from .crio import Crio
from .docker import Docker
from .files import Edits, Texts
from .runtime import Memo, Runtime, Wish

RECORD = Document("container_toolkit.json", True, runtimes=dict)
# In the order of their restarts: Docker runs on containerd.
KINDS: dict[str, type[Runtime]] = {"cdi": Cdi, "containerd": Containerd, "crio": Crio, "docker": Docker}
PATHS = {
    "cdi_config": "/etc/nvidia-container-toolkit/nvidia-cdi-refresh.env",
    "containerd_config": "/etc/containerd/config.toml",
    "containerd_drop_in": "/etc/containerd/conf.d/99-nvidia.toml",
    "crio_config": "/etc/crio/crio.conf",
    "crio_drop_in": "/etc/crio/crio.conf.d/99-nvidia.toml",
    "docker_config": "/etc/docker/daemon.json",
}


def run(options: Mapping[str, Any], check: bool) -> dict[str, Any]:
    stored = _load()
    present = options["state"] != "absent"
    try:
        names = _names(options.get("runtimes")) if present else []
        wish = Wish(_default(options.get("default_runtime")), "cdi" in names)
        runtimes = {name: KINDS[name](_memo(name, options, stored.get(name, {}))) for name in names}
        unplanned = _examine(runtimes, check)
        if options["state"] == "examined":
            return {"changed": False}
        edits = _plan({name: runtimes[name] for name in names if name not in unplanned}, stored, unplanned, wish)
    except GpuFleetError as error:
        raise GpuFleetError(f"{error} No runtime was changed.") from error

    switches = _refresh_units(runtimes.get("cdi"), stored.get("cdi", {}))
    stale = services.stale()
    for name, edit in edits.items():
        unit = KINDS[name].unit
        if unit and edit.paths and (started := services.invocation(unit)):
            stale[unit] = started
    restarts = [kind.unit for kind in KINDS.values() if kind.unit in stale] if options.get("restart") else []
    if not check:
        memos = {name: {**runtime.memo, "replaced": []} for name, runtime in runtimes.items()}
        _write(edits, runtimes, stored, memos, stale)
        for name, kind in KINDS.items():
            if kind.unit and kind.unit in restarts:
                _restart(name, kind.unit, edits[name], stored)
        services.switch(switches)
        _save(memos)
        services.remember(services.stale())
    files = [path for edit in edits.values() for path in edit.paths]
    waiting = sorted(set(stale) - set(restarts))
    return {
        "changed": bool(files or restarts or switches or unplanned),
        "files": files,
        "restarted": restarts,
        "restart_required": waiting,
        "diff": [diff for edit in edits.values() for diff in edit.diff()],
        "warnings": [_waiting(waiting, present)] if waiting else [],
    }


def _names(value: Any) -> list[str]:
    if is_blank(value):
        return ["docker"]
    items = value if isinstance(value, list) else str(value).replace(",", " ").split()
    names = [str(item).strip().lower().replace("cri-o", "crio") for item in items]
    for item, name in zip(items, names):
        if name not in KINDS:
            raise Invalid(
                f"container_toolkit_runtimes has the unknown runtime {shown(item)}.{did_you_mean(name, KINDS)} "
                f"Allowed: {', '.join(KINDS)}."
            )
    return [name for name in KINDS if name in names]


def _default(value: Any) -> bool | None:
    if not is_blank(value) and boolean(value) is None:
        raise Invalid(f"container_toolkit_default_runtime {shown(value)} is not allowed. Allowed: true, false, null.")
    return boolean(value)


def _memo(name: str, options: Mapping[str, Any], stored: Memo) -> Memo:
    paths = {}
    for option, default in PATHS.items():
        if option.startswith(f"{name}_"):
            path = default if is_blank(options.get(option)) else options[option].strip()
            if not Path(path).is_absolute() or set(path) & set("*?["):
                raise Invalid(f"container_toolkit_{option} {shown(path)} must be an absolute path without wildcards.")
            paths[option[len(name) + 1 :]] = str(Path(path))
    if paths.get("drop_in") == paths["config"]:
        raise Invalid(f"container_toolkit_{name}_drop_in must not be the main file, {paths['config']}.")
    if stored.get("config") != paths["config"]:
        return paths
    moved = stored.get("drop_in") != paths.get("drop_in")
    return {**copy.deepcopy(stored), **paths, "replaced": [stored["drop_in"]] if moved else []}


def _examine(runtimes: dict[str, Runtime], check: bool) -> list[str]:
    """The runtimes that check mode cannot plan for, since an earlier task has yet to install something."""
    for name, runtime in runtimes.items():
        if runtime.installed:
            runtime.examine()
        elif not check:
            raise Invalid(
                f"container_toolkit_runtimes lists {name}, but {runtime.program} is not on the PATH. "
                "Install it first, or take it off the list. For k3s and RKE2 the list is empty."
            )
    has_toolkit = shutil.which("nvidia-ctk")
    return [name for name, runtime in runtimes.items() if check and not (has_toolkit and runtime.installed)]


def _plan(runtimes: dict[str, Runtime], stored: dict[str, Memo], kept: list[str], wish: Wish) -> dict[str, Edits]:
    edits = {}
    for name, kind in KINDS.items():
        texts: Texts = {}
        runtime, old = runtimes.get(name), stored.get(name)
        if old and name not in kept and (not runtime or runtime.memo["config"] != old["config"]):
            texts = kind(old).undo()
        if runtime:
            with tempfile.TemporaryDirectory(prefix="gpufleet-") as stage:
                texts.update(runtime.plan(wish, Path(stage)))
            texts.update(dict.fromkeys(map(Path, runtime.memo.get("replaced", ()))))
        edits[name] = Edits(texts)
    return edits


def _refresh_units(cdi: Runtime | None, stored: Memo) -> dict[str, str]:
    """The units to enable or disable. Only those that we enabled are ever disabled, and a masked one stays so."""
    ours = stored.get("enabled", [])
    if not cdi:
        return {unit: "disable" for unit in ours if services.file_state(unit) == "enabled"}
    off = [unit for unit in REFRESH_UNITS if services.file_state(unit) == "disabled"]
    cdi.memo["enabled"] = sorted({*ours, *off})
    return dict.fromkeys(off, "enable")


def _write(
    edits: dict[str, Edits],
    runtimes: dict[str, Runtime],
    stored: dict[str, Memo],
    memos: dict[str, Memo],
    stale: dict[str, str],
) -> None:
    # The records go first, so that a run which is cut off leaves no change that the next one does not know of.
    stale_before = services.stale()
    _save({**stored, **memos})
    services.remember(stale)
    try:
        with contextlib.ExitStack() as failure:
            failure.callback(_save, stored)
            failure.callback(services.remember, stale_before)
            for name, edit in edits.items():
                edit.make()
                failure.callback(edit.take_back)
                if edit.paths and name in runtimes:
                    runtimes[name].confirm()
            failure.pop_all()
    except GpuFleetError as error:
        raise GpuFleetError(f"{error} The runtimes' files are as they were.") from error


def _restart(name: str, unit: str, edit: Edits, stored: dict[str, Memo]) -> None:
    try:
        services.restart(unit)
    except GpuFleetError as error:
        if not edit.paths:
            raise GpuFleetError(f"{unit} is down: {error}") from error
        edit.take_back()
        memos = {**_load(), name: stored.get(name, {})}
        _save({key: memo for key, memo in memos.items() if memo})
        try:
            services.restart(unit)
            outcome = "it runs again"
        except GpuFleetError:
            outcome = "it does not start with those either, and is down"
        raise GpuFleetError(
            f"{unit} did not start with the new configuration. Its files were put back, and {outcome}. {error}"
        ) from error


def _load() -> dict[str, Memo]:
    return (RECORD.load() or {"runtimes": {}})["runtimes"]


def _save(memos: dict[str, Memo]) -> None:
    RECORD.save({"runtimes": memos} if memos else None)


def _waiting(units: list[str], present: bool) -> str:
    then = "" if present else " The packages stay until then; run the role again to remove them."
    return (
        f"Still running with the old configuration: {', '.join(units)}. "
        f"Restart by hand, or set container_toolkit_restart_ok.{then}"
    )
