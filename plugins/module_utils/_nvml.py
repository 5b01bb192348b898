"""The one file that touches pynvml. It loads the binding and the library, and turns their errors into ours."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import os
import re
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple

from ._errors import GpuFleetError, Invalid, Unsupported
from ._text import is_blank, number, shown

LIBRARY = "libnvidia-ml.so.1"
DEFAULT_TIMEOUT = 60.0
MAX_SECONDS = 3600

INVALID_ARGUMENT = 2
NOT_SUPPORTED = 3
NO_PERMISSION = 4
NOT_FOUND = 6
DRIVER_NOT_LOADED = 9
TIMEOUT = 10
LIBRARY_NOT_FOUND = 12
FUNCTION_NOT_FOUND = 13
GPU_IS_LOST = 15
VERSION_MISMATCH = 18
IN_USE = 19
DEPRECATED = 26
UNKNOWN = 999

_UNSUPPORTED = {
    NOT_SUPPORTED: "the board or its driver does not support it",
    FUNCTION_NOT_FOUND: "the driver is too old for it",
    DEPRECATED: "the driver has deprecated it",
}
_LIBRARY_FOLDERS = (".", "usr/lib64", "usr/lib/x86_64-linux-gnu", "usr/lib/aarch64-linux-gnu", "usr/lib")


class NvmlError(GpuFleetError):
    """A call failed. `code` is NVML's."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class DriverError(NvmlError):
    """NVML cannot start."""


def _import_binding() -> Any:
    try:
        return importlib.import_module("pynvml")
    except ImportError as error:
        raise GpuFleetError(
            "Neither the controller nor this node has the Python package nvidia-ml-py. "
            "Install it beside Ansible on the controller: pip install nvidia-ml-py."
        ) from error


def parse_timeout(raw: Any, name: str = "timeout") -> float:
    timeout = DEFAULT_TIMEOUT if is_blank(raw) else number(raw, "s")
    if not timeout or timeout > MAX_SECONDS:
        raise Invalid(f"{name} {shown(raw)} is not allowed. Allowed: seconds, above 0 and up to {MAX_SECONDS}.")
    return timeout


class Driver(NamedTuple):
    """How to reach NVML, and how many seconds one call may take."""

    library_path: str | None = None
    timeout: float = DEFAULT_TIMEOUT
    load_binding: Callable[[], Any] = _import_binding


class Nvml:
    """An initialised NVML. `watch` is told of each call as it starts, and given "" when it ends."""

    def __init__(self, binding: Any, watch: Callable[[str], None]) -> None:
        self.binding = binding
        self._watch = watch

    def call(self, name: str, *args: Any, about: str = "") -> Any:
        """Calls the binding's function of that name. Raises Unsupported or NvmlError."""
        function = getattr(self.binding, name, None)
        if function is None:
            raise Unsupported(f"this release of nvidia-ml-py has no {name}")
        self._watch(f"{name} on {about}" if about else name)
        try:
            answer = function(*args)
            return answer.decode() if isinstance(answer, bytes) else answer
        except UnicodeDecodeError as error:
            raise NvmlError(f"{name} gave garbled text", UNKNOWN) from error
        except getattr(self.binding, "NVMLLibraryMismatchError", ()):
            # A new binding lists processes with a call that drivers before 510 lack, and then raises no NVMLError.
            return self.call(f"{name}_v2", *args, about=about)
        except self.binding.NVMLError as error:
            if error.value in _UNSUPPORTED:
                raise Unsupported(_UNSUPPORTED[error.value]) from error
            remedy = "; this needs root, so use become: true, or sudo" if error.value == NO_PERMISSION else ""
            raise NvmlError(f"{name} failed: {error} (NVML error {error.value}){remedy}", error.value) from error
        finally:
            self._watch("")

    def maybe(self, name: str, *args: Any, about: str = "") -> Any:
        """The answer, or None whatever the reason that there is none."""
        try:
            return self.call(name, *args, about=about)
        except (Unsupported, NvmlError):
            return None

    @property
    def driver_version(self) -> str | None:
        return self.maybe("nvmlSystemGetDriverVersion")


@contextlib.contextmanager
def session(driver: Driver, watch: Callable[[str], None]) -> Iterator[Nvml]:
    """Starts and ends NVML in this process. Nothing here limits time: that is `_worker.with_nvml`."""
    nvml = Nvml(driver.load_binding(), watch)
    if driver.library_path:
        watch(f"loading {driver.library_path}")
        nvml.binding.nvmlLib = _load_library(Path(driver.library_path))
    try:
        nvml.call("nvmlInit")
    except NvmlError as error:
        raise DriverError(_why_no_start(error), error.code) from error
    try:
        yield nvml
    finally:
        nvml.maybe("nvmlShutdown")


def _load_library(path: Path) -> ctypes.CDLL:
    candidates = [path, *(path / folder / LIBRARY for folder in _LIBRARY_FOLDERS)]
    found = next((candidate for candidate in candidates if os.path.isfile(candidate)), None)
    if found is None:
        raise DriverError(
            f"library_path {path} holds no {LIBRARY}. Name the library, its folder, or a driver root such as "
            "/run/nvidia/driver, and see that the driver is installed there.",
            LIBRARY_NOT_FOUND,
        )
    try:
        return ctypes.CDLL(str(found.absolute()))
    except OSError as error:
        raise DriverError(f"library_path {path} cannot be loaded: {error}.", LIBRARY_NOT_FOUND) from error


def _why_no_start(error: NvmlError) -> str:
    if error.code == LIBRARY_NOT_FOUND:
        return (
            f"No NVIDIA driver is installed: {LIBRARY} was not found. Install the driver, or set library_path "
            "if it lives elsewhere (the GPU Operator's is under /run/nvidia/driver)."
        )
    if error.code == DRIVER_NOT_LOADED:
        return "The NVIDIA driver is not loaded. Load it with modprobe nvidia, and read dmesg if that fails."
    if error.code == VERSION_MISMATCH:
        return (
            f"Driver/library version mismatch: the loaded kernel module ({_module_version()}) is not the version of "
            f"{LIBRARY}, as after a driver upgrade. Reboot the node; if that does not cure it, reinstall the driver "
            "packages at one version."
        )
    if error.code == NO_PERMISSION:
        return "No permission to open the NVIDIA devices. This needs root: use become: true, or sudo."
    return f"The NVIDIA driver did not start: {error}. Read dmesg for the cause."


def _module_version() -> str:
    with contextlib.suppress(OSError):
        version = re.search(r"\s(\d{3}\.[\d.]+)\s", Path("/proc/driver/nvidia/version").read_text(errors="replace"))
        if version:
            return version[1]
    return "version unknown"
