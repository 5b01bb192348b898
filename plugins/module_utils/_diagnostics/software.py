"""The test `software`, and what an error of CUDA says about the node.

A start of CUDA proves the library, the device files and nvidia_uvm, and makes the last two where they are missing.
So they are looked at only to explain a start that failed.
"""

from __future__ import annotations

import os

from .._base.errors import GpuFleetError, Hung
from .._base.sysfs import sys_dir
from .._health.check import Problem
from .._health.findings import FAIL, NONE, REBOOT, RESET, WARN
from .._nvml.session import LIBRARY_NOT_FOUND, NO_PERMISSION, DriverError
from . import cuda
from .results import Outcome, not_run

_NOUVEAU = "The nouveau driver is loaded, and can take a GPU before NVIDIA's does. Blacklist it."
# Our kernels are fixed and checked, so these come from the GPU.
_GPU_FAULTS = (
    cuda.CUDA_ERROR_ECC_UNCORRECTABLE,
    cuda.CUDA_ERROR_NVLINK_UNCORRECTABLE,
    cuda.CUDA_ERROR_CONTAINED,
    cuda.CUDA_ERROR_ILLEGAL_ADDRESS,
    cuda.CUDA_ERROR_HARDWARE_STACK_ERROR,
    cuda.CUDA_ERROR_ILLEGAL_INSTRUCTION,
    cuda.CUDA_ERROR_MISALIGNED_ADDRESS,
    cuda.CUDA_ERROR_INVALID_PC,
    cuda.CUDA_ERROR_LAUNCH_FAILED,
    cuda.CUDA_ERROR_UNKNOWN,
)
_HINTS = {
    cuda.CUDA_ERROR_OUT_OF_MEMORY: "Something else holds the memory.",
    cuda.CUDA_ERROR_STUB_LIBRARY: "The loader finds the CUDA toolkit's stub before the driver's library.",
    cuda.CUDA_ERROR_DEVICE_UNAVAILABLE: "Another process has taken the GPU.",
    cuda.CUDA_ERROR_JIT_COMPILER_NOT_FOUND: "Install the driver's libnvidia-ptxjitcompiler.",
    cuda.CUDA_ERROR_NO_DEVICE: "This process may not open the GPU.",
    cuda.CUDA_ERROR_SYSTEM_NOT_READY: "The NVSwitch fabric is not up. See that nvidia-fabricmanager runs.",
    cuda.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH: f"{cuda.LIBRARY} and the loaded kernel module differ in version.",
}


def _is_loaded(module: str) -> bool:
    return (sys_dir() / "module" / module).exists()


def software() -> Outcome:
    """For a process in which NVML and CUDA have started."""
    return Outcome(problems=(Problem(WARN, NONE, _NOUVEAU),) if _is_loaded("nouveau") else ())


def _missing_parts() -> list[str]:
    devices = [path for path in ("/dev/nvidiactl", "/dev/nvidia-uvm") if not os.access(path, os.R_OK | os.W_OK)]
    causes = [f"{path} is missing or cannot be opened." for path in devices]
    if not _is_loaded("nvidia_uvm"):
        causes.append("The module nvidia_uvm is not loaded: run nvidia-modprobe -u -c 0.")
    return causes


def _failed(remedy: str, *sentences: str) -> Outcome:
    return Outcome(problems=(Problem(FAIL, remedy, " ".join(sentences)),))


def after_error(error: GpuFleetError) -> Outcome:
    """The outcome of the test that an error ended. Only what would also stop a job is a failure."""
    if isinstance(error, Hung):
        return _failed(REBOOT, error.message)
    if isinstance(error, DriverError) and error.code not in (LIBRARY_NOT_FOUND, NO_PERMISSION):
        return _failed(REBOOT, error.message, *(problem.message for problem in software().problems))
    if not isinstance(error, cuda.CudaError):
        return not_run(error.message)
    message = f"{error.message} {_HINTS.get(error.code, '')}".rstrip()
    if error.code == cuda.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        return _failed(REBOOT, message)
    if error.code == cuda.CUDA_ERROR_UNKNOWN and error.call == "cuInit":
        return _failed(REBOOT, message, *_missing_parts())
    return _failed(RESET, message) if error.code in _GPU_FAULTS else not_run(message)
