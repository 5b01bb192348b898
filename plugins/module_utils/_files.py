"""Files that are written whole or not at all, and the versioned JSON documents kept in them."""

from __future__ import annotations

import contextlib
import json
import os
import stat
from pathlib import Path
from typing import Any, Iterator

from ._errors import GpuFleetError

MAX_DOCUMENT_BYTES = 4 << 20


@contextlib.contextmanager
def explained(action: str, path: Path) -> Iterator[None]:
    """Turns an OSError into a message: `with explained("write", path)`."""
    try:
        yield
    except OSError as error:
        remedy = " This needs root: use become: true, or sudo." if isinstance(error, PermissionError) else ""
        raise GpuFleetError(f"Cannot {action} {path}: {error.strerror or error}.{remedy}") from error


def make_directory(path: Path) -> None:
    """Creates a directory and its parents, readable by everyone whatever the umask."""
    if not path.is_dir():
        make_directory(path.parent)
        with explained("create", path), contextlib.suppress(FileExistsError):
            path.mkdir()
            path.chmod(0o755)


def read_bytes(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> bytes | None:
    """A file's content, or None if there is no such file."""
    with explained("read", path):
        try:
            with path.open("rb") as file:
                content = file.read(limit + 1)
        except FileNotFoundError:
            return None
    if len(content) > limit:
        raise GpuFleetError(f"{path} is larger than the limit of {limit} bytes.")
    return content


def write_atomically(path: Path, content: bytes, mode: int | None = None) -> None:
    """Replaces a file in one step, through a symlink. Its owner stays, and its mode unless one is given."""
    path = Path(os.path.realpath(path))
    make_directory(path.parent)
    staged = path.with_name(f".{path.name}.{os.urandom(6).hex()}.tmp")
    with explained("write", path):
        old = path.stat() if path.exists() else None
        descriptor = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                if old and os.geteuid() == 0:
                    os.fchown(descriptor, old.st_uid, old.st_gid)
                os.fchmod(descriptor, mode if mode is not None else stat.S_IMODE(old.st_mode) if old else 0o644)
                os.fsync(descriptor)
            os.replace(staged, path)
        except BaseException:
            staged.unlink(missing_ok=True)
            raise
        directory = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)


def remove(path: Path) -> None:
    with explained("remove", path):
        path.unlink(missing_ok=True)


def read_document(path: Path, version: int = 1) -> dict[str, Any] | None:
    """A stored JSON document without its version key, or None if there is no such file."""
    content = read_bytes(path)
    if content is None:
        return None
    try:
        document = json.loads(content)  # From bytes, json itself deals with a BOM and UTF-16.
    except (ValueError, RecursionError) as error:
        raise GpuFleetError(f"{path} is damaged: it is not JSON ({error}). Repair or remove it.") from error
    if not isinstance(document, dict) or "version" not in document:
        raise GpuFleetError(f"{path} is damaged: it is not a mapping with a version. Repair or remove it.")
    found = document.pop("version")
    if found != version:
        raise GpuFleetError(
            f"{path} has format version {found!r}, and this release reads version {version}. Upgrade gpufleet.nvidia."
        )
    return document


def write_document(path: Path, document: dict[str, Any], version: int = 1) -> None:
    write_atomically(path, (json.dumps({"version": version, **document}, indent=2) + "\n").encode())
