"""One process's use of libcuda.so.1, and the way in from the compiled library."""

from __future__ import annotations

import ctypes
import os
import sys

from gpusim.abi import Call
from gpusim.cuda import status
from gpusim.cuda.device import Device
from gpusim.errors import SimulatorError, Status
from gpusim.machine import Machine
from gpusim.model import Gpu
from gpusim.session import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Sequence

    from gpusim.abi import Function

CALLS: dict[str, Call] = {}
_WORDS = 11
_STICKY = range(700, 720)


def api(function: Function) -> Function:
    """Exports a function. gpusim.abi says how its arguments are read."""
    CALLS[function.__name__] = Call(function, writes=False, root=False, since=0, cached=False, deprecated=False)
    return function


class CudaSession(Session):
    def __init__(self) -> None:
        super().__init__()
        self.started_by: int | None = None
        self.devices: list[Device] = []
        self.current: Device | None = None
        self.objects: list[tuple[str, Device, Any]] = []
        self.pinned: dict[int, Any] = {}
        self._error = 0

    def call(self, name: str, words: Sequence[int]) -> int:
        try:
            if name != "cuGetErrorName" and self._is_ignored(name):
                return 0
            CALLS[name].function(*self._arguments(CALLS[name], self.machine.read(), words))
        except Status as error:
            if error.code in _STICKY and error.code != status.PEER_ACCESS_ALREADY_ENABLED:
                self._error = error.code
            return error.code
        except SimulatorError:
            return status.NO_DEVICE
        return 0

    def _is_ignored(self, name: str) -> bool:
        """Raises the error that the call meets before it does anything."""
        if name == "cuInit" and self.started_by is None:
            self.machine = Machine()
        elif self.started_by != os.getpid():  # CUDA does not survive a fork.
            raise Status(status.NOT_INITIALIZED)
        if self._error:
            raise Status(self._error)
        node = self.machine.read()
        gpu = self.current and node.gpus[self.current.index]
        if gpu and (node.fault("lost", gpu) or node.fault("dropped", gpu)):
            raise Status(status.LAUNCH_FAILED)
        return self._struck(name, CALLS[name], node, gpu.index if gpu else None)

    def gpu(self, device: Device) -> Gpu:
        return self.machine.read().gpus[device.index]

    def device(self, ordinal: int) -> Device:
        if ordinal >= len(self.devices):
            raise Status(status.INVALID_DEVICE)
        return self.devices[ordinal]

    def context(self, handle: int | None = None) -> Device:
        """The device of a context, by default of the current one."""
        found = [self.current] if handle is None else [one for one in self.devices if id(one) == handle]
        if not (found and found[0] and found[0].has_context):
            raise Status(status.INVALID_CONTEXT)
        return found[0]

    def keep(self, kind: str, value: Any) -> int:
        """A handle for a module, a function or an event. It is wider than 32 bits, as a real one is."""
        self.objects.append((kind, self.context(), value))
        return len(self.objects) << 32

    def kept(self, kind: str, handle: int) -> Any:
        place = (handle >> 32) - 1
        if not 0 <= place < len(self.objects) or self.objects[place][:2] != (kind, self.context()):
            raise Status(status.INVALID_HANDLE)
        return self.objects[place][2]


_session = CudaSession()


def _dispatch(_module: bytes, name: bytes, words: Any) -> int:
    try:
        __import__("gpusim.cuda.calls")
        return _session.call(name.decode(), words[:_WORDS])
    except BaseException as error:  # Escaping a callback, it would leave the status to chance.
        sys.excepthook(type(error), error, error.__traceback__)
        return status.INVALID_VALUE


_callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p, ctypes.POINTER(ctypes.c_size_t))(_dispatch)


def connect(address: int) -> None:
    """Called by the compiled library, with the address of its function pointer."""
    ctypes.c_void_p.from_address(address).value = ctypes.cast(_callback, ctypes.c_void_p).value
