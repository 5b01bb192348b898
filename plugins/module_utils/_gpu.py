"""The GPUs of a node: who they are, and calls on them."""

from __future__ import annotations

from typing import Any

from ._errors import Unsupported
from ._nvml import GPU_IS_LOST, NO_PERMISSION, UNKNOWN, Nvml, NvmlError


class Gpu:
    """One GPU. A lost one has an `error`, and None for whatever it no longer tells."""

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
        try:
            self.reopen()
            self._identify()
        except (NvmlError, Unsupported) as error:
            denied = isinstance(error, NvmlError) and error.code == NO_PERMISSION
            self.error = f"{'cannot be opened' if denied else 'is lost'}: {error}"

    def reopen(self) -> None:
        """Fetches the handle anew: turning persistence off, or a MIG reset, voids the old one."""
        self.handle = self.nvml.call("nvmlDeviceGetHandleByIndex", self.index, about=f"GPU {self.index}")

    def _identify(self) -> None:
        self.uuid = self.call("GetUUID")
        self.name = self.maybe("GetName")
        self.serial = self.maybe("GetSerial")
        self.minor = self.maybe("GetMinorNumber")
        pci = self.maybe("GetPciInfo")
        if pci:
            bus_id = pci.busId.decode() if isinstance(pci.busId, bytes) else pci.busId
            domain, _, rest = bus_id.partition(":")
            self.pci_bus_id = f"{int(domain, 16):04x}:{rest.lower()}"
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
        return self.nvml.call("nvmlDevice" + name, self.handle, *args, about=f"GPU {self.index}")

    def maybe(self, name: str, *args: Any) -> Any:
        return self.nvml.maybe("nvmlDevice" + name, self.handle, *args, about=f"GPU {self.index}")

    def mig_enabled(self) -> bool:
        modes = self.maybe("GetMigMode")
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
