"""One process's use of the library: it turns each call's machine words into a call on the model."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time

from gpusim import errors, genv_mock
from gpusim.abi import CALLS, GPU, Call, Handle, Pointer
from gpusim.errors import SimulatorError, Status
from gpusim.machine import Machine
from gpusim.model import Gpu, Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Sequence

_START_FAULTS = {
    "not_installed": errors.LIBRARY_NOT_FOUND,
    "unloaded": errors.DRIVER_NOT_LOADED,
    "mismatch": errors.VERSION_MISMATCH,
    "no_permission": errors.NO_PERMISSION,
}


def _refuse(name: str, call: Call, node: Node, gpu: Gpu | None) -> None:
    if call.deprecated and node.fault("deprecated", gpu):
        raise Status(errors.DEPRECATED)
    if gpu:
        gpu.answer(name[len("nvmlDevice") :])


class Session:
    """`memory` is for calls that keep something per process, such as event sets."""

    def __init__(self) -> None:
        self.machine = Machine()
        self.memory: dict[str, Any] = {}
        self._starts = 0
        self._loads = 0
        self._holds: dict[int, int] = {}
        self._device_files: list[int] = []

    def start(self, node: Node) -> None:
        for kind, code in _START_FAULTS.items():
            if node.fault(kind):
                raise Status(code)
        if self._loads != node.state["loads"]:
            self._let_go()
        self._loads = node.state["loads"]
        self._starts += 1

    def stop(self) -> None:
        self._starts -= 1
        if not self._starts:
            self._let_go()

    def _let_go(self) -> None:
        self.memory.clear()
        while self._holds:
            os.close(self._holds.popitem()[1])
        while self._device_files:
            os.close(self._device_files.pop())

    def attach(self, gpu: Gpu) -> None:
        """Becomes a client of the GPU. A lock does the counting, so a killed client leaves like any other."""
        if gpu.index in self._holds:
            return
        if self.machine.forgets(gpu):
            with contextlib.suppress(OSError), self.machine.settled():  # A sandboxed client cannot write the state.
                pass
        self._holds[gpu.index] = os.open(self.machine.path(f"clients.{gpu.index}"), os.O_RDONLY)
        fcntl.flock(self._holds[gpu.index], fcntl.LOCK_SH)
        with contextlib.suppress(FileNotFoundError):  # A machine that release 1.0.0 made has none.
            self._device_files.append(os.open(self.machine.device_file(gpu["minor"]), os.O_RDONLY))

    def others_hold(self, gpu: Gpu) -> bool:
        fcntl.flock(self._holds[gpu.index], fcntl.LOCK_UN)
        try:
            return self.machine.has_clients(gpu) or bool(gpu.node.fault("held", gpu))
        finally:
            fcntl.flock(self._holds[gpu.index], fcntl.LOCK_SH)

    def call(self, name: str, words: Sequence[int]) -> int:
        try:
            self._call(name, CALLS[name], words)
        except Status as status:
            return status.code
        except SimulatorError:
            return errors.DRIVER_NOT_LOADED
        return 0

    def _call(self, name: str, call: Call, words: Sequence[int]) -> None:
        starting = name.startswith("nvmlInit")
        if not self._starts:
            if not starting:
                raise Status(errors.UNINITIALIZED)
            self.machine = genv_mock.machine()
        if name == "nvmlShutdown":
            self.stop()
            return
        node = self.machine.read()
        if node.branch < call.since:
            raise Status(errors.FUNCTION_NOT_FOUND)
        if not starting and (node.state["loads"] != self._loads or node.fault("unloaded")):
            raise Status(errors.DRIVER_NOT_LOADED)
        arguments = self._arguments(call, node, words)
        targets = [one.gpu if isinstance(one, Handle) else one for one in arguments if isinstance(one, (Gpu, Handle))]
        gpu = targets[0] if targets else None
        if gpu and (node.fault("lost", gpu) or (node.fault("dropped", gpu) and not call.cached)):
            raise Status(errors.GPU_IS_LOST)
        index = gpu.index if gpu else None
        if call.writes:
            self.machine.log_write(name, index)
        if self._struck(name, call, node, index):
            return
        _refuse(name, call, node, gpu)
        if call.root:
            node.need_root()
        if call.writes:
            with self.machine.edit() as node:
                call.function(*self._arguments(call, node, words))
        else:
            call.function(*arguments)

    def _arguments(self, call: Call, node: Node, words: Sequence[int]) -> list[Any]:
        rest = iter(words)
        readers = {
            "Node": lambda: node,
            "Session": lambda: self,
            "int": lambda: next(rest) & 0xFFFF_FFFF,
            "Long": lambda: next(rest),
            "Pointer": lambda: Pointer(next(rest)),
            "Handle": lambda: Handle(node, next(rest)),
            "Gpu": lambda: Handle(node, next(rest)).expect(GPU).gpu,
        }
        return [readers[kind]() for kind in call.kinds]

    def _struck(self, name: str, call: Call, node: Node, index: int | None) -> bool:
        """Lets a fault strike the call. True if the call is to be ignored."""

        def aimed(fault: dict[str, Any]) -> bool:
            named = fault["call"] in name if fault["call"] else call.writes
            return fault["kind"] in ("fail", "ignore", "hang") and named and fault["gpu"] in (None, index)

        fault = next((one for one in node.state["faults"] if aimed(one) and one["times"] != 0), None)
        if fault and (fault["skip"] or fault["times"]):
            with self.machine.edit() as fresh:
                fault = next((one for one in fresh.state["faults"] if aimed(one) and one["times"] != 0), None)
                if fault and fault["skip"]:
                    fault["skip"] -= 1
                    return False
                if fault and fault["times"]:
                    fault["times"] -= 1
        if fault and fault["kind"] == "fail":
            raise Status(fault["code"] or errors.UNKNOWN)
        if fault and fault["kind"] == "hang":
            self._hang()
        return bool(fault and fault["kind"] == "ignore")

    def _hang(self) -> None:
        import signal

        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            while any(fault["kind"] == "hang" for fault in self.machine.read().state["faults"]):
                time.sleep(0.1)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
