"""Runs a job on each GPU, so that one that hangs holds the others up for a moment at most."""

from __future__ import annotations

import functools
import mmap
from typing import TYPE_CHECKING, Any, Callable, Generic, NamedTuple, TypeVar

from .._base.errors import GpuFleetError
from .child import Worker, wait_for_any
from .gpu import Gpu
from .session import Nvml

if TYPE_CHECKING:
    from .worker import Supervisor

T = TypeVar("T")

PATIENCE = 1.0  # A call may take longer and still succeed, but the other GPUs do not wait for it.


class Unanswered(NamedTuple):
    """A GPU that is lost or hangs, that we may not open, or whose worker failed. `reason` follows its name."""

    gpu: int
    uuid: str | None
    reason: str
    lost: bool
    hung: bool


class _Count(NamedTuple):
    gpus: int


class _Done(NamedTuple):
    gpu: int
    result: Any


def each_gpu(supervisor: Supervisor, job: Callable[[Gpu], T]) -> list[T | Unanswered]:
    """What `job` gives for each GPU, by index. Raises only where NVML does not start.

    One worker takes the GPUs in turn. Once a call of it stalls, each GPU that it has not reached gets its own.
    """
    return _Run(supervisor, job).results()


class _Run(Generic[T]):
    def __init__(self, supervisor: Supervisor, job: Callable[[Gpu], T]) -> None:
        self._supervisor = supervisor
        self._job = job
        binding = supervisor.nvml_options.load_binding()  # Once, for all the workers.
        self._nvml_options = supervisor.nvml_options._replace(load_binding=lambda: binding)
        self._spread = mmap.mmap(-1, 1)  # Tells the first worker that the remaining GPUs have their own.
        self._count: int | None = None
        self._done: dict[int, T | Unanswered] = {}
        self._workers: dict[Worker, int | None] = {}  # The GPU of each. The first has none until the others start.
        self._errors: dict[Worker, GpuFleetError] = {}

    def results(self) -> list[T | Unanswered]:
        self._start(self._in_turn, None)
        timeout = self._nvml_options.timeout
        try:
            while self._workers:
                wait_for_any(list(self._workers), timeout if self._spread[0] else self._patience())
                for worker in list(self._workers):
                    self._attend(worker)
        finally:
            for worker in self._workers:
                worker.close()
        return [self._done[index] for index in range(self._count or 0)]

    def _patience(self) -> float:
        return self._nvml_options.timeout if self._count is None else min(PATIENCE, self._nvml_options.timeout)

    def _start(self, work: Callable[[Nvml], None], gpu: int | None) -> None:
        self._workers[Worker(self._nvml_options, work, self._supervisor.hung)] = gpu

    def _in_turn(self, nvml: Nvml) -> None:
        count = nvml.call("nvmlDeviceGetCount")
        nvml.tell(_Count(count))
        for index in range(count):
            self._visit(nvml, index)
            if self._spread[0]:
                return

    def _visit(self, nvml: Nvml, index: int) -> None:
        gpu = Gpu(nvml, index)
        nvml.tell(
            _Done(index, Unanswered(index, gpu.uuid, gpu.error, gpu.lost, gpu.hung) if gpu.error else self._job(gpu))
        )

    def _attend(self, worker: Worker) -> None:
        stalled = worker.call().seconds
        self._receive(worker)
        if self._count is not None and not self._spread[0] and (worker.ended or stalled >= self._patience()):
            self._spread_out(worker)
        if worker.ended or stalled >= worker.timeout:
            gpu = self._workers.pop(worker)
            failure = self._supervisor.finish(worker)
            failure = self._errors.get(worker, failure)
            if self._count is None:
                raise failure
            if gpu is not None and gpu not in self._done:
                hung = self._supervisor.hung.get(gpu)
                reason = f"does not answer: {hung.reason}" if hung else f"could not be reached: {failure}".rstrip(".")
                self._done[gpu] = Unanswered(
                    gpu, hung.identity.get("uuid") if hung else None, reason, bool(hung), bool(hung)
                )

    def _receive(self, worker: Worker) -> None:
        notes = self._supervisor.notes
        earlier = len(notes)
        answer = self._supervisor.receive(worker)
        for note in notes[earlier:]:
            if isinstance(note, _Count):
                self._count = note.gpus
            elif isinstance(note, _Done):
                self._done.setdefault(note.gpu, note.result)
        notes[earlier:] = [note for note in notes[earlier:] if not isinstance(note, (_Count, _Done))]
        try:
            if answer:
                answer.result()
        except GpuFleetError as error:
            self._errors[worker] = error

    def _spread_out(self, first: Worker) -> None:
        left = [index for index in range(self._count or 0) if index not in self._done]
        self._spread[0] = 1
        if left:
            self._workers[first] = left[0]  # It goes in order, so it is at this one, or ended there.
        for index in left[1:]:
            self._start(functools.partial(self._visit, index=index), index)
