"""genv's virtual environments. Each is built beside the one in use, and takes over only once it has run."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path

from .._base.errors import GpuFleetError
from .._base.files import make_directory, os_errors_as_messages, write_atomically
from .._base.process import ProgramError, run_program

NOBODY = 65534
INIT_SCRIPT = "init.bash"
# genv imports pkg_resources without asking for it. setuptools warns of it from 80.9, and drops it in 82.
COMPANIONS = ("setuptools<80.9", "prometheus-client")


def current(home: Path) -> Path:
    return home / "current"


def program(home: Path) -> Path:
    return current(home) / "bin" / "genv"


def shim_folders(home: Path) -> list[Path]:
    """For the front of an environment's PATH: genv's shims, and our relay behind them."""
    return [*current(home).resolve().glob("lib/*/site-packages/genv/shims"), home / "relay"]


def _become_nobody() -> None:
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)


def _genv(release: Path, *arguments: str) -> str:
    """Runs as an ordinary user, for whom a Python under /root or a strict umask would break it."""
    return run_program([release / "bin" / "genv", *arguments], preexec_fn=_become_nobody, cwd="/").strip()


def works(home: Path, version: str, python: str) -> bool:
    """Whether the release in use is that version on that Python, and runs. An upgrade of the system can break it."""
    release = current(home)
    try:
        same_python = os.path.realpath(release / "bin" / "python") == os.path.realpath(python)
        return same_python and (release / INIT_SCRIPT).is_file() and _genv(release, "version") == version
    except ProgramError:
        return False


def has_ensurepip(python: str) -> bool:
    """Debian keeps it in a package of its own."""
    probe = "import importlib.util; print(bool(importlib.util.find_spec('ensurepip')))"
    return run_program([python, "-I", "-c", probe]).strip() == "True"


def install(home: Path, version: str, python: str, wheels: Path | None, index_url: str | None) -> None:
    make_directory(home / "releases")
    with os_errors_as_messages("write to", home / "releases"):
        release = Path(tempfile.mkdtemp(prefix=f"{version}-", dir=home / "releases"))
    umask = os.umask(0o022)
    try:
        release.chmod(0o755)
        _build(release, version, python, wheels, index_url)
        with os_errors_as_messages("replace", current(home)):
            link = release / "link"
            link.symlink_to(release.relative_to(home))
            link.replace(current(home))
    except ProgramError as error:
        shutil.rmtree(release, ignore_errors=True)
        kept = " The installed genv was left as it is." if current(home).exists() else ""
        raise GpuFleetError(f"Cannot install genv {version}.{kept} {error}") from error
    finally:
        os.umask(umask)


def _build(release: Path, version: str, python: str, wheels: Path | None, index_url: str | None) -> None:
    # A wheel of pip runs as it is, which spares a node without a network the python3-venv package.
    pip_wheels = sorted(wheels.glob("pip-*.whl")) if wheels else []
    run_program([python, "-I", "-m", "venv", *(["--without-pip"] if pip_wheels else []), release], seconds=300)
    pip = [pip_wheels[-1] / "pip"] if pip_wheels else ["-m", "pip"]
    source = ["--no-index", "--find-links", wheels] if wheels else []
    options = ["--quiet", "--no-input", "--no-cache-dir", "--disable-pip-version-check"]
    run_program(
        [release / "bin" / "python", "-I", *pip, "install", *options, *source, f"genv=={version}", *COMPANIONS],
        seconds=900,
        env={"PIP_INDEX_URL": index_url} if index_url else {},  # Not an argument, since it may hold a password.
    )
    try:
        found = _genv(release, "version")
        # Kept in a file, so that no shell has to start Python.
        write_atomically(release / INIT_SCRIPT, _genv(release, "shell", "--init").encode() + b"\n")
    except ProgramError as error:
        raise GpuFleetError(f"It does not run for an ordinary user on {python}. {error}") from error
    if found != version:
        raise GpuFleetError(f"It calls itself {found}: set genv_version to exactly that.")


def prune(home: Path) -> None:
    """Removes all releases but the one in use. An activated shell has its release's shims on its PATH."""
    for release in (home / "releases").iterdir():
        if release.resolve() != current(home).resolve():
            shutil.rmtree(release, ignore_errors=True)
