"""The checks that only read."""

from __future__ import annotations

import contextlib
import re
import time
from pathlib import Path

from .._base.errors import Unsupported
from .._base.process import ProgramError, run_program
from .._nvml import fields
from .._nvml.gpu import Gpu, discover
from .._nvml.mig import instances
from .._nvml.session import DEPRECATED, FUNCTION_NOT_FOUND, NOT_FOUND, NOT_SUPPORTED, TIMEOUT, Denied
from .._policy.apply import checked_plan
from .._policy.facts import gather
from .._policy.settings.table import BY_KEY, POWER_LIMIT, SETTINGS
from .._topology import matrix
from .._topology.discover import discover_topology
from .verdict import Check, Verdict, expect, note, status

PROC = Path("/proc/driver/nvidia/gpus")
_PASCAL = 4
_XID_EVENTS = 8
_POWER_SAMPLES = 0
_DEGREES = range(50, 150)
# Slices and placement size to starts, on the A100 and H100.
_STARTS = {(1, 1): tuple(range(7)), (1, 2): (0, 2, 4, 6), (2, 2): (0, 2, 4), (3, 4): (0, 4), (4, 4): (0,), (7, 8): (0,)}
_GETTERS = {
    "GetApplicationsClock": (0,),
    "GetDefaultApplicationsClock": (0,),
    "GetAPIRestriction": (0,),
    "GetDefaultEccMode": (),
    "GetTotalEccErrors": (1, 0),
    "GetRetiredPages": (0,),
    "GetRemappedRows": (),
    "GetRepairStatus": (),
    "GetTemperature": (0,),
    "GetTemperatureV": (0,),
    "GetMarginTemperature": (),
    "GetViolationStatus": (0,),
    "GetCurrentClocksEventReasons": (),
    "GetCurrentClocksThrottleReasons": (),
    "GetCurrentClockFreqs": (),
    "GetUtilizationRates": (),
    "GetNvLinkState": (0,),
}


def identity(gpu: Gpu) -> Verdict:
    """A GPU has a name, a bus id, a minor number and a UUID, and the UUID leads back to it."""
    found = gpu.nvml.call("nvmlDeviceGetIndex", gpu.nvml.call("nvmlDeviceGetHandleByUUID", gpu.uuid))
    missing = [name for name in ("name", "pci_bus_id", "minor") if getattr(gpu, name) is None]
    well_formed = bool(re.fullmatch(r"GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", gpu.uuid or ""))
    return expect(found == gpu.index and well_formed and not missing, missing=missing, well_formed=well_formed)


def device_file(gpu: Gpu) -> Verdict:
    """NVML's minor number is the kernel's, which names the file in gres.conf."""
    try:
        text = (PROC / str(gpu.pci_bus_id) / "information").read_text(errors="replace")
    except OSError:
        raise Unsupported(f"{PROC} does not list it") from None
    minor = re.search(r"Device Minor:\s*(\d+)", text)
    return expect(minor and int(minor[1]) == gpu.minor, nvml=gpu.minor, kernel=minor and int(minor[1]))


def settings_readable(gpu: Gpu) -> Verdict:
    """Each setting either reads, or is refused as unsupported or deprecated."""
    codes = {setting.key: status(setting.observe, gpu) for setting in SETTINGS}
    return expect(set(codes.values()) <= {0, NOT_SUPPORTED, FUNCTION_NOT_FOUND, DEPRECATED}, status=codes)


def settings_are_a_policy(gpu: Gpu) -> Verdict:
    """The settings as read are a valid policy, which changes nothing."""
    facts = gather(gpu.nvml, [gpu])["gpus"][0]
    plan = checked_plan(gpu.nvml, {"gpus": [gpu.index], **facts["settings"], **facts["pending"]})
    changes = [change.setting.key for change in plan.changes if change.needed]
    return expect(not changes, would_change=changes)


def power_limits(gpu: Gpu) -> Verdict:
    """Power limits are in milliwatts, lie within the constraints, and the enforced one is never the higher."""
    limit, _current, limits = POWER_LIMIT.observe(gpu)
    enforced = gpu.call("GetEnforcedPowerLimit")
    inside = all(1000 <= limits["min"] <= value <= limits["max"] for value in (limit, limits["default"]))
    return expect(inside and enforced <= limit, limit=limit, enforced=enforced, **limits)


def clock_lists(gpu: Gpu) -> Verdict:
    """Each memory clock has graphics clocks, an unlisted one gives "not found", and the default pair is listed."""
    lists = {memory: gpu.call("GetSupportedGraphicsClocks", memory) for memory in gpu.call("GetSupportedMemoryClocks")}
    unlisted = status(gpu.call, "GetSupportedGraphicsClocks", 1)
    default = None
    with contextlib.suppress(Unsupported):
        default = list(BY_KEY["application_clocks"].limits(gpu)["default"])
    listed = default is None or default[1] in lists.get(default[0], ())
    return expect(
        lists and all(lists.values()) and unlisted == NOT_FOUND and listed, unlisted=unlisted, default=default
    )


def auto_boost_is_old(gpu: Gpu) -> Verdict:
    """No board from Pascal on has auto boost."""
    architecture, code = gpu.call("GetArchitecture"), status(gpu.call, "GetAutoBoostedClocksEnabled")
    return expect(code or architecture < _PASCAL, architecture=architecture, status=code)


def mig_profiles(gpu: Gpu) -> Verdict:
    """MIG profiles are named like 3g.40gb, and on the A100 and H100 have the documented placements."""
    enabled = bool(gpu.call("GetMigMode")[0])
    profiles = instances.read_profiles(gpu).values()
    seen = {
        one.name: {"id": one.id, "most": one.most, "starts": list(one.starts), "size": one.size} for one in profiles
    }
    if not profiles and not enabled:
        return note(hidden_while_mig_is_off=True)
    named = all(re.match(rf"{one.slices}g\.\d+gb", one.name) for one in profiles)
    placed = not re.search(r"\b[AH]100\b", gpu.name or "") or all(
        _STARTS.get((one.slices, one.size)) == tuple(sorted(one.starts)) for one in profiles
    )
    return expect(profiles and named and placed, mig_is_on=enabled, profiles=seen)


def violation_times(gpu: Gpu) -> Verdict:
    """The fields for time spent throttled are nanoseconds, so none exceeds the time since boot."""
    numbers = [fields.POWER_VIOLATION, fields.THERMAL_VIOLATION]
    if int((gpu.nvml.driver_version or "0").partition(".")[0]) >= 580:
        numbers += fields.THERMAL_SLOWDOWNS
    values = {}
    for number in numbers:
        with contextlib.suppress(Unsupported):
            values[str(number)] = fields.field(gpu, number)
    if not values:
        raise Unsupported("the driver has none of these fields")
    return expect(max(values.values()) <= time.clock_gettime_ns(time.CLOCK_BOOTTIME), fields=values)


def temperature_limit(gpu: Gpu) -> Verdict:
    """The distance to the slowdown temperature can be had, as a margin or from a threshold in degrees."""
    margin, threshold = gpu.call_or_none("GetMarginTemperature"), gpu.call_or_none("GetTemperatureThreshold", 1)
    if margin is None and threshold is None:
        raise Unsupported("the driver or nvidia-ml-py gives neither")
    return expect(threshold in _DEGREES if margin is None else margin < 150, margin=margin, threshold=threshold)


def pcie_link(gpu: Gpu) -> Verdict:
    """The current PCIe link is never wider or faster than its maximum."""
    width, generation = (
        [gpu.call(f"Get{which}PcieLink{what}") for which in ("Curr", "Max")] for what in ("Width", "Generation")
    )
    return expect(width[0] <= width[1] and generation[0] <= generation[1], width=width, generation=generation)


def sample_times(gpu: Gpu) -> Verdict:
    """Samples are stamped in microseconds since 1970, and an empty buffer gives "not found"."""
    later = status(gpu.call, "GetSamples", _POWER_SAMPLES, int((time.time() + 3600) * 1e6))
    if status(gpu.call, "GetSamples", _POWER_SAMPLES, 0) == NOT_FOUND:
        raise Unsupported("the buffer is empty")
    samples = gpu.call("GetSamples", _POWER_SAMPLES, 0)[1]
    age = round(time.time() - max(sample.timeStamp for sample in samples) / 1e6)
    return expect(abs(age) < 3600 and later == NOT_FOUND, samples=len(samples), newest_age_s=age, empty=later)


def xid_events(gpu: Gpu) -> Verdict:
    """XID events can be asked for, and a quiet wait ends with "timeout"."""
    if not gpu.call("GetSupportedEventTypes") & _XID_EVENTS:
        raise Unsupported("the board offers no XID events")
    events = gpu.nvml.call("nvmlEventSetCreate")
    try:
        gpu.call("RegisterEvents", _XID_EVENTS, events)
        code = status(gpu.nvml.call, "nvmlEventSetWait", events, 50)
    finally:
        gpu.nvml.call_or_none("nvmlEventSetFree", events)
    return expect(code in (0, TIMEOUT), wait=code)


def deprecated_calls(gpu: Gpu) -> Verdict:
    """Open: which status the deprecated and the newest getters give on this driver."""
    codes = {}
    for name, args in _GETTERS.items():
        with contextlib.suppress(Denied):
            codes[name] = status(gpu.call, name, *args)
    return note(**codes)


def topology(gpu: Gpu) -> Verdict:
    """The links between GPUs that we derive from NVML are those that nvidia-smi prints."""
    try:
        text = run_program(["nvidia-smi", "topo", "-m"])
    except ProgramError as error:
        raise Unsupported(str(error)) from error
    found = discover_topology(gpu.nvml, discover(gpu.nvml))
    ours, theirs = found["links"] if found else None, matrix.parse(text)["links"]
    return expect(ours == theirs, nvml=ours, nvidia_smi=theirs)


PER_NODE: list[Check] = [topology]
PER_GPU: list[Check] = [
    identity,
    device_file,
    settings_readable,
    settings_are_a_policy,
    power_limits,
    clock_lists,
    auto_boost_is_old,
    mig_profiles,
    violation_times,
    temperature_limit,
    pcie_link,
    sample_times,
    xid_events,
    deprecated_calls,
]
