"""Brings the container runtimes to the wanted state: plan all, write all, and restart with consent."""

from __future__ import annotations

import contextlib
import copy
import shutil
import tempfile
from pathlib import Path
from typing import Any, Mapping, TypedDict

from .._base import systemd
from .._base.edits import Edits, File
from .._base.errors import FileError, GpuFleetError, Invalid
from .._base.process import ProgramError
from .._base.values import is_blank, parse_boolean, parse_choice, quoted
from .._policy.cdi import TOOLKIT_RECORD
from . import originals, services
from .cdi import REFRESH_UNITS, Cdi
from .containerd import Containerd
from .crio import Crio
from .docker import Docker
from .files import HEADER, Texts, edits_for, is_ours, masked, read_text
from .originals import Memo
from .runtime import NAME, Desired, Runtime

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


class Result(TypedDict, total=False):
    changed: bool
    files: list[str]
    restarted: list[str]
    restart_required: list[str]
    in_use: list[str]
    diff: list[dict[str, str]]
    warnings: list[str]


def run(options: Mapping[str, Any], check: bool) -> Result:
    stored = _load()
    present = options["state"] != "absent"
    try:
        names = _names(options.get("runtimes")) if present else []
        desired = Desired(_default(options.get("default_runtime")), "cdi" in names)
        runtimes = {name: KINDS[name](_memo(name, options, stored.get(name, {}))) for name in names}
        unplanned = _examine(runtimes, check)
        if options["state"] == "examined":
            return {"changed": False}
        planned = {name: runtimes[name] for name in names if name not in unplanned}
        texts, copies = _plan(planned, stored, unplanned, desired)
        edits = {name: edits_for(texts[name]) for name in KINDS}
        in_use = [] if present else [name for name in KINDS if _in_use(name, options, stored, texts[name])]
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
        try:
            Edits(copies).apply()
            _write(edits, runtimes, stored, memos, stale)
            for name, kind in KINDS.items():
                if kind.unit and kind.unit in restarts:
                    _restart(name, kind.unit, edits[name], stored)
            for unit, verb in switches.items():
                systemd.systemctl(f"{verb} --now" if unit.endswith(".path") else verb, unit)
            _save(memos)
        finally:
            originals.prune(_load().values())
        services.remember(services.stale())
    files = [str(path) for edit in edits.values() for path in edit.paths]
    waiting = sorted(set(stale) - set(restarts))
    return {
        "changed": bool(files or restarts or switches or unplanned),
        "files": files,
        "restarted": restarts,
        "restart_required": waiting,
        "in_use": in_use,
        "diff": [diff for edit in edits.values() for diff in edit.diff(masked)],
        "warnings": ([_waiting(waiting, present)] if waiting else []) + ([_kept(in_use)] if in_use else []),
    }


def _names(value: Any) -> list[str]:
    if is_blank(value):
        return ["docker"]
    items = value if isinstance(value, list) else str(value).replace(",", " ").split()
    spelt = [str(item).lower().replace("cri-o", "crio") for item in items]
    names = [parse_choice(item, "An item of container_toolkit_runtimes", KINDS) for item in spelt]
    return [name for name in KINDS if name in names]


def _default(value: Any) -> bool | None:
    return None if is_blank(value) else parse_boolean(value, "container_toolkit_default_runtime")


def _memo(name: str, options: Mapping[str, Any], stored: Memo) -> Memo:
    paths = {}
    for option, default in PATHS.items():
        if option.startswith(f"{name}_"):
            path = default if is_blank(options.get(option)) else options[option].strip()
            if not Path(path).is_absolute() or set(path) & set("*?["):
                raise Invalid(f"container_toolkit_{option} {quoted(path)} must be an absolute path without wildcards.")
            paths[option[len(name) + 1 :]] = str(Path(path))
    if paths.get("drop_in") == paths["config"]:
        raise Invalid(f"container_toolkit_{name}_drop_in must not be the main file, {paths['config']}.")
    if stored.get("config") != paths["config"]:
        return paths
    # A file without our header is the site's, and stays where it is.
    moved = stored.get("drop_in") != paths.get("drop_in") and is_ours(read_text(Path(stored["drop_in"])) or HEADER)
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


def _plan(
    runtimes: dict[str, Runtime], stored: dict[str, Memo], kept: list[str], desired: Desired
) -> tuple[dict[str, Texts], dict[Path, File]]:
    """Each runtime's files as they should be, and the copies to keep of the site's."""
    texts: dict[str, Texts] = {name: {} for name in KINDS}
    copies: dict[Path, File] = {}
    for name, kind in KINDS.items():
        runtime, old = runtimes.get(name), stored.get(name)
        if old and name not in kept and (not runtime or runtime.memo["config"] != old["config"]):
            texts[name] = _removal(kind(old))
        if runtime:
            without_us = kind(old).undo() if old else {}
            if not old:
                runtime.memo["was_default"] = runtime.usage({}).default
            with tempfile.TemporaryDirectory(prefix="gpufleet-") as stage:
                planned = runtime.plan(desired, Path(stage))
            planned.update(dict.fromkeys(map(Path, runtime.memo.get("replaced", ()))))
            if runtime.unit:  # CDI's file is generated, and lasts only until a reboot.
                copies.update(originals.record(runtime.memo, without_us, planned))
            texts[name].update(planned)
    return texts, copies


def _removal(runtime: Runtime) -> Texts:
    """Refuses to take the runtime away from a site that has since made it the default."""
    texts = runtime.undo()
    left = runtime.usage(texts)
    if left.default and not left.defined and runtime.usage({}).defined and not runtime.memo.get("was_default"):
        raise Invalid(
            f"Your own files make {NAME} the default runtime of {runtime.name}, which would not start without it. "
            f"Change that first; the main file is {runtime.path}."
        )
    return texts


def _in_use(name: str, options: Mapping[str, Any], stored: dict[str, Memo], planned: Texts) -> bool:
    """Whether the site's own files have a runtime nvidia, which needs the packages."""
    runtime = KINDS[name](stored.get(name) or _memo(name, options, {}))
    try:
        return runtime.installed and runtime.usage(planned).defined
    except (Invalid, FileError):  # A broken file of a runtime that we never set up must not stop the removal.
        return False


def _refresh_units(cdi: Runtime | None, stored: Memo) -> dict[str, str]:
    """The units to enable or disable. Only those that we enabled are ever disabled, and a masked one stays so."""
    ours = stored.get("enabled", [])
    if not cdi:
        return {unit: "disable" for unit in ours if systemd.show(unit, "UnitFileState") == "enabled"}
    off = [unit for unit in REFRESH_UNITS if systemd.show(unit, "UnitFileState") == "disabled"]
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
                edit.apply()
                failure.callback(edit.undo)
                if edit.paths and name in runtimes:
                    runtimes[name].confirm()
            failure.pop_all()
    except GpuFleetError as error:
        raise GpuFleetError(f"{error} The runtimes' files are as they were.") from error


def _restart(name: str, unit: str, edit: Edits, stored: dict[str, Memo]) -> None:
    try:
        systemd.restart(unit)
    except ProgramError as error:
        if not edit.paths:
            raise GpuFleetError(f"{unit} is down: {error}") from error
        edit.undo()
        memos = {**_load(), name: stored.get(name, {})}
        _save({key: memo for key, memo in memos.items() if memo})
        try:
            systemd.restart(unit)
            outcome = "it runs again"
        except ProgramError:
            outcome = "it does not start with those either, and is down"
        raise GpuFleetError(
            f"{unit} did not start with the new configuration. Its files were put back, and {outcome}. {error}"
        ) from error


def _load() -> dict[str, Memo]:
    return (TOOLKIT_RECORD.load() or {"runtimes": {}})["runtimes"]


def _save(memos: dict[str, Memo]) -> None:
    TOOLKIT_RECORD.save({"runtimes": memos} if memos else None)


def _waiting(units: list[str], present: bool) -> str:
    then = "" if present else " The packages stay until then; run the role again to remove them."
    return (
        f"Still running with the old configuration: {', '.join(units)}. "
        f"Restart by hand, or set container_toolkit_restart_ok.{then}"
    )


def _kept(names: list[str]) -> str:
    return (
        f"The toolkit's packages stay, because your own configuration of {', '.join(names)} has a runtime {NAME}. "
        "Remove them by hand once it has none."
    )
