"""The built-in engine: one process for each GPU or MIG instance, and then one for the copies between GPUs."""

from __future__ import annotations

import contextlib
import functools
import os
from pathlib import Path
from typing import Sequence

from .._health.findings import FAIL
from .._nvml.gpu import Gpu
from .._nvml.session import Nvml, NvmlOptions
from . import device, floors, peers
from .boards import Board, Part
from .cuda import CannotRun, Cuda
from .loads import LOADS, Bench, context
from .pool import Pool, Stopped, Task, Turn
from .request import Request
from .results import Outcome, Progress, Row, Subject, not_run
from .sensors import Sensors
from .software import software

_MASK_WORDS = 64
# A MIG instance has its share of these, and so of a site's floor.
_DIVIDED = ("memory_bandwidth", "compute", "stress")
NO_PEER = not_run("No other GPU under test can reach its memory.")


def run_builtin(
    request: Request, nvml_options: NvmlOptions, boards: list[Board], widths: dict[str | None, int], progress: Progress
) -> list[Row]:
    """Tests the boards, which are free. `widths` has the widest PCIe link known for each model."""
    parts = [part for board in boards for part in board.parts]
    rows, stopped = _run_alone(request, nvml_options, parts, progress)
    widths = dict(widths)
    for row in rows:
        widths[row.subject.name] = max(widths.get(row.subject.name, 0), row.outcome.pcie_width or 0)
    shares = {part.subject: part.share for part in parts}
    rows = [row._replace(outcome=_judged(row, request, shares[row.subject], widths[row.subject.name])) for row in rows]
    if "peer" not in request.tests:
        return rows
    # Its wrong data would be blamed on the links.
    unsound = stopped | {row.subject for row in rows if row.outcome.status == FAIL}
    whole = [part.subject for part in parts if not part.subject.instance]
    outcomes = _run_peers(request, nvml_options, [subject for subject in whole if subject not in unsound], progress)
    skipped = not_run("Another test failed or stopped on it.")
    found = [Row("peer", one, skipped if one in unsound else outcomes.get(one, NO_PEER)) for one in whole]
    found += [Row("peer", part.subject, NO_PEER) for part in parts if part.subject.instance]
    # At a level, having no peer is no gap in the verdict.
    return rows + [row for row in found if request.level is None or (row.outcome != NO_PEER and len(whole) > 1)]


def _judged(row: Row, request: Request, share: float, widest: int) -> Outcome:
    site_floor = request.floors.get(row.test)
    if row.test == "pcie":
        return floors.judged_pcie(row.outcome, site_floor, request.min_pcie_width, widest)
    if site_floor and row.test in _DIVIDED:
        site_floor *= share
    return floors.judged(row.test, row.outcome, site_floor)


def _run_alone(
    request: Request, nvml_options: NvmlOptions, parts: list[Part], progress: Progress
) -> tuple[list[Row], set[Subject]]:
    """The rows of the tests that need only one GPU, and the subjects whose process stopped early."""
    tests = [test for test in request.tests if test != "peer"]
    tasks = [
        Task(part.subject.index, functools.partial(_test_part, part, tests, request, nvml_options)) for part in parts
    ]
    rows, stopped = [], set()
    left = [list(tests) for _ in parts]
    with Pool(nvml_options, tasks if tests else []) as pool:
        for number, report in pool.reports():
            subject, todo = parts[number].subject, left[number]
            where = f"GPU {subject.index} {subject.instance or ''}".rstrip()
            if isinstance(report, str):
                progress(f"{where}: {report}")
            elif isinstance(report, Outcome):
                rows.append(Row(todo.pop(0), subject, report))
                progress(f"{where}: {rows[-1].test} done ({len(tests) - len(todo)} of {len(tests)})")
            elif todo:
                stopped.add(subject)
                rest = not_run(f"The test {todo[0]} failed.") if report.outcome.problems else report.outcome
                rows += [Row(todo[0], subject, report.outcome), *(Row(test, subject, rest) for test in todo[1:])]
                progress(f"{where}: stopped in {todo[0]}")
    return rows, stopped


def _open(nvml: Nvml, subject: Subject) -> Gpu:
    gpu = Gpu(nvml, subject.index or 0)
    if gpu.error or gpu.uuid != subject.uuid:
        raise CannotRun(f"GPU {gpu.index} {gpu.error or 'is another board than a moment ago'}.")
    # It may have waited for its turn.
    if gpu.call("GetComputeRunningProcesses"):
        raise CannotRun(f"A job started on GPU {gpu.index}.")
    return gpu


def _load_cuda(nvml: Nvml, nvml_options: NvmlOptions) -> Cuda:
    folder = Path(nvml.constant("nvmlLib")._name).parent if nvml_options.library_path else None
    return Cuda(folder, lambda call: nvml.watch(call, None))


def _move_near(gpu: Gpu) -> None:
    """Host memory on the far socket would make a sound link look slow."""
    mask = gpu.call_or_none("GetCpuAffinity", _MASK_WORDS) or ()
    near = {cpu for cpu in os.sched_getaffinity(0) if cpu // 64 < len(mask) and mask[cpu // 64] >> cpu % 64 & 1}
    if near:
        os.sched_setaffinity(0, near)


def _test_part(
    part: Part, tests: list[str], request: Request, nvml_options: NvmlOptions, nvml: Nvml, turn: Turn
) -> Outcome | None:
    """Reports an Outcome for each test in order, and text in between."""
    gpu = _open(nvml, part.subject)
    _move_near(gpu)
    cuda = _load_cuda(nvml, nvml_options)
    (handle,) = device.start(cuda, [str(part.subject.instance or gpu.uuid)])
    if "software" in tests:
        nvml.tell(software())
    if tests == ["software"]:
        return None
    opened = device.Device(cuda, handle)
    # Asked for or not: after wrong data here, a pass of another test would prove nothing.
    first = context(opened)
    if first.problems:
        return first
    if "context" in tests:
        nvml.tell(first)
    for test in (test for test in tests if test in LOADS):
        # GPUs behind one switch share its link, and all share the host's memory.
        with turn() if test == "pcie" else contextlib.nullcontext():
            sensors = Sensors(gpu)
            sensors.sample()
            outcome = LOADS[test](Bench(opened, gpu, sensors, part.share, request.duration, nvml.tell))
        nvml.tell(outcome.with_problems(*sensors.problems()))
    return None


def _test_peers(subjects: Sequence[Subject], nvml_options: NvmlOptions, nvml: Nvml, _turn: Turn) -> None:
    gpus = []
    for subject in subjects:
        nvml.tell(peers.Began((subject.index or 0,)))
        gpus.append(_open(nvml, subject))
    nvml.tell(peers.Began(()))
    cuda = _load_cuda(nvml, nvml_options)
    handles = device.start(cuda, [str(gpu.uuid) for gpu in gpus])
    peers.copy_between_all(cuda, dict(zip(gpus, handles)), nvml.tell)


def _run_peers(
    request: Request, nvml_options: NvmlOptions, subjects: list[Subject], progress: Progress
) -> dict[Subject, Outcome]:
    """A copy needs both GPUs in one process. If that stops, a fresh one goes on without the GPUs that it was using."""
    by_index = {subject.index: subject for subject in subjects}
    copies: peers.Copies = {}
    stopped: dict[Subject, Outcome] = {}
    while len(subjects) > 1:
        progress(f"peer: copying between {len(subjects)} GPUs")
        using, outcome = subjects, None
        with Pool(nvml_options, [Task(None, functools.partial(_test_peers, subjects, nvml_options))]) as pool:
            for _, report in pool.reports():
                if isinstance(report, peers.Began):
                    using = [by_index[index] for index in report.indices] or subjects
                elif isinstance(report, Stopped):
                    outcome = report.outcome
                else:
                    copies[report.pair] = floors.judged("peer", report.outcome, request.floors.get("peer"))
        if outcome is None:
            break
        stopped.update(dict.fromkeys(using, outcome))
        subjects = [subject for subject in subjects if subject not in using]
    else:
        stopped.update(dict.fromkeys(subjects if stopped else (), not_run("The test stopped on its only peers.")))
    return {**{by_index[index]: outcome for index, outcome in peers.by_gpu(copies).items()}, **stopped}
