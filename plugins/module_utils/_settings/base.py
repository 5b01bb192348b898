"""What every setting says about itself."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from .._errors import GpuFleetError

if TYPE_CHECKING:
    from .._gpu import Gpu

V = TypeVar("V")


class Lifetime(enum.Enum):
    BOOT = "until the node reboots or the driver is reloaded"
    VOLATILE = "the same, and without persistence only while a client has the GPU open"
    STAGED = "the board has a current and a pending value, and a reboot makes them equal"


class Seen(NamedTuple):
    """A setting as read from one GPU: `value` is the pending one where it is staged, and `active` the current."""

    value: Any
    active: Any
    limits: Any


class Setting(Generic[V]):
    """`parse`, `resolve` and `show` are pure. A wish is what `parse` gives, and V a value on a board."""

    name: str
    lifetime = Lifetime.VOLATILE
    readable = True

    @property
    def key(self) -> str:
        """Unique, unlike `name`, which is the key in a policy."""
        return self.name

    def parse(self, raw: Any) -> Any:
        """Raises Invalid."""
        raise NotImplementedError

    def read(self, gpu: Gpu) -> V:
        raise NotImplementedError

    def limits(self, gpu: Gpu) -> Any:
        """All that `resolve` has to know of the board."""
        return None

    def see(self, gpu: Gpu) -> Seen:
        value = self.read(gpu)
        return Seen(value, value, self.limits(gpu))

    def resolve(self, wish: Any, seen: Seen) -> V:
        """Raises Invalid or Unsupported."""
        return wish

    def write(self, gpu: Gpu, value: V) -> None:
        raise NotImplementedError

    def verify(self, gpu: Gpu, value: V) -> V:
        """Reads a write back."""
        found = self.read(gpu)
        if found != value:
            raise GpuFleetError(f"the driver accepted {self.show(value)}, but it reads back as {self.show(found)}")
        return found

    def show(self, value: V) -> Any:
        """The value in policy notation."""
        return value

    def show_limits(self, limits: Any) -> Any:
        return limits

    def disrupts(self, value: V, seen: Seen) -> bool:
        return False

    def awaits_reboot(self, value: V, seen: Seen) -> bool:
        """Whether the board, once given this value, has a pending one that differs from its current one."""
        return False

    def under_mig(self, value: V) -> V:
        """What the value has to become on a GPU with MIG on."""
        return value

    def why_unsupported(self, cause: str) -> str:
        return cause
