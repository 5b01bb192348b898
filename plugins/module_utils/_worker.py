"""Runs NVML in a forked worker, because a call into a sick driver can hang past any signal."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import pickle
import select
import signal
import struct
import time
from typing import Any, Callable, NoReturn, TypeVar

from ._errors import GpuFleetError, Hung
from ._nvml import VERSION_MISMATCH, Driver, DriverError, Nvml, session

T = TypeVar("T")

_PR_SET_PDEATHSIG = 1
_CALL = struct.Struct("d120p")  # When the call in progress began, and its name.


def with_nvml(driver: Driver, job: Callable[[Nvml], T]) -> T:
    """The result of `job`, which must be plain data. Raises Hung if one NVML call outlasts the driver's time limit."""
    with mmap.mmap(-1, _CALL.size) as progress:
        reader, writer = os.pipe()
        parent = os.getpid()
        pid = os.fork()
        if pid == 0:
            os.close(reader)
            _work(driver, job, progress, writer, parent)
        os.close(writer)
        try:
            answer = _collect(reader, progress, driver.timeout)
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            _reap_if_possible(pid)
            raise
        finally:
            os.close(reader)
    _, status = os.waitpid(pid, 0)
    if status or not answer:
        how = f"signal {os.WTERMSIG(status)}" if os.WIFSIGNALED(status) else f"status {os.WEXITSTATUS(status)}"
        raise GpuFleetError(f"The NVML worker died with {how}. The state of the GPUs is unknown.", state_unknown=True)
    kind, value, attributes = pickle.loads(answer)
    if kind is None:
        return value
    error = kind.__new__(kind, value)
    error.__dict__.update(attributes)
    raise error


def wait_for_driver(driver: Driver, seconds: float) -> None:
    """Returns when NVML starts, or the time is over. Whoever calls NVML next reports what is wrong."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            with_nvml(driver, lambda _: None)
        except GpuFleetError as error:
            if isinstance(error, DriverError) and error.code != VERSION_MISMATCH:
                time.sleep(1)
                continue
        return


def _collect(reader: int, progress: mmap.mmap, limit: float) -> bytes:
    chunks: list[bytes] = []
    while True:
        began, call = _CALL.unpack_from(progress)
        left = limit - (time.monotonic() - began) if call and began else limit
        # The second look rules out a record that was read while the worker wrote it.
        if left <= 0 and _CALL.unpack_from(progress) == (began, call):
            raise Hung(
                f"NVML did not answer within {limit:g} s: {call.decode(errors='replace')} hangs. The state of the GPUs "
                "is unknown. Read dmesg for XIDs; the node probably needs a reboot.",
                state_unknown=True,
            )
        if select.select([reader], [], [], max(left, 0))[0]:
            chunks.append(os.read(reader, 1 << 16))
            if not chunks[-1]:
                return b"".join(chunks)


def _reap_if_possible(pid: int) -> None:
    # A process that is stuck in the kernel outlives SIGKILL, so never wait for it for good.
    for _ in range(50):
        if os.waitpid(pid, os.WNOHANG)[0]:
            return
        time.sleep(0.01)


def _work(driver: Driver, job: Callable[[Nvml], Any], progress: mmap.mmap, writer: int, parent: int) -> NoReturn:
    def watch(call: str) -> None:
        _CALL.pack_into(progress, 0, time.monotonic(), call.encode(errors="replace"))

    status = 1
    try:
        _detach(parent)
        answer: tuple[Any, Any, Any]
        try:
            with session(driver, watch) as nvml:
                answer = (None, job(nvml), None)
        except GpuFleetError as error:
            answer = (type(error), str(error), error.__dict__)
        except Exception as error:
            answer = (GpuFleetError, f"Internal error in gpufleet.nvidia: {error!r}.", {"result": {}})
        watch("")
        with os.fdopen(writer, "wb") as pipe:
            pickle.dump(answer, pipe)
        status = 0
    finally:
        os._exit(status)


def _detach(parent: int) -> None:
    # The writers' lock ends with the parent, so the worker must not outlive it.
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    if os.getppid() != parent:
        os._exit(1)
    # A hung worker that held the module's output open would hang SSH, and with it the play.
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
