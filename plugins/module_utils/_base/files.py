"""Files that are written whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from pathlib import Path
from typing import Iterator

from .errors import FileError

MAX_FILE_BYTES = 4 << 20

# The kernel works these out from the content, so the old file's would mark the new one as tampered with.
_CONTENT_ATTRIBUTES = ("security.ima", "security.evm")
_ACL = "system.posix_acl_access"


@contextlib.contextmanager
def os_errors_as_messages(action: str, path: Path) -> Iterator[None]:
    """Turns an OSError into "Cannot ACTION PATH" and its cause."""
    try:
        yield
    except OSError as error:
        remedy = " This needs root: use become: true, or sudo." if isinstance(error, PermissionError) else ""
        raise FileError(f"Cannot {action} {path}: {error.strerror or error}.{remedy}") from error


def make_directory(path: Path) -> None:
    """Creates a directory and its parents, readable by everyone whatever the umask."""
    if not path.is_dir():
        make_directory(path.parent)
        with os_errors_as_messages("create", path), contextlib.suppress(FileExistsError):
            path.mkdir()
            path.chmod(0o755)


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes | None:
    """A file's content, or None if there is no such file."""
    with os_errors_as_messages("read", path):
        try:
            with path.open("rb") as file:
                content = file.read(limit + 1)
        except FileNotFoundError:
            return None
    if len(content) > limit:
        raise FileError(f"{path} is larger than the limit of {limit} bytes.")
    return content


def write_atomically(path: Path, content: bytes, mode: int | None = None, like: Path | None = None) -> None:
    """Replaces a file in one step, through a symlink.

    Its owner and extended attributes stay, and so its ACL and SELinux label. So does its mode, unless one is given.
    `like` names another file to take all these from, as a backup does.
    """
    path = Path(os.path.realpath(path))
    make_directory(path.parent)
    model = like or path
    staged = path.with_name(f".{path.name}.{os.urandom(6).hex()}.tmp")
    with os_errors_as_messages("write", path):
        descriptor = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                usual_mode = _copy_metadata(model, descriptor) if model.exists() else 0o644
                os.fchmod(descriptor, usual_mode if mode is None else mode)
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


def _copy_metadata(model: Path, descriptor: int) -> int:
    """Gives an open file the model's owner and extended attributes, and returns the model's mode."""
    found = model.stat()
    if os.geteuid() == 0:
        os.fchown(descriptor, found.st_uid, found.st_gid)
    else:
        with contextlib.suppress(PermissionError):  # Only a member may give a file to a group.
            os.fchown(descriptor, -1, found.st_gid)
    wanted, inherited = _attributes(model), _attributes(descriptor)
    if _ACL in inherited and _ACL not in wanted:  # The folder's default ACL would let in whom the file kept out.
        os.removexattr(descriptor, _ACL)
    for name, value in wanted.items():
        if inherited.get(name) != value:
            os.setxattr(descriptor, name, value)
    return stat.S_IMODE(found.st_mode)


def _attributes(file: Path | int) -> dict[str, bytes]:
    try:
        return {name: os.getxattr(file, name) for name in os.listxattr(file) if name not in _CONTENT_ATTRIBUTES}
    except OSError as error:
        if error.errno == errno.ENOTSUP:  # This file system has none to lose.
            return {}
        raise


def remove(path: Path) -> None:
    with os_errors_as_messages("remove", path):
        path.unlink(missing_ok=True)
