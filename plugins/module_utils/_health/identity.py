"""Who a GPU is. A lost one no longer says, so the ledger and the kernel log speak for it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .kernel_log import KernelLog, slot

if TYPE_CHECKING:
    from .._nvml.gpu import Gpu
    from .ledger import Ledger


class Identity(NamedTuple):
    """Of a board that the driver does not list. A Gpu has the same attributes."""

    index: int | None = None  # type: ignore[assignment]
    uuid: str | None = None
    name: str | None = None
    serial: str | None = None
    pci_bus_id: str | None = None


NOBODY = Identity()


def label(gpu: Gpu | Identity) -> str:
    known = ", ".join(filter(None, (gpu.name, gpu.uuid, gpu.serial and f"serial {gpu.serial}", gpu.pci_bus_id)))
    return ("Unlisted GPU" if gpu.index is None else f"GPU {gpu.index}") + (f" ({known})" if known else "")


def name_the_lost(gpus: list[Gpu], ledger: Ledger, log: KernelLog) -> list[Identity]:
    """Fills in who the lost GPUs are, and returns the known boards that the driver does not list at all."""
    known = _known_boards(ledger, log)
    for gpu in gpus:
        for place, board in list(known.items()):
            if gpu.uuid and gpu.uuid == board.uuid:
                _adopt(gpu, known.pop(place))
            elif gpu.pci_bus_id and slot(gpu.pci_bus_id) == place:
                del known[place]
    missing = [known[place] for place in sorted(known)]
    nameless = [gpu for gpu in gpus if not gpu.uuid]
    # NVML lists GPUs by bus address. A wrong guess would send the wrong card back, so the counts must agree.
    for candidates in (missing, [board for board in missing if board.index is not None]):
        if len(candidates) == len(nameless):
            for gpu, board in zip(nameless, candidates):
                _adopt(gpu, board)
            missing = [board for board in missing if board not in candidates]
            break
    return [board._replace(index=None) for board in missing]


def _known_boards(ledger: Ledger, log: KernelLog) -> dict[str, Identity]:
    known = {
        slot(board["pci_bus_id"]): Identity(board["index"], uuid, board["name"], board["serial"], board["pci_bus_id"])
        for uuid, board in ledger.boards.items()
        if board["present"] and board["pci_bus_id"]
    }
    for place in {entry.slot for entry in log.entries if entry.slot and entry.is_about_a_gpu}:
        uuid = log.uuids.get(place)
        if place not in known or uuid not in (None, known[place].uuid):
            known[place] = Identity(uuid=uuid, serial=log.serials.get(place), pci_bus_id=f"{place}.0")
    return known


def _adopt(gpu: Gpu, board: Identity) -> None:
    gpu.uuid = gpu.uuid or board.uuid
    gpu.name = gpu.name or board.name
    gpu.serial = gpu.serial or board.serial
    gpu.pci_bus_id = gpu.pci_bus_id or board.pci_bus_id
