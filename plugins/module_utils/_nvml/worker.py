"""Runs a job that uses NVML in a worker, under a time limit for each call."""

from __future__ import annotations

import time
from typing import Any, Callable, TypeVar

from .._base.errors import GpuFleetError, Hung
from . import stuck
from .child import Answer, Call, Worker, WorkerDied, wait_for_any
from .gpu import Identified
from .session import VERSION_MISMATCH, DriverError, HungGpu, Nvml, NvmlOptions

__all__ = ["Supervisor", "WorkerDied", "wait_for_driver", "with_nvml"]

T = TypeVar("T")


class Supervisor:
    """Runs jobs one after another, and keeps each away from the GPUs on which an earlier one hung.

    `notes` collects what the jobs send with `Nvml.tell`, which outlives a worker that has to be killed.
    """

    def __init__(self, nvml_options: NvmlOptions) -> None:
        self.nvml_options = nvml_options
        self.hung: dict[int, HungGpu] = {}
        self.notes: list[Any] = []
        self._identities: dict[int, dict[str, Any]] = {}

    def avoid_stuck(self) -> Supervisor:
        """Counts a GPU as hung while a worker of an earlier run is stuck on it. Raises Hung for the driver."""
        for gpu, hung in stuck.still_stuck().items():
            if gpu is None:
                raise Hung(f"NVML hangs: {hung.reason}. The node probably needs a reboot.", state_unknown=True)
            self.hung[gpu] = hung
        return self

    def run(self, job: Callable[[Nvml], T]) -> T:
        """The result of `job`, which must be plain data. Raises Hung if one NVML call outlasts the time limit."""
        worker = Worker(self.nvml_options, job, self.hung)
        answer = None
        try:
            while not worker.ended and worker.call().seconds < worker.timeout:
                wait_for_any([worker], worker.timeout)
                answer = self.receive(worker) or answer
        except BaseException:
            worker.close()
            raise
        failure = self.finish(worker)
        if answer is None:
            raise failure
        return answer.result()

    def run_isolated(self, job: Callable[[Nvml], T], may_repeat: Callable[[], bool] = lambda: True) -> T:
        """As `run`, but after a call on one GPU hangs, `job` starts anew with that GPU marked as hung."""
        searched = False
        while True:
            known = len(self.hung)
            try:
                return self.run(job)
            except Hung:
                if len(self.hung) == known or not may_repeat():
                    raise
            if not searched:
                # All at once, or each further GPU that hangs would cost the whole time limit again.
                from .per_gpu import each_gpu  # Only a hang pays for this import.

                each_gpu(self, lambda gpu: None)
                searched = True

    def receive(self, worker: Worker) -> Answer | None:
        answer = None
        for message in worker.messages():
            if isinstance(message, Answer):
                answer = message
            elif isinstance(message, Identified):
                self._identities[message.gpu] = message.identity
            else:
                self.notes.append(message)
        return answer

    def finish(self, worker: Worker) -> GpuFleetError:
        """Closes a worker that has ended or hangs. Returns the error for the case that it gave no answer."""
        call = worker.call()
        gone = worker.close()
        if not worker.ended:
            self._note_hang(worker, call, gone)
        return worker.failure(call)

    def _note_hang(self, worker: Worker, call: Call, gone: bool) -> None:
        identity = {} if call.gpu is None else self._identities.get(call.gpu, {})
        if call.gpu is not None:
            self.hung[call.gpu] = HungGpu(f"{call.name} hangs for more than {worker.timeout:g} s", identity)
        if not gone:
            stuck.remember(worker.pid, call.gpu, call.name, identity)


def with_nvml(nvml_options: NvmlOptions, job: Callable[[Nvml], T], isolate: bool = False) -> T:
    """The result of `job`, which must be plain data. Raises Hung if one NVML call outlasts the time limit.

    With `isolate` only a hang of the driver itself does. A GPU that hangs is `hung` to the job, which may therefore
    be started more than once.
    """
    supervisor = Supervisor(nvml_options)
    return supervisor.avoid_stuck().run_isolated(job) if isolate else supervisor.run(job)


def wait_for_driver(nvml_options: NvmlOptions, seconds: float) -> None:
    """Returns when NVML starts, or the time is over. Whoever calls NVML next reports what is wrong."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            with_nvml(nvml_options, lambda _: None, isolate=True)
        except GpuFleetError as error:
            if isinstance(error, DriverError) and error.code != VERSION_MISMATCH:
                time.sleep(1)
                continue
        return
