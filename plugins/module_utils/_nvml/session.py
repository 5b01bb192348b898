"""Loads pynvml and the library, and turns their errors into ours."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Optional

from .._base.errors import GpuFleetError, Invalid, Unsupported
from .._base.values import is_blank, number, quoted
from .binding import import_binding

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
RESET_REQUIRED = 16
VERSION_MISMATCH = 18
IN_USE = 19
UNKNOWN_STRUCTURE = 25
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


class GpuLost(NvmlError):
    """The GPU has fallen off the bus."""


class Denied(NvmlError):
    """The call needs root, or a cgroup hides the GPU."""


class DriverError(NvmlError):
    """NVML cannot start."""


NVML_ERRORS = (NvmlError, Unsupported)  # All that one call raises.


def nvml_error(message: str, code: int) -> NvmlError:
    return {GPU_IS_LOST: GpuLost, NO_PERMISSION: Denied}.get(code, NvmlError)(message, code)


def parse_timeout(raw: Any, name: str = "timeout") -> float:
    timeout = DEFAULT_TIMEOUT if is_blank(raw) else number(raw, "s")
    if not timeout or timeout > MAX_SECONDS:
        raise Invalid(f"{name} {quoted(raw)} is not allowed. Allowed: seconds, above 0 and up to {MAX_SECONDS}.")
    return timeout


class NvmlOptions(NamedTuple):
    """How to reach NVML, and how many seconds one call may take."""

    library_path: str | None = None
    timeout: float = DEFAULT_TIMEOUT
    load_binding: Callable[[], Any] = import_binding


class HungGpu(NamedTuple):
    reason: str
    identity: dict[str, Any]  # As much as it told before it hung.


Watch = Callable[[str, Optional[int]], None]


class Nvml:
    """An initialised NVML. `watch` is told of each call and its GPU as it starts, and given no name when it ends."""

    def __init__(self, binding: Any, watch: Watch) -> None:
        self._binding = binding
        self.watch = watch
        self.hung: Mapping[int, HungGpu] = {}
        self.tell: Callable[[Any], None] = lambda message: None  # In a worker it sends plain data to the parent.

    def constant(self, name: str) -> Any:
        """None where this release of the binding lacks it."""
        return getattr(self._binding, name, None)

    def structure(self, name: str) -> Any:
        """One of the binding's types or functions. Raises Unsupported."""
        found = self.constant(name)
        if found is None:
            raise Unsupported(f"this release of nvidia-ml-py has no {name}")
        return found

    def call(self, name: str, *args: Any, gpu: int | None = None) -> Any:
        """Calls the binding's function of that name. Raises Unsupported or NvmlError."""
        function = self.structure(name)
        if gpu is not None and gpu in self.hung:
            raise GpuLost(self.hung[gpu].reason, GPU_IS_LOST)
        self.watch(name, gpu)
        try:
            answer = function(*args)
            return answer.decode() if isinstance(answer, bytes) else answer
        except UnicodeDecodeError as error:
            raise NvmlError(f"{name} gave garbled text", UNKNOWN) from error
        except getattr(self._binding, "NVMLLibraryMismatchError", ()):
            # A new binding lists processes with a call that drivers before 510 lack, and then raises no NVMLError.
            return self.call(f"{name}_v2", *args, gpu=gpu)
        except self._binding.NVMLError as error:
            if error.value in _UNSUPPORTED:
                raise Unsupported(_UNSUPPORTED[error.value]) from error
            remedy = "; this needs root, so use become: true, or sudo" if error.value == NO_PERMISSION else ""
            raise nvml_error(f"{name} failed: {error} (NVML error {error.value}){remedy}", error.value) from error
        finally:
            self.watch("", gpu)

    def call_or_none(self, name: str, *args: Any, gpu: int | None = None) -> Any:
        """The answer, or None whatever the reason that there is none."""
        try:
            return self.call(name, *args, gpu=gpu)
        except NVML_ERRORS:
            return None

    @property
    def driver_version(self) -> str | None:
        return self.call_or_none("nvmlSystemGetDriverVersion")


@contextlib.contextmanager
def session(nvml_options: NvmlOptions, watch: Watch) -> Iterator[Nvml]:
    """Starts and ends NVML in this process. Nothing here limits time: that is `worker.with_nvml`."""
    binding = nvml_options.load_binding()
    nvml = Nvml(binding, watch)
    if nvml_options.library_path:
        watch(f"loading {nvml_options.library_path}", None)
        binding.nvmlLib = _load_library(Path(nvml_options.library_path))
    try:
        nvml.call("nvmlInit")
    except NvmlError as error:
        raise DriverError(_why_no_start(error), error.code) from error
    try:
        yield nvml
    finally:
        nvml.call_or_none("nvmlShutdown")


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
