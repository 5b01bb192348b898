"""All that the checks of one examination share: the GPUs, the options, the kernel log and our own records."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, Callable, TypeVar

from .._base.errors import FileError, Invalid
from .._nvml.gpu import Gpu, discover
from .._nvml.selector import select
from . import kernel_log, ledger, observations
from .check import CannotTell
from .findings import DENIED, ERROR, NOT_APPLICABLE
from .identity import Identity, name_the_lost
from .options import GPUS, Options
from .xid import cleared

if TYPE_CHECKING:
    from .._nvml.session import Nvml

T = TypeVar("T")


class Node:
    """`nvml` is None while the driver is down. `unreadable` collects the errors of our own files."""

    def __init__(self, nvml: Nvml | None, options: Options, after_mark: bool = False) -> None:
        self.nvml = nvml
        self.options = options
        self.unreadable: list[FileError] = []
        self.ledger = self.read(ledger.load) or ledger.Ledger()
        self.observations = self.read(observations.load) or observations.Observations()
        self.cleared = self.read(lambda: cleared.load(after_mark)) or cleared.NOTHING
        self.log, self.no_log = _kernel_log()
        self.gpus = discover(nvml) if nvml else []
        self.unlisted = name_the_lost(self.gpus, self.ledger, self.log)
        self.selected = self._select()
        self._once: dict[Any, Any] = {}
        reset = self.read(observations.LAST_RESET.load) or {}
        self._started = max(filter(None, (self.log.driver_loaded, reset.get("time"))), default=None)

    def _select(self) -> list[Gpu]:
        terms = self.options[GPUS]
        if terms is None or not self.gpus:
            return self.gpus
        selection = select(terms, self.gpus)
        # Where GPUs are missing, the selector probably means one of them, and the count reports that.
        if selection.unmatched and len(self.gpus) >= (self.options.expected_gpus or 0):
            raise Invalid(selection.unmatched[0])
        return selection.gpus

    def read(self, load: Callable[[], T]) -> T | None:
        """A record of ours. One that cannot be read goes to the check `records`, and the caller goes on without."""
        try:
            return load()
        except FileError as error:
            self.unreadable.append(error)
            return None

    def once(self, read: Callable[[Gpu], T], gpu: Gpu) -> T:
        """A reading that several checks need."""
        if (read, gpu) not in self._once:
            self._once[read, gpu] = read(gpu)
        return self._once[read, gpu]

    def board(self, gpu: Gpu | Identity) -> ledger.Board | None:
        return self.ledger.boards.get(gpu.uuid or "")

    def like(self, gpu: Gpu) -> list[Gpu]:
        """The GPUs of its model that answer, itself among them."""
        return [other for other in self.gpus if other.name == gpu.name and not other.error]

    def at(self, slot: str | None = None, uuid: str | None = None) -> Gpu | Identity:
        """The board that a line of the log or a recorded event is about."""
        boards: list[Gpu | Identity] = [*self.gpus, *self.unlisted]
        for board in boards:
            if (uuid and uuid == board.uuid) or (board.pci_bus_id and kernel_log.slot(board.pci_bus_id) == slot):
                return board
        return Identity(uuid=uuid)

    def concerns(self, board: Gpu | Identity) -> bool:
        """A board that the driver does not list counts where the whole node is examined."""
        return board in self.selected if isinstance(board, Gpu) else len(self.selected) == len(self.gpus)

    def logged(self, *kinds: str) -> list[kernel_log.Entry]:
        """The faults in the kernel log that nobody has dealt with."""
        return [entry for entry in self.log.entries if entry.kind in kinds and not self.cleared.covers(entry)]

    @property
    def seconds_since_start(self) -> float:
        """Since the driver was loaded or a GPU was reset, or else since boot."""
        return time.monotonic() - (self._started or 0)

    @property
    def just_started(self) -> bool:
        """Whether the driver is known to have been loaded, or a GPU reset, within the grace period."""
        return self._started is not None and self.seconds_since_start < self.options.grace_period


def cause_of(error: FileError) -> str:
    if isinstance(error.__cause__, PermissionError):
        return DENIED
    return NOT_APPLICABLE if isinstance(error.__cause__, FileNotFoundError) else ERROR


def _kernel_log() -> tuple[kernel_log.KernelLog, CannotTell | None]:
    try:
        return kernel_log.read(), None
    except FileError as error:
        return kernel_log.KernelLog(), CannotTell(str(error), cause_of(error))
