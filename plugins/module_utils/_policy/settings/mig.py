"""MIG mode and layout, as one setting."""

from __future__ import annotations

import collections
from typing import TYPE_CHECKING, Any, NamedTuple

from ..._base.errors import GpuFleetError, Unsupported
from ..._base.polling import poll
from ..._nvml.exclusive import recorder_paused
from ..._nvml.mig import instances
from ..._nvml.mig.layout import parse_layout
from ..._nvml.mig.placement import Slot, place, refuse_if_busy
from ..._nvml.session import IN_USE, NvmlError
from .. import reset
from .base import Reading, Setting

if TYPE_CHECKING:
    from ..._nvml.gpu import Gpu

_IDLE_SECONDS = 0.6


class Partition(NamedTuple):
    """`enabled` is the pending mode. `slots` gives the compute profile ids of each instance; None is one that spans it.

    `unplaced` is a layout that can only be placed once the mode is on, since the driver hides the profiles until then.
    """

    enabled: bool
    slots: dict[Slot, tuple[int, ...] | None]
    unplaced: dict[str, int] | None = None


def holders(gpu: Gpu) -> str:
    running = instances.process_names(gpu, gpu.handle)
    return ", ".join(running) or "a monitoring agent such as DCGM, a display server, or the nvidia_drm module"


class Mig(Setting[Partition]):
    name = "mig"
    volatile = False

    def __init__(self, lost_in_reset: list[Setting[Any]]) -> None:
        self._lost_in_reset = lost_in_reset

    def parse(self, raw: Any) -> dict[str, int] | None:
        return parse_layout(raw)

    def read(self, gpu: Gpu) -> Partition:
        return self.observe(gpu).pending

    def observe(self, gpu: Gpu) -> Reading:
        current, pending = gpu.call("GetMigMode")
        profiles = instances.read_profiles(gpu)
        if current and not profiles:
            raise Unsupported("the driver lists no MIG profiles")
        found = instances.read_instances(gpu, profiles) if current else {}
        slots: dict[Slot, Any] = {slot: tuple(kind for kind, _ in one.compute) for slot, one in found.items()}
        limits = {"profiles": profiles, "users": instances.read_users(gpu, found)}
        return Reading(Partition(bool(pending), slots), Partition(bool(current), slots), limits)

    def resolve(self, desired: dict[str, int] | None, reading: Reading) -> Partition:
        profiles, users, existing = reading.limits["profiles"], reading.limits["users"], reading.pending.slots
        if desired is None:
            refuse_if_busy(users)
            return Partition(False, {})
        slots = place(desired, profiles, list(existing), users) if profiles else []
        if reading.pending.enabled and not reading.current.enabled:
            return reading.pending  # No instance can be made until the pending mode is the current one.
        return Partition(
            True, {slot: existing.get(slot) or None for slot in slots}, None if profiles else desired or None
        )

    def write(self, gpu: Gpu, value: Partition) -> None:
        current, pending = gpu.call("GetMigMode")
        if current and not value.enabled:
            self._arrange(gpu, value)
        if pending != value.enabled:
            self._switch(gpu, value.enabled)
        reset.restore(gpu, self._lost_in_reset)
        if value.enabled and gpu.mig_enabled():
            self._arrange(gpu, value)

    def _switch(self, gpu: Gpu, enabled: bool) -> None:
        reset.remember(gpu, self._lost_in_reset)  # An Ampere GPU is reset to change mode.
        try:
            with recorder_paused():
                # It reports "in use" in its return value and raises nothing. The mode then stays pending, unless a
                # further try finds the GPU idle, as it does between two looks of a monitoring agent.
                poll(lambda: gpu.call("SetMigMode", int(enabled)), lambda status: status != IN_USE, _IDLE_SECONDS)
        except GpuFleetError as error:
            reset.restore(gpu, self._lost_in_reset)
            if isinstance(error, NvmlError) and error.code == IN_USE:
                raise GpuFleetError(f"the GPU is in use, probably by {holders(gpu)}") from error
            raise
        gpu.reopen()
        gpu.minor = gpu.call_or_none("GetMinorNumber")  # The switch can change it.

    def _arrange(self, gpu: Gpu, value: Partition) -> None:
        profiles = instances.read_profiles(gpu)
        existing = instances.read_instances(gpu, profiles)
        users = instances.read_users(gpu, existing)
        slots = dict.fromkeys(place(value.unplaced, profiles, list(existing), users)) if value.unplaced else value.slots
        # A job may have started since the plan was made.
        refuse_if_busy({slot: names for slot, names in users.items() if slot not in slots})
        for slot, instance in existing.items():
            if slot not in slots:
                instances.destroy(gpu, instance)
        for slot, compute in slots.items():
            old = existing.get(slot)
            if old is None:
                instances.fill(gpu, instances.create(gpu, profiles[slot.profile], slot.start), compute)
            elif not old.compute or compute not in (None, tuple(kind for kind, _ in old.compute)):
                instances.empty(gpu, old)
                instances.fill(gpu, old.handle, compute)

    def verify(self, gpu: Gpu, value: Partition) -> Partition:
        reading = self.observe(gpu)
        waiting = reading.pending.enabled == value.enabled != reading.current.enabled
        if not waiting and self.show(reading.pending) != self.show(value):
            raise GpuFleetError(
                f"the driver accepted {self.show(value)}, but it reads back as {self.show(reading.pending)}"
            )
        return reading.pending

    def show(self, value: Partition) -> Any:
        # A GPU instance without a compute instance is of no use to a job, so it does not count.
        usable = collections.Counter(slot.profile for slot, compute in sorted(value.slots.items()) if compute != ())
        return value.enabled and (value.unplaced or dict(usable) or True)

    def show_limits(self, limits: dict[str, Any]) -> dict[str, int]:
        return {name: profile.most for name, profile in limits["profiles"].items()}

    def disrupts(self, value: Partition, reading: Reading) -> bool:
        return True

    def awaits_reboot(self, value: Partition, reading: Reading) -> bool:
        return value.enabled == reading.pending.enabled != reading.current.enabled
