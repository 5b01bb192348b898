"""The settings that a node's GPUs have now, in the notation of a policy that would keep them so."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._base.errors import Unsupported
from .._base.sysfs import GPU_CLASS, has_nvidia_device
from .._nvml.gpu import Gpu
from .._nvml.session import DRIVER_NOT_LOADED, LIBRARY_NOT_FOUND, DriverError, Nvml, NvmlOptions
from .._nvml.worker import with_nvml
from .settings.base import READ_ERRORS, Setting
from .settings.clocks import DefaultPair
from .settings.power import POWER_LIMIT
from .settings.table import SETTINGS
from .snapshot import NodeSnapshot

if TYPE_CHECKING:
    from .types import Observed, ObservedGpu

# From this driver on, CUDA 13's, NVIDIA has deprecated these settings.
_DEPRECATED_FROM = 580
_DEPRECATED = ("application_clocks", "api_restriction.application_clocks")


def observe(nvml_options: NvmlOptions) -> Observed:
    try:
        return with_nvml(nvml_options, _observe, isolate=True)
    except DriverError as error:
        if error.code in (LIBRARY_NOT_FOUND, DRIVER_NOT_LOADED) and not has_nvidia_device(GPU_CLASS):
            return {"driver_version": "", "gpus": []}
        raise


def _observe(nvml: Nvml) -> Observed:
    snapshot = NodeSnapshot(nvml)
    return {"driver_version": nvml.driver_version or "", "gpus": [_gpu(gpu, snapshot) for gpu in snapshot.gpus]}


def _gpu(gpu: Gpu, snapshot: NodeSnapshot) -> ObservedGpu:
    is_deprecating = int((snapshot.driver_version or "0").partition(".")[0]) >= _DEPRECATED_FROM
    settings: dict[str, Any] = {}
    for setting in () if gpu.error else SETTINGS:
        if not (is_deprecating and setting.key in _DEPRECATED):
            try:
                settings[setting.key] = _value(gpu, setting, snapshot)
            except Unsupported:
                continue
            except READ_ERRORS:
                settings[setting.key] = None
    return {"index": gpu.index, "name": gpu.name, "error": gpu.error, "settings": settings}


def _value(gpu: Gpu, setting: Setting[Any], snapshot: NodeSnapshot) -> Any:
    """What a job, a power cap or a budget has set for the time being does not belong in a policy."""
    reading = snapshot.observe(gpu, setting)
    if (gpu.uuid or "", setting.key) in snapshot.reserved_by_job:
        return None
    if setting is POWER_LIMIT and snapshot.power.applies(gpu):
        return setting.show(snapshot.power.last_request(gpu, reading).milliwatts)
    if isinstance(reading.pending, DefaultPair):
        return "default"
    shown = setting.show(reading.pending)
    api = setting.key.partition(".")[2]
    return shown[api] if api else shown
