"""The settings that are switches or a choice of words."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from ..._base.errors import Invalid, Unsupported
from ..._base.values import as_keyword, boolean, parse_choice, quoted
from .base import Reading, Setting

if TYPE_CHECKING:
    from ..._nvml.gpu import Gpu


class Switch(Setting[bool]):
    allowed = "true, false"

    def parse(self, raw: Any) -> Any:
        state = boolean(raw)
        if state is None:
            raise Invalid(f"{self.key} {quoted(raw)} is not allowed. Allowed: {self.allowed}.")
        return state


class PersistenceMode(Switch):
    name = "persistence_mode"
    volatile = False

    def read(self, gpu: Gpu) -> bool:
        return bool(gpu.call("GetPersistenceMode"))

    def write(self, gpu: Gpu, value: bool) -> None:
        gpu.call("SetPersistenceMode", int(value))
        if not value:
            gpu.reopen()


class Ecc(Switch):
    name = "ecc"
    volatile = False
    allowed = "true, false, default"

    def parse(self, raw: Any) -> Any:
        return "default" if as_keyword(raw) == "default" else super().parse(raw)

    def read(self, gpu: Gpu) -> bool:
        return bool(gpu.call("GetEccMode")[1])

    def observe(self, gpu: Gpu) -> Reading:
        current, pending = gpu.call("GetEccMode")
        default = gpu.call_or_none("GetDefaultEccMode")
        return Reading(bool(pending), bool(current), {"default": None if default is None else bool(default)})

    def resolve(self, desired: Any, reading: Reading) -> bool:
        if desired != "default":
            return desired
        if reading.limits["default"] is None:
            raise Unsupported("the driver does not tell the board's default, so say true or false")
        return reading.limits["default"]

    def write(self, gpu: Gpu, value: bool) -> None:
        gpu.call("SetEccMode", int(value))

    def awaits_reboot(self, value: bool, reading: Reading) -> bool:
        return value != reading.current

    disrupts = awaits_reboot


class AutoBoost(Switch):
    """The board's default, since its "now" value falls back to that whenever no application runs."""

    name = "auto_boost"

    def read(self, gpu: Gpu) -> bool:
        return bool(gpu.call("GetAutoBoostedClocksEnabled")[1])

    def write(self, gpu: Gpu, value: bool) -> None:
        gpu.call("SetDefaultAutoBoostedClocksEnabled", int(value), 0)

    def why_unsupported(self, cause: str) -> str:
        return f"{cause}; only boards before Pascal have auto boost"


class Accounting(Switch):
    name = "accounting"

    def read(self, gpu: Gpu) -> bool:
        return not gpu.mig_enabled() and bool(gpu.call("GetAccountingMode"))

    def write(self, gpu: Gpu, value: bool) -> None:
        gpu.call("SetAccountingMode", int(value))

    def under_mig(self, value: bool) -> bool:
        return False


class ApiRestriction(Switch):
    name = "api_restriction"
    allowed = "restricted, unrestricted"

    def __init__(self, api: str, number: int) -> None:
        self.api = api
        self._number = number

    @property
    def key(self) -> str:
        return f"{self.name}.{self.api}"

    def parse(self, raw: Any) -> Any:
        return super().parse({"restricted": True, "unrestricted": False}.get(as_keyword(raw), raw))

    def read(self, gpu: Gpu) -> bool:
        return bool(gpu.call("GetAPIRestriction", self._number))

    def write(self, gpu: Gpu, value: bool) -> None:
        gpu.call("SetAPIRestriction", self._number, int(value))

    def show(self, value: bool) -> Any:
        return {self.api: "restricted" if value else "unrestricted"}


class ComputeMode(Setting[int]):
    name = "compute_mode"
    _NAMES = ("default", "exclusive_thread", "prohibited", "exclusive_process")
    _ALLOWED = ("default", "exclusive_process", "prohibited")
    _BY_NUMBER: ClassVar[dict[str, str]] = {"0": "default", "2": "prohibited", "3": "exclusive_process"}

    def parse(self, raw: Any) -> int:
        """The numbers are those of `nvidia-smi -c`."""
        return self._NAMES.index(parse_choice(self._BY_NUMBER.get(as_keyword(raw), raw), self.name, self._ALLOWED))

    def read(self, gpu: Gpu) -> int:
        return gpu.call("GetComputeMode")

    def write(self, gpu: Gpu, value: int) -> None:
        gpu.call("SetComputeMode", value)

    def show(self, value: int) -> str:
        return self._NAMES[value]

    def under_mig(self, value: int) -> int:
        return 0 if self.show(value) == "exclusive_process" else value

    def warning_under_mig(self, value: int) -> str | None:
        if self.show(value) != "prohibited":
            return None
        return "each MIG device has a compute mode of its own, so compute_mode: prohibited keeps no program off them"
