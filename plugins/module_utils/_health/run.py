"""Whether a node is fit for a job. It changes no GPU and runs no load."""

from __future__ import annotations

import contextlib
import copy
import functools
import math
import time
from typing import Any, Callable, Iterable, Iterator

from .._base.errors import Busy, FileError, GpuFleetError, Hung, Unsupported
from .._nvml.gpu import Gpu
from .._nvml.session import (
    INVALID_ARGUMENT,
    LIBRARY_NOT_FOUND,
    NO_PERMISSION,
    RESET_REQUIRED,
    UNKNOWN_STRUCTURE,
    Denied,
    GpuLost,
    Nvml,
    NvmlError,
    NvmlOptions,
)
from .._nvml.worker import WorkerDied, with_nvml
from . import ledger, processes
from .check import CannotTell, Check, Problem
from .checks.recovery import NEEDS_RESET
from .findings import DENIED, ERROR, FAIL, NONE, NOT_APPLICABLE, OFF, REBOOT, STARTING, WARN, Health, Process, jobs
from .identity import Identity
from .node import Node, cause_of
from .options import FAIL_CHECKS, with_stored
from .registry import CHECKS
from .verdict import Verdict


def examine(
    nvml_options: NvmlOptions, options: dict[str, Any] | None = None, *, remember: bool = True, after_mark: bool = False
) -> Health:
    """The options are laid over the node's stored ones.

    A sick driver is a finding. Bad options raise, because they say nothing about the GPUs. With `remember`, faults go
    into the ledger and counters are kept for the next time. `after_mark` leaves out the XIDs before `mark_xids`.
    """
    parsed = with_stored(options)

    def job(nvml: Nvml) -> Health:
        return _Examination(Node(nvml, parsed, after_mark), remember, nvml_options.timeout).run()

    try:
        return with_nvml(nvml_options, job, isolate=True)
    except (NvmlError, Hung, WorkerDied) as error:
        return _Examination(Node(None, parsed, after_mark), remember).run(error)


def examine_session(nvml: Nvml, options: dict[str, Any] | None = None, *, remember: bool = True) -> Health:
    """The same in the caller's NVML session, and so under the caller's time limit."""
    try:
        node = Node(nvml, with_stored(options))
    except NvmlError as error:
        return driver_failure(error, options, remember=remember)
    return _Examination(node, remember).run()


def driver_failure(error: GpuFleetError, options: dict[str, Any] | None = None, *, remember: bool = True) -> Health:
    """The result for a caller whose own session did not start, hung or died."""
    return _Examination(Node(None, with_stored(options)), remember).run(error)


class _Examination:
    def __init__(self, node: Node, remember: bool, seconds: float = math.inf) -> None:
        self._node = node
        self._remember = remember
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._verdict = Verdict()
        self._stored = copy.deepcopy(node.ledger.document())
        self._faults: list[tuple[str | None, str, Problem]] = []
        self._witnesses = processes.Witnesses(node.observations.notes)

    def run(self, driver_error: GpuFleetError | None = None) -> Health:
        node = self._node
        self._enter_boards(node.ledger)
        if driver_error:
            self._report_driver(driver_error)
        for gpu in node.selected:
            self._witnesses.look(gpu)
        for check in CHECKS.values():
            if check.name == "records" and self._remember:
                self._save()
            if check.name in node.options.skip_checks:
                self._verdict.leave_out(check.name, None, "it is turned off", OFF)
                self._witnesses.keep(check.name, None)
            else:
                self._run_check(check)
        return self._verdict.result()

    def _report_driver(self, error: GpuFleetError) -> None:
        code = error.code if isinstance(error, NvmlError) else None
        if code == NO_PERMISSION:
            self._verdict.find("driver", None, Problem(WARN, NONE, str(error)))
            self._verdict.leave_out("driver", None, str(error), ERROR)
        elif code and self._node.options.expected_gpus == 0:
            self._verdict.leave_out("driver", None, f"no GPU is expected. {error}")
        else:
            self._verdict.find("driver", None, Problem(FAIL, NONE if code == LIBRARY_NOT_FOUND else REBOOT, str(error)))

    def _run_check(self, check: Check) -> None:
        node = self._node
        if not node.nvml and (check.on_gpu or check.needs_driver):
            self._verdict.leave_out(check.name, None, "it needs the driver")
        for gpu in node.selected if check.on_gpu else ():
            self._run_parts(check, gpu, [functools.partial(part, node, gpu) for part in check.on_gpu])
        if node.nvml or not check.needs_driver:
            self._run_parts(check, None, [functools.partial(part, node) for part in check.on_node])

    def _run_parts(self, check: Check, gpu: Gpu | None, parts: list[functools.partial[Any]]) -> None:
        attempts = [(part.func.__name__.replace("_", " "), self._attempt(check, gpu, part)) for part in parts]
        gaps = [(name, gap) for name, gap in attempts if gap]
        for position, (name, gap) in enumerate(gaps):
            if len(gaps) < len(parts):
                self._leave_out(check, gpu, gap, f"{name}: ")
            elif position == 0 or gap.cause == ERROR:
                self._leave_out(check, gpu, gap)

    def _attempt(
        self, check: Check, gpu: Gpu | None, part: Callable[[], Iterable[Problem | CannotTell]]
    ) -> CannotTell | None:
        """Runs one part of a check, and returns what kept it from its end."""
        if gpu and gpu.error:
            return CannotTell("the GPU cannot be opened", DENIED) if gpu.denied else CannotTell("the GPU is lost")
        if (gpu or check.needs_driver) and time.monotonic() > self._deadline:
            slow = f"The driver answers so slowly that the checks did not end within {self._seconds:g} s."
            self._verdict.find("driver", None, Problem(WARN, NONE, slow))
            self._verdict.leave_out("driver", None, slow, ERROR)
            return CannotTell("the time limit was reached")
        try:
            for found in part():
                if isinstance(found, CannotTell):
                    self._leave_out(check, found.about or gpu, found)
                else:
                    self._find(check, found.about or gpu, found)
        except Exception as error:  # A fault of ours in one check must neither hide the others nor fail the node.
            return self._gap(error, gpu)
        return None

    def _gap(self, error: Exception, gpu: Gpu | None) -> CannotTell:
        code = error.code if isinstance(error, NvmlError) else None
        if isinstance(error, CannotTell):
            return error
        if isinstance(error, Denied):
            return CannotTell(str(error), DENIED)
        if isinstance(error, FileError):
            return CannotTell(str(error), cause_of(error))
        if gpu and isinstance(error, GpuLost):
            gpu.mark_lost(error)
        elif gpu and code == RESET_REQUIRED and "recovery" not in self._node.options.skip_checks:
            self._find(CHECKS["recovery"], gpu, NEEDS_RESET)
        elif not isinstance(error, Unsupported) and code not in (INVALID_ARGUMENT, UNKNOWN_STRUCTURE):
            return CannotTell(str(error) if isinstance(error, GpuFleetError) else f"internal error: {error!r}", ERROR)
        return CannotTell(str(error), NOT_APPLICABLE)

    def _leave_out(self, check: Check, gpu: Gpu | None, gap: CannotTell, part: str = "") -> None:
        self._verdict.leave_out(check.name, gpu, part + gap.message, gap.cause)
        self._witnesses.keep(check.name, gpu)
        if gap.cause == ERROR:
            text = f"the check could not be made: {gap.message.rstrip('.')}."
            self._verdict.find(check.name, gpu, Problem(WARN, NONE, text if gpu else "T" + text[1:], advisory=True))

    def _find(self, check: Check, about: Gpu | Identity | None, problem: Problem) -> None:
        if about:
            problem = problem._replace(processes=self._affected(check, about, problem))
        if problem.starting:
            self._verdict.leave_out(check.name, about, problem.message, STARTING)
        elif problem.severity == FAIL and check.in_ledger:
            self._faults.append((about.uuid if about else None, check.name, problem))
            self._enter_faults(self._node.ledger)
        elif check.name in self._node.options[FAIL_CHECKS]:
            problem = problem._replace(severity=FAIL)
        advisory = check.advisory or problem.advisory or problem.starting
        self._verdict.find(check.name, about, problem._replace(advisory=advisory))

    def _affected(self, check: Check, about: Gpu | Identity, problem: Problem) -> list[Process]:
        if problem.severity == FAIL or problem.code is not None:
            return self._witnesses.of_fault(about, check.name, problem.code, problem.processes)
        return self._witnesses.now(about)

    def _enter_boards(self, book: ledger.Ledger) -> None:
        node = self._node
        # While a GPU is nameless, it may be one of the boards that seem unlisted.
        complete = node.nvml and all(gpu.uuid for gpu in node.gpus)
        book.enter([*node.gpus, *(board for board in node.unlisted if complete or board.uuid not in book.boards)])

    def _enter_faults(self, book: ledger.Ledger) -> None:
        for uuid, check, problem in self._faults:
            book.add(uuid, ledger.FAULT, check, problem.message, problem.code, jobs(problem.processes))

    def _save(self) -> None:
        node = self._node
        with self._noting_failure():
            node.observations.save()
        if node.ledger.document() == self._stored:
            return
        # Another process may have written the ledger since it was read, so the changes are made again under its lock.
        with self._noting_failure(), ledger.update() as book:
            self._enter_boards(book)
            self._enter_faults(book)
            for uuid, board in node.ledger.boards.items():
                if board["widest_link"] and uuid in book.boards:
                    book.note_link(uuid, board["widest_link"])

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except FileError as error:
            if cause_of(error) != DENIED:  # Anyone may examine the node, and only root's examinations are remembered.
                self._node.unreadable.append(error)
        except Busy as error:
            self._node.unreadable.append(FileError(str(error)))
