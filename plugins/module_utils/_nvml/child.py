"""One forked process that uses NVML, as its parent sees it. A call into a sick driver can hang past any signal."""

from __future__ import annotations

import ctypes
import mmap
import os
import pickle
import select
import signal
import struct
import time
from typing import Any, Callable, Iterator, Mapping, NamedTuple, NoReturn, Sequence

from .._base.errors import GpuFleetError, Hung
from .._base.polling import poll
from .session import HungGpu, Nvml, NvmlOptions, session

_PR_SET_PDEATHSIG = 1
_CALL = struct.Struct("di120p")  # When the last call began, its GPU or -1, and its name while it lasts.
_LENGTH = struct.Struct("Q")

_unreaped: list[int] = []


class WorkerDied(GpuFleetError):
    """The worker crashed, in the driver or by a fault of ours."""


class Call(NamedTuple):
    """The call that a worker is in. Between calls it has no name and no length, and the GPU of the last."""

    name: str
    gpu: int | None
    seconds: float


class Answer(NamedTuple):
    """A worker's last message: what its job returned, or raised."""

    value: Any
    error: tuple[type[GpuFleetError], dict[str, Any]] | None = None

    def result(self) -> Any:
        if self.error is None:
            return self.value
        kind, attributes = self.error
        error = kind.__new__(kind, attributes["message"])
        error.__dict__.update(attributes)
        raise error


class Worker:
    """Starts `job` at once. No call of the worker reaches the GPUs in `hung`."""

    def __init__(self, nvml_options: NvmlOptions, job: Callable[[Nvml], Any], hung: Mapping[int, HungGpu]) -> None:
        _unreaped[:] = [pid for pid in _unreaped if not _reap(pid)]
        self.timeout = nvml_options.timeout
        self.ended = False
        self._progress = mmap.mmap(-1, _CALL.size)
        _CALL.pack_into(self._progress, 0, 0, -1, b"")
        self._buffer = bytearray()
        self._status: int | None = None
        self._reader, writer = os.pipe()
        parent = os.getpid()
        self.pid = os.fork()
        if self.pid == 0:
            os.close(self._reader)
            _work(nvml_options, job, hung, self._progress, writer, parent)
        os.close(writer)

    def fileno(self) -> int:
        return self._reader

    def call(self) -> Call:
        while True:
            began, gpu, name = record = _CALL.unpack_from(self._progress)
            seconds = time.monotonic() - began if name and began else 0
            # The second look rules out a record that was read while the worker wrote it.
            if _CALL.unpack_from(self._progress) == record:
                return Call(name.decode(errors="replace"), None if gpu < 0 else gpu, seconds)

    def messages(self) -> Iterator[Any]:
        """What the job has sent so far with `Nvml.tell`, and in the end its Answer. It never waits."""
        while not self.ended and select.select([self], [], [], 0)[0]:
            chunk = os.read(self._reader, 1 << 16)
            self._buffer += chunk
            self.ended = not chunk
        while len(self._buffer) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(self._buffer)[0]
            if len(self._buffer) < end:
                return
            message = pickle.loads(self._buffer[_LENGTH.size : end])
            del self._buffer[:end]
            yield message

    def close(self) -> bool:
        """Ends the process. False if it is stuck in the kernel, and so outlives SIGKILL."""
        os.close(self._reader)
        if self.ended:
            self._status = os.waitpid(self.pid, 0)[1]
            return True
        os.kill(self.pid, signal.SIGKILL)
        if poll(lambda: _reap(self.pid), bool, 0.5, longest_pause=0.01):
            return True
        _unreaped.append(self.pid)
        return False

    def failure(self, call: Call) -> GpuFleetError:
        """Why a worker that is closed gave no answer."""
        if self._status is None:
            where = call.name if call.gpu is None else f"{call.name} on GPU {call.gpu}"
            return Hung(
                f"NVML did not answer within {self.timeout:g} s: {where} hangs. The state of the GPUs is unknown. "
                "Read dmesg for XIDs; the node probably needs a reboot.",
                state_unknown=True,
            )
        signalled = os.WIFSIGNALED(self._status)
        how = f"signal {os.WTERMSIG(self._status)}" if signalled else f"status {os.WEXITSTATUS(self._status)}"
        return WorkerDied(f"The NVML worker died with {how}. The state of the GPUs is unknown.", state_unknown=True)


def wait_for_any(workers: Sequence[Worker], patience: float) -> None:
    """Returns when a worker has news, or may have spent `patience` seconds in one call."""
    select.select(workers, [], [], max(patience - max(worker.call().seconds for worker in workers), 0))


def _reap(pid: int) -> bool:
    try:
        return bool(os.waitpid(pid, os.WNOHANG)[0])
    except ChildProcessError:  # A forked process inherits the list, and not the children.
        return True


def _work(
    nvml_options: NvmlOptions,
    job: Callable[[Nvml], Any],
    hung: Mapping[int, HungGpu],
    progress: mmap.mmap,
    writer: int,
    parent: int,
) -> NoReturn:
    def watch(call: str, gpu: int | None) -> None:
        _CALL.pack_into(progress, 0, time.monotonic(), -1 if gpu is None else gpu, call.encode(errors="replace"))

    def tell(message: Any) -> None:
        data = pickle.dumps(message)
        pipe.write(_LENGTH.pack(len(data)) + data)
        pipe.flush()

    def tell_error(error: GpuFleetError) -> None:
        tell(Answer(None, (type(error), error.__dict__)))

    def answer(nvml: Nvml) -> None:
        try:
            tell(Answer(job(nvml)))
        except GpuFleetError as error:
            tell_error(error)

    status = 1
    try:
        _detach(parent)
        pipe = os.fdopen(writer, "wb")
        try:
            with session(nvml_options, watch) as nvml:
                nvml.hung, nvml.tell = hung, tell
                answer(nvml)  # Within the session, so that a shutdown that hangs does not cost the answer.
        except GpuFleetError as error:
            tell_error(error)
        except Exception as error:
            # It may have come after the writes, so nothing can be promised of the GPUs.
            tell_error(WorkerDied(f"Internal error in gpufleet.nvidia: {error!r}.", state_unknown=True))
        status = 0
    finally:
        os._exit(status)


def _detach(parent: int) -> None:
    # The writers' lock ends with the parent, so the worker must not outlive it.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    if os.getppid() != parent:
        os._exit(1)
    # A hung worker that held the module's output open would hang SSH, and with it the play.
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
