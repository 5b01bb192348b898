"""Builds the SPANK plugin. It only runs our hook script, but is tied to the Slurm release that it was built for."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from .._base.errors import GpuFleetError
from .._base.files import read_bytes
from .._base.process import ProgramError, run_program
from . import scripts


def folder() -> str:
    return f"{scripts.HOOK_FOLDER}/spank"


def stamp() -> str | None:
    """What the installed plugin was built from and for."""
    content = read_bytes(Path(folder(), "nvgpufreq.conf"))
    return content.decode(errors="replace").partition("\n")[0] if content else None


def files(source: str | None, version: tuple[int, int], prefix: str | None) -> dict[str, str | bytes | None]:
    """The plugin and its plugstack line, or None for each where there is no source."""
    plugin, conf = f"{folder()}/nvgpufreq.so", f"{folder()}/nvgpufreq.conf"
    if source is None:
        return {conf: None, plugin: None}
    digest = hashlib.sha256(source.encode()).hexdigest()[:12]
    wanted = f"# gpufleet.nvidia v1: built for Slurm {version[0]}.{version[1]:02} from source {digest}"
    built = read_bytes(Path(plugin)) if stamp() == wanted else None
    # After an upgrade of Slurm, a required plugin of the old release would keep slurmd from starting.
    line = f"optional {plugin} {scripts.hook_path()}"
    return {plugin: built or _build(source, version, prefix), conf: f"{wanted}\n{line}\n"}


def _build(source: str, version: tuple[int, int], prefix: str | None) -> bytes:
    compiler = shutil.which("cc") or shutil.which("gcc")
    remedy = (
        "It needs a C compiler and the headers of this node's Slurm (libslurm-dev, slurm-smd-dev or slurm-devel). "
        "Install them, or set slurm_nvgpufreq_method: prolog."
    )
    if not compiler:
        raise GpuFleetError(f"Cannot build the SPANK plugin: there is no cc or gcc. {remedy}")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "nvgpufreq.c").write_text(source)
        includes = [f"-I{os.path.join(prefix, 'include')}"] if prefix else []
        release = f"-DRUNNING_RELEASE={version[0] << 8 | version[1]}"
        try:
            run_program(
                [compiler, "-O2", "-shared", "-fPIC", *includes, release, "-o", "nvgpufreq.so", "nvgpufreq.c"],
                cwd=scratch,
            )
        except ProgramError as error:
            raise GpuFleetError(f"Cannot build the SPANK plugin. {remedy} {error}") from error
        return Path(scratch, "nvgpufreq.so").read_bytes()
