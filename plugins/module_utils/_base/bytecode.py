"""Spares a node the compiling of our code, which is most of what a call costs. Importing this file turns it on.

A module and the gpufleet command both run from a zip archive. Python keeps no bytecode for one, and compiles each of
its files twice. Here each is compiled once, and a node that has the command keeps the result until it reboots.
"""

from __future__ import annotations

import contextlib
import importlib.util
import marshal
import os
import sys
import zipimport
from pathlib import Path
from types import CodeType, ModuleType

from .paths import COMMAND, run_dir

_WRITABLE_BY_OTHERS = 0o022


def compiled(source: bytes, filename: str) -> CodeType:
    """As `compile`. What is kept is named by a hash of the source and of Python's version, so it is never stale."""
    digest = importlib.util.source_hash(f"{filename}\0{sys.flags.optimize}\0".encode() + source)
    kept = run_dir() / "bytecode" / digest.hex()
    with contextlib.suppress(OSError, EOFError, ValueError, TypeError):
        if _only_root_writes(kept.parent) and isinstance(found := marshal.loads(kept.read_bytes()), CodeType):
            return found
    code = compile(source, filename, "exec", dont_inherit=True)
    if os.geteuid() == 0 and COMMAND.exists():
        with contextlib.suppress(OSError):
            _keep(code, kept)
    return code


def _only_root_writes(folder: Path) -> bool:
    return all(
        not one.st_uid and not one.st_mode & _WRITABLE_BY_OTHERS for one in (folder.lstat(), folder.parent.stat())
    )


def _keep(code: CodeType, path: Path) -> None:
    """Without the helpers of files.py, which would have to be compiled first."""
    path.parent.mkdir(0o755, exist_ok=True)
    if not _only_root_writes(path.parent):
        return
    unfinished = path.with_suffix(f".{os.getpid()}")
    try:
        unfinished.touch(0o644)
        unfinished.write_bytes(marshal.dumps(code))
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


class _Importer(zipimport.zipimporter):
    def _file(self, name: str) -> str:
        return self.prefix + name.rpartition(".")[2] + ("/__init__.py" if self.is_package(name) else ".py")

    def get_filename(self, fullname: str) -> str:
        """The base class compiles the file just to tell this."""
        return os.path.join(self.archive, self._file(fullname))

    def create_module(self, spec: object) -> None:
        """Python 3.9 and older would not call exec_module without this."""

    def exec_module(self, module: ModuleType) -> None:
        file = self._file(module.__name__)
        exec(compiled(self.get_data(file), file), vars(module))


def _take_over(archive: str) -> None:
    def importer(path: str) -> _Importer:
        if not f"{path}/".startswith(f"{archive}/"):
            raise ImportError(path)
        return _Importer(path)

    sys.path_hooks.insert(0, importer)
    for path in [path for path in sys.path_importer_cache if path.startswith(archive)]:
        del sys.path_importer_cache[path]


if __spec__ and isinstance(__spec__.loader, zipimport.zipimporter):
    _take_over(__spec__.loader.archive)
