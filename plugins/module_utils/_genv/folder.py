"""genv's state folder. Ordinary users write to it, so root follows no link in it and never waits on it for long."""

from __future__ import annotations

import contextlib
import os
import stat
from pathlib import Path
from typing import Callable, Iterator

from .._base.errors import Busy, GpuFleetError
from .._base.files import MAX_FILE_BYTES, os_errors_as_messages
from .._base.locks import flock
from .processes import lock_holder

DEFAULT = Path("/var/tmp/genv")
LOCK = "genv.lock"
ENVS = "envs.json"
DEVICES = "devices.json"
BACKUP = "gpufleet-backup.json"
LOCK_SECONDS = 30.0
SILENT_SECONDS = 3.0


class Folder:
    def __init__(self, path: Path, descriptor: int) -> None:
        self.path = path
        self.descriptor = descriptor

    @contextlib.contextmanager
    def file(self, name: str) -> Iterator[int | None]:
        """A descriptor to read the file with, or None if there is no such file."""
        with os_errors_as_messages("read", self.path / name):
            try:
                self._check(name, os.stat(name, dir_fd=self.descriptor, follow_symlinks=False))
                descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self.descriptor)
            except FileNotFoundError:
                descriptor = None
        try:
            if descriptor is not None:
                self._check(name, os.fstat(descriptor))
            yield descriptor
        finally:
            if descriptor is not None:
                os.close(descriptor)

    def _check(self, name: str, status: os.stat_result) -> None:
        if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
            raise GpuFleetError(f"{self.path / name} is a link or not a plain file. genv makes neither: remove it.")

    def read(self, name: str) -> bytes | None:
        with self.file(name) as descriptor:
            if descriptor is None:
                return None
            with open(descriptor, "rb", closefd=False) as file:
                content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise GpuFleetError(f"{self.path / name} is larger than the limit of {MAX_FILE_BYTES} bytes.")
        return content

    def status(self, name: str) -> os.stat_result | None:
        with self.file(name) as descriptor:
            return None if descriptor is None else os.fstat(descriptor)

    def share(self, descriptor: int) -> None:
        """Opens a file to those who may use the folder, and gives it to the folder's owner.

        That owner keeps it usable even if a hardening script makes the folder sticky (fs.protected_regular).
        """
        folder = os.fstat(self.descriptor)
        if os.geteuid() in (0, folder.st_uid):
            os.fchown(descriptor, folder.st_uid, folder.st_gid)
        os.fchmod(descriptor, folder.st_mode & 0o666)

    def write(self, name: str, content: bytes) -> None:
        """The caller holds the lock. A user's replacement would be that user's file, so users write in place."""
        if os.geteuid() in (0, os.fstat(self.descriptor).st_uid) or self.status(name) is None:
            self._replace(name, content)
        else:
            self._overwrite(name, content)

    def _overwrite(self, name: str, content: bytes) -> None:
        with os_errors_as_messages("write", self.path / name):
            descriptor = os.open(name, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self.descriptor)
            with open(descriptor, "wb") as file:
                status = os.fstat(descriptor)
                self._check(name, status)
                file.write(content.ljust(status.st_size))  # With spaces, so that it is JSON before it is cut too.
                file.truncate(len(content))

    def _replace(self, name: str, content: bytes) -> None:
        staged = f".{name}.{os.urandom(6).hex()}.tmp"
        with os_errors_as_messages("write", self.path / name):
            descriptor = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self.descriptor)
            try:
                with open(descriptor, "wb") as file:
                    file.write(content)
                    file.flush()
                    self.share(descriptor)
                    os.fsync(descriptor)
                os.replace(staged, name, src_dir_fd=self.descriptor, dst_dir_fd=self.descriptor)
            except BaseException:
                os.unlink(staged, dir_fd=self.descriptor)
                raise

    @contextlib.contextmanager
    def locked(self, write: bool = False, say: Callable[[str], None] = lambda _: None) -> Iterator[None]:
        """Holds genv's own lock. A reader creates nothing: with no lock file, genv has never run here."""
        if write:
            with os_errors_as_messages("create", self.path / LOCK), contextlib.suppress(FileExistsError):
                created = os.open(LOCK, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self.descriptor)
                with open(created, "wb"):
                    self.share(created)
        with self.file(LOCK) as descriptor:
            if descriptor is not None:
                self._lock(descriptor, not write, say)
            yield

    def _lock(self, descriptor: int, shared: bool, say: Callable[[str], None]) -> None:
        path, inode = self.path / LOCK, os.fstat(descriptor).st_ino
        with contextlib.suppress(Busy):
            flock(descriptor, path, min(SILENT_SECONDS, LOCK_SECONDS), shared)
            return
        say(f"Waiting for genv's lock, which is held by {lock_holder(inode)}.")
        try:
            flock(descriptor, path, LOCK_SECONDS - SILENT_SECONDS, shared)
        except Busy:
            raise Busy(f"{path} has been locked for {LOCK_SECONDS:g} seconds, by {lock_holder(inode)}.") from None


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Folder | None]:
    """The folder, or None if there is none."""
    with os_errors_as_messages("open", path):
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except FileNotFoundError:
            descriptor = None
        except NotADirectoryError as error:
            raise GpuFleetError(
                f"{path} is a link or a file. genv's state needs a real folder: remove it, or set genv_tmpdir."
            ) from error
    try:
        yield None if descriptor is None else Folder(path, descriptor)
    finally:
        if descriptor is not None:
            os.close(descriptor)
