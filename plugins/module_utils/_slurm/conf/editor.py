"""A Slurm configuration file with its includes, edited in memory and saved with a backup."""

from __future__ import annotations

import codecs
import contextlib
import os
import time
from pathlib import Path
from typing import Callable, Iterator, Mapping, Sequence

from ..._base.edits import Edits, File
from ..._base.errors import FileError, Invalid
from ..._base.files import os_errors_as_messages, read_bytes, write_atomically
from ..._base.locks import flock
from .line import Line, split

MAX_FILE_BYTES = 32 << 20
# A line or a key costs a few hundred bytes of memory however short it is. These hold for a file with all its includes.
MAX_LINES = 300_000
MAX_KEYS = 1_000_000
MAX_INCLUDE_DEPTH = 16
MAX_INCLUDES = 4096
LOCK_SECONDS = 120


def read_file(path: str) -> bytes | None:
    if os.path.exists(path) and not os.path.isfile(path) and path != os.devnull:
        raise Invalid(f"{path} is not a regular file. Give the path of a Slurm configuration file.")
    return read_bytes(Path(path), MAX_FILE_BYTES)


def _decoded(content: bytes, path: str) -> str:
    problem = None
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in content:
        problem = "is UTF-16 or not text"
    elif content.startswith(codecs.BOM_UTF8):
        problem = "starts with a byte order mark (BOM)"
    elif b"\r" in content and b"\n" not in content.rstrip():
        problem = "ends its lines with a bare CR" if b"\r" in content.rstrip() else None
    if problem:
        raise Invalid(f"{path} {problem}, which Slurm cannot read. Save it as UTF-8 without a BOM, with LF or CRLF.")
    return content.decode("utf-8", "surrogateescape")


class ConfFile:
    """One file. `original` is None if it does not exist."""

    def __init__(self, path: str, original: bytes | None) -> None:
        self.path = path
        self.original = original
        self.take(original)

    def take(self, content: bytes | None) -> None:
        """Replaces all the lines. None stands for no file."""
        text = _decoded(content or b"", self.path)
        self.newline = "\r\n" if text.partition("\n")[0].endswith("\r") and "\n" in text else "\n"
        self._absent = content is None
        self._unterminated = bool(text) and not text.endswith("\n")
        self.lines = list(split(text + self.newline if self._unterminated else text, self.path))

    @property
    def content(self) -> bytes | None:
        text = "".join(line.raw for line in self.lines)
        if self._unterminated:
            text = text[: -len(self.newline if text.endswith(self.newline) else "\n")]
        return None if self._absent and not text else text.encode("utf-8", "surrogateescape")

    @property
    def changed(self) -> bool:
        return self.content != self.original

    def new_line(self, text: str) -> Line:
        return Line(text + self.newline, self.path)

    def append(self, text: str) -> None:
        if self.lines and self.lines[-1].is_open:
            self.lines[-1] = Line(self.lines[-1].raw + self.newline, self.path, self.lines[-1].number)
        self.lines.append(self.new_line(text))


class Config:
    """slurm.conf, gres.conf or the like. `read` gives a path's content, or None if there is no such file."""

    def __init__(
        self, path: str | Path, read: Callable[[str], bytes | None] = read_file, missing_ok: bool = False
    ) -> None:
        self.path = os.path.abspath(path)
        self.directory = os.path.dirname(self.path)
        self._read = read
        self._lines = self._keys = 0
        content = self._counted(self.path)
        if content is None and not missing_ok:
            raise Invalid(f"{self.path} does not exist. Give the path that Slurm reads on this host.")
        self.main = ConfFile(self.path, content)
        self.files = {self.path: self.main}
        self.includes: dict[Line, str] = {}
        self.lines()

    def _counted(self, path: str) -> bytes | None:
        content = self._read(path)
        if content:
            self._lines += content.count(b"\n")
            self._keys += content.count(b"=") + content.count(b"\\")
            self._check_size(self._lines)
        return content

    def _check_size(self, lines: int) -> None:
        if lines > MAX_LINES or self._keys > MAX_KEYS:
            raise Invalid(
                f"{self.path} with its includes is over the limit of {MAX_LINES} lines, or of {MAX_KEYS} keys and "
                "backslashes. Write nodes as ranges, such as gpu[001-512]."
            )

    def lines(self) -> list[Line]:
        """Every logical line in the order that Slurm reads them, with each file after its Include line."""
        found: list[Line] = []
        visits = 0
        cluster = None

        def walk(file: ConfFile, above: tuple[str, ...]) -> None:
            nonlocal visits, cluster
            for line in file.lines:
                found.append(line)
                if line.key == "clustername":
                    cluster = line.get("ClusterName")
                elif line.include:
                    visits += 1
                    self._check_size(len(found))
                    if visits > MAX_INCLUDES or len(above) > MAX_INCLUDE_DEPTH:
                        raise Invalid(
                            f"{line.where}: the limit is {MAX_INCLUDES} includes, nested {MAX_INCLUDE_DEPTH} deep."
                        )
                    included = self._included(line, cluster)
                    if included.path in above:
                        raise Invalid(f"{line.where}: {included.path} includes itself. Remove this Include.")
                    walk(included, (*above, included.path))

        walk(self.main, (self.path,))
        return found

    def _included(self, line: Line, cluster: str | None) -> ConfFile:
        name = line.include or ""
        if "*" in name:
            raise Invalid(f"{line.where}: Slurm does not expand the pattern in Include {name}. Name each file.")
        if "%c" in name and cluster is None:
            raise Invalid(f"{line.where}: Include {name} uses %c, but no ClusterName= comes before it.")
        # Slurm looks beside the main file, not beside the file that has the Include.
        path = os.path.join(self.directory, name.replace("%c", (cluster or "").lower()))
        path = path if ".." in Path(path).parts else os.path.normpath(path)
        if path not in self.files:
            content = self._counted(path)
            if content is None:
                raise Invalid(f"{line.where}: the included file {path} does not exist. Create it or remove the line.")
            self.files[path] = ConfFile(path, content)
        self.includes[line] = path
        return self.files[path]

    def find(self, key: str) -> list[Line]:
        """The lines that begin with a key, in any letter case."""
        wanted = key.lower()
        return [line for line in self.lines() if line.key == wanted]

    def get(self, key: str) -> str | None:
        """A global key's value. Where it is given twice, the last counts."""
        found = self.find(key)
        return found[-1].get(key) if found else None

    def words(self, key: str) -> list[str]:
        """A global key's comma-separated values, in lower case."""
        return [word.strip() for word in (self.get(key) or "").lower().split(",") if word.strip()]

    def set(self, key: str, value: str) -> None:
        """Sets a global key on its last line, or on a new line at the end of the main file."""
        found = self.find(key)
        if not found:
            self.append(f"{key}=x")
            found = self.main.lines[-1:]
        self.replace({found[-1]: [found[-1].with_value(key, value)]})

    def append(self, text: str) -> None:
        """Adds a line to the main file. Removing it again restores the file."""
        self.main.append(text)

    def remove(self, line: Line) -> None:
        self.replace({line: []})

    def replace(self, edits: Mapping[Line, Sequence[Line]]) -> None:
        for path in {line.path for line in edits}:
            file = self.files[path]
            file.lines = [new for line in file.lines for new in edits.get(line, (line,))]

    @property
    def changed(self) -> list[ConfFile]:
        return [file for file in self.files.values() if file.changed]


def diff(files: Sequence[ConfFile]) -> list[dict[str, str]]:
    """Changed files, as Ansible's diff mode wants them."""
    return [
        {
            "before_header": file.path,
            "after_header": file.path,
            "before": (file.original or b"").decode("utf-8", "replace"),
            "after": (file.content or b"").decode("utf-8", "replace"),
        }
        for file in files
    ]


def save(files: Sequence[ConfFile], backup: bool = True) -> dict[str, str | None]:
    """Writes all the files or none, and returns each one's backup (None for a new file)."""
    backups = {file.path: _back_up(file) if backup else None for file in files}
    Edits({Path(file.path): None if file.content is None else File(file.content) for file in files}).apply()
    return backups


def _back_up(file: ConfFile) -> str | None:
    if file.original is None:
        return None
    target = Path(f"{os.path.realpath(file.path)}.{time.strftime('%Y-%m-%d@%H:%M:%S')}.{os.urandom(2).hex()}~")
    write_atomically(target, file.original, like=Path(file.path))
    return str(target)


@contextlib.contextmanager
def locked(path: str | Path, warnings: list[str]) -> Iterator[None]:
    """Keeps this host's editors of a file apart. The lock is on its directory, because saving replaces the file.

    Some network file systems cannot lock a directory. That adds to `warnings`.
    """
    directory = Path(os.path.realpath(path)).parent
    if not directory.is_dir():
        yield
        return
    with os_errors_as_messages("open", directory):
        descriptor = os.open(directory, os.O_RDONLY)
    try:
        try:
            flock(descriptor, directory, LOCK_SECONDS)
        except FileError as error:
            warnings.append(f"{error} So nothing keeps another run from editing {path} at the same time.")
        yield
    finally:
        os.close(descriptor)
