"""The part of CUDA's driver API that the diagnostics use. The tests hold it against NVIDIA's cuda.h."""

from __future__ import annotations

import contextlib
import ctypes
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_ubyte, c_uint, c_ulonglong, c_void_p
from pathlib import Path
from typing import Any, Callable

from .._base.errors import GpuFleetError

LIBRARY = "libcuda.so.1"
_COMPILER = "libnvidia-ptxjitcompiler.so.1"

CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16
CU_DEVICE_ATTRIBUTE_INTEGRATED = 18
CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39
CU_EVENT_BLOCKING_SYNC = 1
CU_MEMHOSTALLOC_PORTABLE = 1

CUDA_ERROR_OUT_OF_MEMORY = 2
CUDA_ERROR_STUB_LIBRARY = 34
CUDA_ERROR_DEVICE_UNAVAILABLE = 46
CUDA_ERROR_NO_DEVICE = 100
CUDA_ERROR_ECC_UNCORRECTABLE = 214
CUDA_ERROR_NVLINK_UNCORRECTABLE = 220
CUDA_ERROR_JIT_COMPILER_NOT_FOUND = 221
CUDA_ERROR_CONTAINED = 226
CUDA_ERROR_ILLEGAL_ADDRESS = 700
CUDA_ERROR_HARDWARE_STACK_ERROR = 714
CUDA_ERROR_ILLEGAL_INSTRUCTION = 715
CUDA_ERROR_MISALIGNED_ADDRESS = 716
CUDA_ERROR_INVALID_PC = 718
CUDA_ERROR_LAUNCH_FAILED = 719
CUDA_ERROR_SYSTEM_NOT_READY = 802
CUDA_ERROR_SYSTEM_DRIVER_MISMATCH = 803
CUDA_ERROR_UNKNOWN = 999

Uuid = c_ubyte * 16
_HANDLE, _ADDRESS = c_void_p, c_ulonglong
# Every function returns a status. One whose first argument is a pointer to a value gives that value through `get`.
ARGUMENTS: dict[str, tuple[Any, ...]] = {
    "cuGetErrorName": (c_uint, POINTER(c_char_p)),
    "cuInit": (c_uint,),
    "cuDeviceGetCount": (POINTER(c_int),),
    "cuDeviceGet": (POINTER(c_int), c_int),
    "cuDeviceGetUuid_v2": (POINTER(Uuid), c_int),
    "cuDeviceGetAttribute": (POINTER(c_int), c_uint, c_int),
    "cuDeviceCanAccessPeer": (POINTER(c_int), c_int, c_int),
    "cuDevicePrimaryCtxRetain": (POINTER(_HANDLE), c_int),
    "cuCtxSetCurrent": (_HANDLE,),
    "cuCtxEnablePeerAccess": (_HANDLE, c_uint),
    "cuMemGetInfo_v2": (POINTER(c_size_t), POINTER(c_size_t)),
    "cuMemAlloc_v2": (POINTER(_ADDRESS), c_size_t),
    "cuMemFree_v2": (_ADDRESS,),
    "cuMemHostAlloc": (POINTER(c_void_p), c_size_t, c_uint),
    "cuMemFreeHost": (c_void_p,),
    "cuMemsetD8_v2": (_ADDRESS, c_ubyte, c_size_t),
    "cuMemcpyHtoDAsync_v2": (_ADDRESS, c_void_p, c_size_t, _HANDLE),
    "cuMemcpyDtoHAsync_v2": (c_void_p, _ADDRESS, c_size_t, _HANDLE),
    "cuMemcpyDtoDAsync_v2": (_ADDRESS, _ADDRESS, c_size_t, _HANDLE),
    "cuMemcpyPeerAsync": (_ADDRESS, _HANDLE, _ADDRESS, _HANDLE, c_size_t, _HANDLE),
    "cuModuleLoadData": (POINTER(_HANDLE), c_void_p),
    "cuModuleGetFunction": (POINTER(_HANDLE), _HANDLE, c_char_p),
    "cuLaunchKernel": (_HANDLE, *[c_uint] * 7, _HANDLE, POINTER(c_void_p), POINTER(c_void_p)),
    "cuEventCreate": (POINTER(_HANDLE), c_uint),
    "cuEventRecord": (_HANDLE, _HANDLE),
    "cuEventSynchronize": (_HANDLE,),
    "cuEventElapsedTime": (POINTER(c_float), _HANDLE, _HANDLE),
}


class CannotRun(GpuFleetError):
    """A test has no verdict, for a reason that says nothing against the GPU."""


class CudaError(GpuFleetError):
    """A call failed. `code` is CUDA's."""

    def __init__(self, message: str, call: str, code: int) -> None:
        super().__init__(message)
        self.call = call
        self.code = code


class Cuda:
    """libcuda, from a folder or else by the system's loader. `watch` is told of each call, and given "" at its end."""

    def __init__(self, folder: Path | None, watch: Callable[[str], None]) -> None:
        self._watch = watch
        watch(f"loading {LIBRARY}")
        try:
            library = ctypes.CDLL(str(folder / LIBRARY) if folder else LIBRARY)
            self._functions = {name: getattr(library, name) for name in ARGUMENTS}
        except OSError as error:
            raise CannotRun(f"{LIBRARY} cannot be loaded: {error}. Install the driver's compute package.") from error
        except AttributeError as error:
            raise CannotRun(f"{LIBRARY} is older than driver 470: {error}.") from error
        for name, function in self._functions.items():
            function.argtypes = ARGUMENTS[name]
        if folder:
            # libcuda asks the loader for it by name, which then finds it loaded. Or libcuda reports its lack.
            with contextlib.suppress(OSError):
                ctypes.CDLL(str(folder / _COMPILER))

    def call(self, name: str, *args: Any) -> None:
        self._watch(name)
        code = self._functions[name](*args)
        self._watch("")
        if code:
            known = c_char_p()
            self._functions["cuGetErrorName"](code, known)
            raise CudaError(f"{name} failed: {(known.value or b'error').decode()} ({code}).", name, code)

    def get(self, name: str, *args: Any) -> Any:
        answer = ARGUMENTS[name][0]._type_()
        self.call(name, answer, *args)
        return answer.value
