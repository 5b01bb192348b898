"""The GPUs of a node: who they are, and calls on them."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

from .._base.errors import Unsupported
from .session import GPU_IS_LOST, NVML_ERRORS, UNKNOWN, Denied, Nvml, NvmlError

_IDENTITY = ("uuid", "name", "serial", "pci_bus_id", "minor")


class Identified(NamedTuple):
    """Sent to the worker's parent, so that a GPU which hangs later can still be named."""

    gpu: int
    identity: dict[str, Any]


class Gpu:
    """One GPU. One that is `lost` or `denied` to us has an `error`, and None for whatever it does not tell.

    One that is `hung` is also lost.
    """

    def __init__(self, nvml: Nvml, index: int) -> None:
        self.nvml = nvml
        self.index = index
        self.handle: Any = None
        self.uuid: str | None = None
        self.name: str | None = None
        self.serial: str | None = None
        self.pci_bus_id: str | None = None
        self.minor: int | None = None
        self.error: str | None = None
        self.lost = self.denied = self.hung = False
        if index in nvml.hung:
            reason, identity = nvml.hung[index]
            vars(self).update({key: identity.get(key) for key in _IDENTITY})
            self.lost = self.hung = True
            self.error = f"does not answer: {reason}"
            return
        try:
            self.reopen()
            self._identify()
        except Denied as error:
            self.denied, self.error = True, f"cannot be opened: {error}"
        except NVML_ERRORS as error:
            self.mark_lost(error)

    def mark_lost(self, error: Exception) -> None:
        self.lost, self.error = True, f"is lost: {error}"

    def reopen(self) -> None:
        """Fetches the handle anew: turning persistence off, or a MIG reset, voids the old one."""
        self.handle = self.nvml.call("nvmlDeviceGetHandleByIndex", self.index, gpu=self.index)

    def _identify(self) -> None:
        self.uuid = self.call("GetUUID")
        self.name = self.call_or_none("GetName")
        self.serial = self.call_or_none("GetSerial")
        self.minor = self.call_or_none("GetMinorNumber")
        pci = self.call_or_none("GetPciInfo")
        if pci:
            bus_id = pci.busId.decode() if isinstance(pci.busId, bytes) else pci.busId
            domain, _, rest = bus_id.partition(":")
            self.pci_bus_id = f"{int(domain, 16):04x}:{rest.lower()}"
        self.nvml.tell(Identified(self.index, {key: getattr(self, key) for key in _IDENTITY}))
        try:
            # The driver answers for a lost GPU's identity from its cache, so ask for something live.
            self.call("GetPersistenceMode")
        except Unsupported:
            pass
        except NvmlError as error:
            if error.code in (GPU_IS_LOST, UNKNOWN):
                raise

    def call(self, name: str, *args: Any) -> Any:
        """Calls nvmlDevice<name> on this GPU."""
        return self.nvml.call("nvmlDevice" + name, self.handle, *args, gpu=self.index)

    def call_or_none(self, name: str, *args: Any) -> Any:
        return self.nvml.call_or_none("nvmlDevice" + name, self.handle, *args, gpu=self.index)

    def newest_or_none(self, name: str, deprecated: str, *args: Any) -> Any:
        """The answer to a call, or else to the one that it replaced."""
        answer = self.call_or_none(name, *args)
        return self.call_or_none(deprecated, *args) if answer is None else answer

    def call_on_part(self, function: str, *args: Any) -> Any:
        """Calls a function, by its whole name, on one of this GPU's MIG instances or devices."""
        return self.nvml.call(function, *args, gpu=self.index)

    def call_into(self, name: str, structure: str, **fields: Any) -> Any:
        """For a call that fills in a structure of the caller's."""
        answer = self.nvml.structure(structure)()
        for field, value in fields.items():
            setattr(answer, field, value)
        self.call(name, ctypes.byref(answer))
        return answer

    def mig_enabled(self) -> bool:
        modes = self.call_or_none("GetMigMode")
        return bool(modes and modes[0])

    @property
    def label(self) -> str:
        known = ", ".join(part for part in (self.name, self.uuid) if part)
        return f"GPU {self.index} ({known})" if known else f"GPU {self.index}"

    def entry(self, **details: Any) -> dict[str, Any]:
        """A row of a result that is about this GPU."""
        return {"index": self.index, "uuid": self.uuid, **details}


def discover(nvml: Nvml) -> list[Gpu]:
    return [Gpu(nvml, index) for index in range(nvml.call("nvmlDeviceGetCount"))]


def name_warnings(gpus: list[Gpu]) -> list[str]:
    return [
        f"{gpu.label}: the driver gives no readable name, so no name: selector matches it."
        for gpu in gpus
        if gpu.name is None and not gpu.error
    ]
