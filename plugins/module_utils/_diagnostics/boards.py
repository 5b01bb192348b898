"""What NVML says of each GPU before any load, and whether it may be loaded."""

from __future__ import annotations

from typing import NamedTuple

from .._base.errors import Invalid
from .._health.check import Problem
from .._health.findings import FAIL, NONE, REBOOT, RESET, WARN
from .._nvml.gpu import Gpu, discover
from .._nvml.mig.instances import process_names
from .._nvml.selector import select
from .._nvml.session import NOT_FOUND, NVML_ERRORS, Nvml, NvmlError
from .conditions import describe_settings
from .request import BUILTIN, Request
from .results import Subject

_VOLTA = (7, 0)
_PROHIBITED = 2
_GIB = 1 << 30


class Part(NamedTuple):
    """What one process can test: a whole GPU or a MIG instance, and the least share of the board that it has."""

    subject: Subject
    share: float = 1.0


class Board(NamedTuple):
    """One with an `obstacle` gets no load. If that is itself a fault, `problem` is the finding of `software`."""

    subject: Subject
    selected: bool
    pcie_width: int = 0
    parts: tuple[Part, ...] = ()
    obstacle: str = ""
    problem: Problem | None = None


def read_boards(nvml: Nvml, request: Request) -> list[Board]:
    """All of the node's GPUs, since those that are not selected still show how wide a link should be."""
    gpus = discover(nvml)
    selection = select(request.gpus, gpus)
    if gpus and selection.unmatched:
        raise Invalid(selection.unmatched[0])
    return [_read(gpu, gpu in selection.gpus, request) for gpu in gpus]


def _read(gpu: Gpu, selected: bool, request: Request) -> Board:
    board = Board(Subject(gpu.index, gpu.uuid, gpu.name, gpu.serial, gpu.pci_bus_id), selected)
    if gpu.error:
        lost = Problem(FAIL, REBOOT, f"It {gpu.error}.") if gpu.lost else None
        return board._replace(obstacle=f"It {gpu.error}.", problem=lost)
    board = board._replace(pcie_width=gpu.call_or_none("GetCurrPcieLinkWidth") or 0)
    if not selected:
        return board
    try:
        obstacle, problem = _in_use(gpu, request.idle_expected)
        board = board._replace(subject=board.subject._replace(settings=describe_settings(gpu)))
        parts = _mig_parts(gpu, board.subject) if gpu.mig_enabled() else [Part(board.subject)]
    except NVML_ERRORS as error:
        return board._replace(obstacle=f"It cannot be told whether it is free: {error}.")
    return board._replace(parts=tuple(parts), obstacle=obstacle or _unfit(gpu, parts, request), problem=problem)


def _in_use(gpu: Gpu, idle_expected: bool) -> tuple[str, Problem | None]:
    computing = gpu.call("GetComputeRunningProcesses")  # A list that cannot be read must not pass for an empty one.
    names = ", ".join(process_names(gpu, gpu.handle))
    if names:
        leftover = Problem(FAIL, NONE, f"A process is left on it: {names}.")
        # A display server is no leftover, and neither is the job of another MIG instance.
        return f"It has a job: {names}.", leftover if idle_expected and computing and not gpu.mig_enabled() else None
    memory = gpu.call_or_none("GetMemoryInfo")
    # The driver's own share counts as used.
    if memory and memory.used > _GIB + memory.total // 100:
        held = f"{memory.used >> 20} MiB of its memory are in use, and no process is listed."
        return "A process that is left over or hidden holds its memory.", Problem(WARN, RESET, held)
    return "", None


def _unfit(gpu: Gpu, parts: list[Part], request: Request) -> str:
    if gpu.call_or_none("GetComputeMode") == _PROHIBITED:
        return "Its compute mode is prohibited."
    if not parts:
        return "MIG is on and it has no compute instance, so nothing can run on it."
    if request.engine == BUILTIN and tuple(gpu.call_or_none("GetCudaComputeCapability") or _VOLTA) < _VOLTA:
        return "The tests need a Volta board or a later one."
    return ""


def _mig_parts(gpu: Gpu, subject: Subject) -> list[Part]:
    parts = []
    most = gpu.call("GetMaxMigDeviceCount")
    for number in range(most):
        try:
            handle = gpu.call("GetMigDeviceHandleByIndex", number)
        except NvmlError as error:
            if error.code == NOT_FOUND:
                continue
            raise
        attributes = gpu.call_on_part("nvmlDeviceGetAttributes", handle)
        uuid = gpu.call_on_part("nvmlDeviceGetUUID", handle)
        size = f"MIG {attributes.computeInstanceSliceCount}c.{attributes.gpuInstanceSliceCount}g"
        settings = ", ".join(filter(None, (f"{size} with {attributes.memorySizeMB} MiB", subject.settings)))
        # Seven compute slices share eight of memory.
        share = attributes.computeInstanceSliceCount / (most + 1)
        parts.append(Part(subject._replace(instance=uuid, settings=settings), share))
    return parts
