"""What every setting says about itself."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from ..._base.errors import FileError, GpuFleetError
from ..._nvml.session import NVML_ERRORS

if TYPE_CHECKING:
    from ..._nvml.gpu import Gpu

V = TypeVar("V")

READ_ERRORS = (*NVML_ERRORS, FileError)  # A clock lock is read from our own record.


class Reading(NamedTuple):
    """A setting as read from one GPU. `pending` differs from `current` while a change waits for a reboot."""

    pending: Any
    current: Any
    limits: Any


class Setting(Generic[V]):
    """`parse`, `resolve` and `show` are pure. `parse` gives what is desired, and V is a value on a board."""

    name: str
    volatile = True  # Without persistence mode, it lasts only while a client has the GPU open.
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

    def observe(self, gpu: Gpu) -> Reading:
        value = self.read(gpu)
        return Reading(value, value, self.limits(gpu))

    def resolve(self, desired: Any, reading: Reading) -> V:
        """Raises Invalid or Unsupported."""
        return desired

    def write(self, gpu: Gpu, value: V) -> None:
        raise NotImplementedError

    def verify(self, gpu: Gpu, value: V) -> V:
        """Reads a write back."""
        found = self.read(gpu)
        if found != value:
            raise GpuFleetError(f"the driver accepted {self.show(value)}, but it reads back as {self.show(found)}")
        return found

    def set(self, gpu: Gpu, value: V) -> V:
        self.write(gpu, value)
        return self.verify(gpu, value)

    def ensure(self, gpu: Gpu, value: V) -> None:
        if self.read(gpu) != value:
            self.set(gpu, value)

    def show(self, value: V) -> Any:
        """The value in policy notation."""
        return value

    def show_limits(self, limits: Any) -> Any:
        return limits

    def disrupts(self, value: V, reading: Reading) -> bool:
        return False

    def awaits_reboot(self, value: V, reading: Reading) -> bool:
        """Whether the board, once given this value, has a pending one that differs from its current one."""
        return False

    def under_mig(self, value: V) -> V:
        """What the value has to become on a GPU with MIG on."""
        return value

    def warning_under_mig(self, value: V) -> str | None:
        """Why the value does less than it says on a GPU with MIG on."""
        return None

    def needs_support(self, desired: Any) -> bool:
        """False for a value that a board without this setting has anyway."""
        return True

    def why_unsupported(self, cause: str) -> str:
        return cause
