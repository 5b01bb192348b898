"""Whether the GPUs are there, and answer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from ..._nvml.gpu import Gpu
from ..check import CannotTell, Check, Option, Problem, whole_number
from ..findings import DENIED, FAIL, NONE, REBOOT, WARN
from ..kernel_log import INIT_FAILED, OFF_THE_BUS, XID

if TYPE_CHECKING:
    from ..node import Node

EXPECTED_GPUS: Option[int | None] = Option("expected_gpus", None, whole_number(most=1024))
_FELL_OFF = 79


def hung_gpus(node: Node) -> Iterator[Problem]:
    """A driver that does not start is reported before any check runs."""
    return (Problem(FAIL, REBOOT, _sentence(gpu), gpu) for gpu in node.selected if gpu.hung)


def gpu_count(node: Node) -> Iterator[Problem]:
    if not node.nvml:
        raise CannotTell("it needs the driver")
    count, expected = len(node.gpus), node.options[EXPECTED_GPUS]
    if expected is None:
        if count:
            raise CannotTell("expected_gpus is not set")
        yield Problem(FAIL, REBOOT, "The driver finds no GPU. Read dmesg for the cause.")
    elif count < expected:
        text = f"The driver finds {count} of the {expected} expected GPUs."
        if len(node.unlisted) == expected - count == 1:
            yield Problem(FAIL, REBOOT, f"it is missing. {text}", node.unlisted[0])
        else:
            gone = ", ".join(f"{board.serial or 'a board'} at {board.pci_bus_id}" for board in node.unlisted)
            yield Problem(FAIL, REBOOT, f"{text} It does not list {gone}." if gone else text)
    elif count > expected:
        yield Problem(WARN, NONE, f"The driver finds more GPUs than expected: {count}, not {expected}.")


def lost_gpus(node: Node) -> Iterator[Problem | CannotTell]:
    for gpu in node.selected:
        if gpu.denied:  # A job's cgroup hides the GPUs of other jobs.
            yield CannotTell(f"the GPU {gpu.error}", DENIED, gpu)
        elif gpu.lost and not gpu.hung:
            yield Problem(FAIL, REBOOT, _sentence(gpu), gpu)


def losses_in_the_log(node: Node) -> Iterator[Problem]:
    """The driver logs these without an XID, and may never list the GPU."""
    with_xid = {entry.slot for entry in node.logged(XID) if entry.code == _FELL_OFF}
    for kind, slot in dict.fromkeys((entry.kind, entry.slot) for entry in node.logged(OFF_THE_BUS, INIT_FAILED)):
        gpu = node.at(slot)
        if not node.concerns(gpu) or node.options.expected_gpus == 0:
            continue
        at = f" at {slot}" if slot else ""
        if kind == OFF_THE_BUS:
            if slot not in with_xid:
                yield Problem(FAIL, REBOOT, f"the kernel log says that the GPU{at} has fallen off the bus.", gpu)
        elif isinstance(gpu, Gpu) and not gpu.lost:  # The driver tries again whenever a program opens the GPU.
            yield Problem(WARN, NONE, f"RmInitAdapter failed{at}, and a later start worked.", gpu, advisory=True)
        else:
            yield Problem(FAIL, REBOOT, f"the driver could not start the GPU{at}: RmInitAdapter failed.", gpu)


def _sentence(gpu: Gpu) -> str:
    return f"it {str(gpu.error).rstrip('.')}."


DRIVER = Check("driver", on_node=[hung_gpus], needs_driver=False, in_ledger=True, advisory=False)
GPU_COUNT = Check(
    "gpu_count", on_node=[gpu_count], options=[EXPECTED_GPUS], needs_driver=False, in_ledger=True, advisory=False
)
LOST = Check("lost", on_node=[lost_gpus, losses_in_the_log], needs_driver=False, in_ledger=True, advisory=False)
