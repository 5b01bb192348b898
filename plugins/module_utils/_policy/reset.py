"""The settings that a GPU reset wipes. They are on record from before it until each is read back."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, Iterable

from .._base.errors import GpuFleetError, Unsupported
from .._base.store import Document
from .ceiling import load_rule, set_limit
from .settings.base import Setting
from .settings.clocks import DefaultPair
from .settings.power import POWER_LIMIT

if TYPE_CHECKING:
    from .._nvml.gpu import Gpu


def _document(gpu: Gpu) -> Document:
    return Document(f"before_reset/{gpu.uuid}.json", False, settings=dict)


def unrestored(gpu: Gpu) -> dict[str, Any]:
    """By the key of the setting. It is empty unless a run is in a reset, or was cut short in one."""
    stored = (_document(gpu).load() or {"settings": {}})["settings"]
    return {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}


def store(gpu: Gpu, values: dict[str, Any]) -> None:
    _document(gpu).save({"settings": values} if values else None)


def forget(gpu: Gpu, setting: Setting[Any]) -> None:
    values = unrestored(gpu)
    if values.pop(setting.key, None) is not None:
        store(gpu, values)


def remember(gpu: Gpu, settings: Iterable[Setting[Any]]) -> None:
    values = {}
    for setting in settings:
        with contextlib.suppress(Unsupported):
            value = _power_request(gpu) if setting is POWER_LIMIT else setting.read(gpu)
            if value is not None and not isinstance(value, DefaultPair):  # A reset gives these anyway.
                values[setting.key] = value
    store(gpu, {**values, **unrestored(gpu)})


def _power_request(gpu: Gpu) -> int:
    rule, reading = load_rule(), POWER_LIMIT.observe(gpu)
    return reading.current if rule.unreadable else rule.last_request(gpu, reading).milliwatts


def restore(gpu: Gpu, settings: Iterable[Setting[Any]]) -> None:
    """Puts back all that it can, and raises if anything is left."""
    values, failures = unrestored(gpu), []
    for setting in (setting for setting in settings if setting.key in values):
        try:
            _restore(gpu, setting, values[setting.key])
            del values[setting.key]
        except GpuFleetError as error:
            failures.append(f"{setting.key} could not be put back after the GPU's reset: {error}")
    store(gpu, values)
    if failures:
        raise GpuFleetError("; ".join(failures))


def _restore(gpu: Gpu, setting: Setting[Any], value: Any) -> None:
    if setting is POWER_LIMIT:
        request = load_rule().last_request(gpu, POWER_LIMIT.observe(gpu))
        set_limit(gpu, request._replace(milliwatts=value), [])
    elif setting.readable:
        setting.ensure(gpu, value)
    else:
        setting.write(gpu, value)
