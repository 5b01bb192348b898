"""The results that other packages see. Import them under TYPE_CHECKING, so that no run pays for them."""

from __future__ import annotations

from typing import Any, TypedDict


class GpuRow(TypedDict):
    index: int
    uuid: str | None


class ReasonRow(GpuRow):
    reason: str


class SettingRow(GpuRow):
    setting: str


class SkippedRow(SettingRow):
    reason: str


class ChangeRow(SettingRow):
    before: Any
    after: Any
    disruptive: bool


class PlanError(TypedDict):
    """Something that could not be applied. It need not be about one GPU, or one setting."""

    index: int | None
    uuid: str | None
    setting: str | None
    message: str


class Report(TypedDict):
    """What a policy changed, or would change."""

    changed: bool
    changes: list[ChangeRow]
    unsupported: list[SkippedRow]
    lost: list[ReasonRow]
    held: list[SkippedRow]
    reboot_required: bool
    pending: list[SettingRow]
    warnings: list[str]
    diff: dict[str, str]


class Drift(Report):
    errors: list[PlanError]
    denied: list[PlanError]  # Those of the errors that only lack root.
    postponed: list[ChangeRow]


class BudgetInWatts(TypedDict):
    groups: dict[str, float]
    shares: dict[str, float]  # By UUID.


class Ceilings(TypedDict):
    power_cap: str | None
    power_cap_until: str | None
    power_budget: BudgetInWatts | None


class GpuFacts(GpuRow):
    name: str | None
    serial: str | None
    pci_bus_id: str | None
    minor: int | None
    memory_mib: int | None
    vbios: str | None
    error: str | None
    settings: dict[str, Any]
    pending: dict[str, Any]
    limits: dict[str, Any]
    module_power_limit: dict[str, float] | None
    mig_devices: list[dict[str, Any]]


class Facts(TypedDict):
    driver_version: str | None
    cuda_version: str | None
    error: str | None
    gpus: list[GpuFacts]


class ObservedGpu(TypedDict):
    """`settings` is by each setting's key. One that the board lacks is missing, and one that is not known is None."""

    index: int
    name: str | None
    error: str | None
    settings: dict[str, Any]


class Observed(TypedDict):
    driver_version: str
    gpus: list[ObservedGpu]
