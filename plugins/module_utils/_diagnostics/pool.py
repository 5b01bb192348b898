"""Runs tasks side by side, each in a fresh process: CUDA's errors stick to a process, and a call can hang for good."""

from __future__ import annotations

import contextlib
import enum
import functools
import mmap
import os
import signal
import time
from typing import Any, Callable, ContextManager, Iterator, NamedTuple, Sequence

from .._base.errors import GpuFleetError, Hung
from .._base.polling import poll
from .._nvml import stuck
from .._nvml.child import Answer, Worker, wait_for_any
from .._nvml.gpu import Identified
from .._nvml.session import Nvml, NvmlOptions
from .results import Outcome, not_run
from .software import after_error

# Giving a GPU back to the driver can take seconds. A process that is stuck in it outlives SIGKILL.
_EXIT_SECONDS = 30.0

# Only one task at a time is inside such a block. The wait does not count against its time limit.
Turn = Callable[[], ContextManager[None]]


class Task(NamedTuple):
    """`work` reports with `Nvml.tell`, and gives an outcome only to stop early. A GPU has one task at a time."""

    gpu: int | None
    work: Callable[[Nvml, Turn], Outcome | None]


class Stopped(NamedTuple):
    """The last report of a task that did not reach its end, with the outcome of the test that it was in."""

    outcome: Outcome


class _Signal(enum.Enum):
    WANTS_TURN = enum.auto()
    TURN_OVER = enum.auto()


class Pool:
    """A context manager. When it ends, for whatever reason, its processes are gone."""

    def __init__(self, nvml_options: NvmlOptions, tasks: Sequence[Task]) -> None:
        binding = nvml_options.load_binding()  # Once, for all the workers.
        self._nvml_options = nvml_options._replace(load_binding=lambda: binding)
        self._tasks = tasks
        self._running: dict[int, Worker] = {}  # By the number of the task.
        self._killed: dict[int, Worker] = {}
        self._queue: list[int] = []  # The first has the turn.
        self._has_turn = mmap.mmap(-1, len(tasks) + 1)

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *_: object) -> None:
        for number in list(self._running):
            self._kill(number)
        self._await_exit(list(self._killed))

    def reports(self) -> Iterator[tuple[int, Any]]:
        """Each as it comes, with the number of its task."""
        waiting = dict(enumerate(self._tasks))
        while waiting or self._running:
            for number, task in list(waiting.items()):
                if all(self._tasks[other].gpu != task.gpu for other in self._running):
                    self._await_exit([other for other in self._killed if self._tasks[other].gpu == task.gpu])
                    self._running[number] = Worker(self._nvml_options, functools.partial(self._work, number), {})
                    del waiting[number]
            wait_for_any(list(self._running.values()), self._nvml_options.timeout)
            for number, worker in list(self._running.items()):
                yield from ((number, report) for report in self._attend(number, worker))
            if self._queue:
                self._has_turn[self._queue[0]] = 1

    def _work(self, number: int, nvml: Nvml) -> Outcome | None:
        @contextlib.contextmanager
        def turn() -> Iterator[None]:
            nvml.tell(_Signal.WANTS_TURN)
            while not self._has_turn[number]:
                time.sleep(0.01)
            yield
            nvml.tell(_Signal.TURN_OVER)

        return self._tasks[number].work(nvml, turn)

    def _attend(self, number: int, worker: Worker) -> Iterator[Any]:
        call = worker.call()
        for message in worker.messages():
            if isinstance(message, Answer):
                self._kill(number)
                yield from _last_report(message)
                return
            if message is _Signal.WANTS_TURN:
                self._queue.append(number)
            elif message is _Signal.TURN_OVER:
                self._queue.remove(number)
            elif not isinstance(message, Identified):
                yield message
        if worker.ended:
            self._kill(number)
            yield Stopped(not_run("The test's process died."))
        elif call.seconds >= worker.timeout:
            self._kill(number)
            yield Stopped(after_error(Hung(f"{call.name} hangs for more than {worker.timeout:g} s. Read dmesg.")))

    def _kill(self, number: int) -> None:
        self._killed[number] = self._running.pop(number)
        os.kill(self._killed[number].pid, signal.SIGKILL)
        self._queue = [other for other in self._queue if other != number]

    def _await_exit(self, numbers: list[int]) -> None:
        workers = {number: self._killed.pop(number) for number in numbers}
        poll(lambda: all(map(_has_exited, workers.values())), bool, _EXIT_SECONDS, longest_pause=0.01)
        for number, worker in workers.items():
            worker.ended = _has_exited(worker)  # Its pipe closes before the driver has let it go.
            gpu = self._tasks[number].gpu
            if not worker.close() and gpu is not None:
                stuck.remember(worker.pid, gpu, worker.call().name or "its exit", {})


def _has_exited(worker: Worker) -> bool:
    return os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def _last_report(answer: Answer) -> Iterator[Stopped]:
    try:
        outcome = answer.result()
    except GpuFleetError as error:
        outcome = after_error(error)
    if outcome:
        yield Stopped(outcome)
