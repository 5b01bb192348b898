"""The checks that write. None of them tidies up: `trial` puts every setting back after each one."""

from __future__ import annotations

import time
from typing import Any

from .._base.errors import Unsupported
from .._nvml.gpu import Gpu
from .._nvml.mig import instances
from .._nvml.session import DEPRECATED, IN_USE, INVALID_ARGUMENT, NOT_SUPPORTED, RESET_REQUIRED
from .._policy.settings.base import Setting
from .._policy.settings.clocks import DefaultPair
from .._policy.settings.table import BY_KEY, MIG, PERSISTENCE_MODE, POWER_LIMIT, RESTRICTIONS
from .verdict import Check, Verdict, expect, note, status

APPLICATION_CLOCKS = BY_KEY["application_clocks"]
_GRAPHICS = 0
_HOPPER = 9
_EXCLUSIVE_PROCESS = 3
_SETTLE_SECONDS = 0.5


def _reads_back(gpu: Gpu, setting: Setting[Any], value: Any) -> Verdict:
    setting.write(gpu, value)
    found = setting.read(gpu)
    return expect(found == value, written=setting.show(value), read=setting.show(found))


def _other_power_limit(gpu: Gpu) -> int:
    """A watt away from the current limit, and from the default."""
    limit, _current, limits = POWER_LIMIT.observe(gpu)
    for other in (limit - 1000, limit - 2000, limit + 1000):
        if limits["min"] <= other <= limits["max"] and other != limits["default"]:
            return other
    raise Unsupported("the board allows only one power limit")


def _spare_accounting(gpu: Gpu) -> None:
    if gpu.call_or_none("GetAccountingMode"):
        raise Unsupported("accounting is on, and this would erase its records")


def power_limit_write(gpu: Gpu) -> Verdict:
    """A power limit reads back to the milliwatt."""
    return _reads_back(gpu, POWER_LIMIT, _other_power_limit(gpu))


def power_limit_range(gpu: Gpu) -> Verdict:
    """A power limit below the minimum gives "invalid argument"."""
    gpu.call("SetPowerManagementLimit", POWER_LIMIT.read(gpu))  # A board that takes no limit at all is skipped.
    code = status(gpu.call, "SetPowerManagementLimit", POWER_LIMIT.limits(gpu)["min"] - 1000)
    return expect(code == INVALID_ARGUMENT, status=code)


def compute_mode_write(gpu: Gpu) -> Verdict:
    """A compute mode reads back."""
    setting = BY_KEY["compute_mode"]
    return _reads_back(gpu, setting, 0 if setting.read(gpu) == _EXCLUSIVE_PROCESS else _EXCLUSIVE_PROCESS)


def accounting_write(gpu: Gpu) -> Verdict:
    """Accounting mode reads back."""
    _spare_accounting(gpu)
    return _reads_back(gpu, BY_KEY["accounting"], True)


def auto_boost_write(gpu: Gpu) -> Verdict:
    """The default of auto boost reads back."""
    return _reads_back(gpu, BY_KEY["auto_boost"], not BY_KEY["auto_boost"].read(gpu))


def api_restriction_write(gpu: Gpu) -> Verdict:
    """The restriction of application clocks reads back."""
    setting = RESTRICTIONS["application_clocks"]
    return _reads_back(gpu, setting, not setting.read(gpu))


def _middle_clock(gpu: Gpu) -> tuple[int, int]:
    memory = max(gpu.call("GetSupportedMemoryClocks"))
    clocks = sorted(gpu.call("GetSupportedGraphicsClocks", memory))
    return memory, clocks[len(clocks) // 2]


def application_clocks_write(gpu: Gpu) -> Verdict:
    """Application clocks work before driver 590. From then on they may also be refused, or accepted and ignored."""
    before = APPLICATION_CLOCKS.read(gpu)  # What cannot be read could not be put back.
    pair = _middle_clock(gpu)
    if pair == before:
        pair = (pair[0], min(gpu.call("GetSupportedGraphicsClocks", pair[0])))
    code = status(gpu.call, "SetApplicationsClocks", *pair)
    honoured = APPLICATION_CLOCKS.read(gpu) == pair
    new_driver = int((gpu.nvml.driver_version or "0").partition(".")[0]) >= 590
    return expect(honoured or (new_driver and code in (0, NOT_SUPPORTED, DEPRECATED)), status=code, honoured=honoured)


def default_application_clocks(gpu: Gpu) -> Verdict:
    """Open: whether anything tells application clocks set to the default from ones that were reset."""
    default = APPLICATION_CLOCKS.read(gpu)
    if not isinstance(default, DefaultPair):
        raise Unsupported("the application clocks are not at their default")
    gpu.call("SetApplicationsClocks", *default)
    try:
        explicit = _clock_signs(gpu)
    finally:
        gpu.call("ResetApplicationsClocks")  # The two read alike, so nobody else would know to do this.
    return note(set_to_default=explicit, reset=_clock_signs(gpu))


def _clock_signs(gpu: Gpu) -> dict[str, Any]:
    time.sleep(_SETTLE_SECONDS)
    return {
        "graphics_mhz": gpu.call_or_none("GetClockInfo", _GRAPHICS),
        "event_reasons": gpu.call_or_none("GetCurrentClocksThrottleReasons"),
        "clock_freqs": gpu.call_or_none("GetCurrentClockFreqs"),
    }


def _lock(gpu: Gpu, key: str, call: str, clock: int) -> Verdict:
    believed, before = status(BY_KEY[key].limits, gpu) == 0, _clock_signs(gpu)
    code = status(gpu.call, call, clock, clock)
    return expect(
        believed == (code == 0), expected_to_work=believed, status=code, before=before, after=_clock_signs(gpu)
    )


def gpu_clock_lock(gpu: Gpu) -> Verdict:
    """Boards from Volta on can lock the GPU clock. Open: whether anything shows the lock."""
    return _lock(gpu, "locked_gpu_clocks", "SetGpuLockedClocks", _middle_clock(gpu)[1])


def memory_clock_lock(gpu: Gpu) -> Verdict:
    """Ampere and Ada boards can lock the memory clock, and Hopper and older ones cannot. Open: later ones."""
    verdict = _lock(gpu, "locked_memory_clocks", "SetMemoryLockedClocks", _middle_clock(gpu)[0])
    return note(**verdict.observed) if gpu.call("GetArchitecture") > _HOPPER else verdict


def ecc_is_staged(gpu: Gpu) -> Verdict:
    """Setting ECC moves only the pending mode."""
    current, pending = gpu.call("GetEccMode")
    gpu.call("SetEccMode", int(not pending))
    after = list(gpu.call("GetEccMode"))
    return expect(after == [current, int(not pending)], before=[current, pending], after=after)


def without_persistence(gpu: Gpu) -> Verdict:
    """Open: whether a power limit and a clock lock outlive the last client when persistence is off."""
    _spare_accounting(gpu)
    limit, clock = _other_power_limit(gpu), _middle_clock(gpu)[1]
    PERSISTENCE_MODE.set(gpu, False)
    POWER_LIMIT.write(gpu, limit)
    locked = status(gpu.call, "SetGpuLockedClocks", clock, clock) == 0
    before = _clock_signs(gpu)
    gpu.nvml.call("nvmlShutdown")
    time.sleep(4 * _SETTLE_SECONDS)
    gpu.nvml.call("nvmlInit")
    gpu.reopen()
    # A limit that outlives us may only mean that another client holds the GPU.
    kept = POWER_LIMIT.read(gpu) == limit
    return note(power_limit_kept=kept, locked_to=clock if locked else None, before=before, after=_clock_signs(gpu))


def mig_cycle(gpu: Gpu) -> Verdict:
    """MIG mode changes at once or stays pending, an instance is a device, and MIG bars accounting and exclusivity."""
    gpu.call("GetMigMode")  # A board without MIG is skipped before any write.
    _spare_accounting(gpu)
    limit = _other_power_limit(gpu)
    POWER_LIMIT.write(gpu, limit)
    activation = gpu.call("SetMigMode", 1)
    gpu.reopen()
    modes = list(gpu.call("GetMigMode"))
    seen = {"activation": activation, "modes": modes, "power_limit_kept": POWER_LIMIT.read(gpu) == limit}
    if not modes[0]:
        return expect(modes[1] and activation in (IN_USE, RESET_REQUIRED), **seen)
    before = MIG.observe(gpu)
    smallest = min(before.limits["profiles"].values(), key=lambda profile: (profile.size, len(profile.name))).name
    MIG.write(gpu, MIG.resolve({smallest: 1}, before))
    devices = [device["profile"] for device in instances.devices(gpu)]
    refusals = {
        "accounting": status(gpu.call, "SetAccountingMode", 1),
        "exclusive_process": status(gpu.call, "SetComputeMode", _EXCLUSIVE_PROCESS),
    }
    rows = status(gpu.call, "GetRemappedRows")
    return expect(
        devices == [smallest] and all(refusals.values()), devices=devices, remapped_rows=rows, **refusals, **seen
    )


WRITING: list[Check] = [
    power_limit_write,
    power_limit_range,
    compute_mode_write,
    accounting_write,
    auto_boost_write,
    api_restriction_write,
    application_clocks_write,
    default_application_clocks,
]
# These end any clock lock that gpufleet did not set, and the last two make the driver let go of the GPU.
DISRUPTIVE: list[Check] = [gpu_clock_lock, memory_clock_lock, ecc_is_staged, without_persistence, mig_cycle]
