"""What the genv role does that stock tasks cannot."""

from __future__ import annotations

import contextlib
import grp
import os
import shutil
import sys
from typing import Any, TypedDict

from .._base.errors import GpuFleetError, Invalid
from .._base.files import os_errors_as_messages
from . import backup, hardware, notices, release, services, site, upkeep
from .settings import Settings

_RECORD = "record the GENV_* variables and the quota"


def _python(settings: Settings) -> str:
    return settings.python or sys.executable


def _gid(settings: Settings) -> int | None:
    try:
        return grp.getgrnam(settings.group).gr_gid if settings.group else None
    except KeyError:
        raise Invalid(f"genv_group is {settings.group!r}, and this host has no such group. Create it first.") from None


def _is_recorded(settings: Settings) -> bool:
    return (site.recorded_environment(), site.recorded_quota()) == (settings.environment, settings.quota)


class Plan(TypedDict):
    build: bool
    lacks_ensurepip: bool
    gid: int | None
    ends_enforce: bool
    settings: dict[str, Any]


def plan(settings: Settings, outcome: upkeep.Outcome, check_mode: bool) -> Plan:
    """Refuses what cannot work and lists what `apply` would do. It writes nothing."""
    if os.path.lexists(site.COMMAND) and not site.command_is_ours():
        raise GpuFleetError(f"{site.COMMAND} is another install of genv. Remove it first, with `pip uninstall genv`.")
    old = site.recorded_tmpdir()
    if old and old != settings.tmpdir and backup.read(old).attached():
        raise Invalid(
            f"genv_tmpdir is {settings.tmpdir}, but GPUs are attached in {old} and would be handed out"
            " twice. Change it when nothing is attached."
        )
    if not _is_recorded(settings):
        outcome.changes.append(_RECORD)
    try:
        gid = _gid(settings)
    except Invalid as error:
        if not check_mode:
            raise
        outcome.warnings.append(str(error))  # An earlier task may be about to create it.
        gid = None
    upkeep.prepare(settings.tmpdir, gid, hardware.ask(settings.environment), outcome, write=False)
    build = not release.works(site.HOME, settings.version, _python(settings))
    if build:
        outcome.changes.append(f"install genv {settings.version}")
    return {
        "build": build,
        "lacks_ensurepip": build and not release.has_ensurepip(_python(settings)),
        "gid": gid,
        "ends_enforce": settings.enforce is None and services.is_installed("enforce"),
        "settings": settings.for_templates(),
    }


def apply(settings: Settings, outcome: upkeep.Outcome, from_wheels: bool, index_url: str | None) -> None:
    wheels = site.HOME / "wheels"
    try:
        if not release.works(site.HOME, settings.version, _python(settings)):
            release.install(site.HOME, settings.version, _python(settings), wheels if from_wheels else None, index_url)
            outcome.changes.append(f"install genv {settings.version}")
            if not backup.read(site.recorded_tmpdir() or settings.tmpdir).environments:
                release.prune(site.HOME)
    finally:
        shutil.rmtree(wheels, ignore_errors=True)
    upkeep.prepare(settings.tmpdir, _gid(settings), hardware.ask(settings.environment), outcome, write=True)
    old = site.recorded_tmpdir()
    if old and old != settings.tmpdir:
        upkeep.clear(old, outcome, write=True)
        outcome.warnings.append(f"Shells that are already open still use {old}. Have their users log in again.")
    if not _is_recorded(settings):
        site.record(settings.environment, settings.quota)
        outcome.changes.append(_RECORD)


def remove(outcome: upkeep.Outcome, write: bool) -> None:
    tmpdir = site.recorded_tmpdir()
    if tmpdir:
        upkeep.clear(tmpdir, outcome, write)
    for path, present, delete in (
        (site.COMMAND, site.command_is_ours(), os.unlink),
        (notices.folder(), notices.folder().exists(), shutil.rmtree),
        (site.HOME, site.HOME.exists(), shutil.rmtree),
    ):
        if present:
            outcome.changes.append(f"remove {path}")
            if write:
                with os_errors_as_messages("remove", path):
                    delete(path)
    if write:
        with contextlib.suppress(OSError):
            site.HOME.parent.rmdir()
