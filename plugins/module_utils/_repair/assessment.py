"""What is wrong with a node, and what to do about it next. The plan and every step of a repair ask here."""

from __future__ import annotations

import contextlib
from typing import NamedTuple, Sequence

from .._base.errors import GpuFleetError
from .._base.polling import poll
from .._health import findings, ledger
from .._health.check import Problem
from .._health.findings import FAIL, NONE, REBOOT, RESET, Finding, Health
from .._health.identity import Identity
from .._health.run import examine
from .._health.verdict import Verdict
from .._nvml.gpu import discover
from .._nvml.session import Nvml, NvmlOptions
from .._nvml.worker import with_nvml
from . import case as cases
from . import ladder, reset_rules
from .case import Case, Suspect
from .ladder import QUARANTINE, Attempt, Choice
from .options import RepairOptions

FAILED_TEST = "diagnostics"
# Health itself turns links that are still starting into a failure, sooner than this.
_LONGEST_START = 1200


class Sight(NamedTuple):
    """`unchecked` says why the node is not proved healthy, even without a fault."""

    faults: list[Finding]
    unchecked: str
    # The case's boards in whose slot there is another.
    replaced: list[str]


def look(nvml_options: NvmlOptions, options: RepairOptions, case: Case, remember: bool, patient: bool = False) -> Sight:
    """It leaves out the XIDs and the failed tests from before the case's last remedy."""

    def once() -> Health:
        return examine(nvml_options, dict(options.health), remember=remember, after_mark=cases.has_reset(case))

    def is_settled(health: Health) -> bool:
        return not findings.starting(health) or bool(_faults(health, options, case))

    health = poll(once, is_settled, _LONGEST_START if patient else 0, longest_pause=10)
    gaps = [*findings.errors(health), *(findings.starting(health) if patient else ())]
    unchecked = f"the check {gaps[0]['check']} gave no answer: {gaps[0]['reason']}" if gaps else ""
    replaced, missing = _whereabouts(nvml_options, case.suspects)
    return Sight(_faults(health, options, case) or _as_faults(missing), unchecked, replaced)


def _faults(health: Health, options: RepairOptions, case: Case) -> list[Finding]:
    return [
        one
        for one in health["findings"]
        if one["severity"] == FAIL or (options.fails_on_warning and not one["advisory"])
        if not (case.untested and one["check"] == FAILED_TEST)
    ]


def _whereabouts(nvml_options: NvmlOptions, suspects: Sequence[Suspect]) -> tuple[list[str], list[Suspect]]:
    """The suspects that were replaced, and those that have left an empty slot."""
    if not suspects:
        return [], []
    listed: list[Identity] = []
    with contextlib.suppress(GpuFleetError):  # Health reports the driver.
        listed = with_nvml(nvml_options, _identities, isolate=True)
    slots = {gpu.pci_bus_id for gpu in listed if gpu.uuid}
    gone = [one for one in suspects if one["uuid"] not in {gpu.uuid for gpu in listed}]
    missing = [one for one in gone if one["pci_bus_id"] not in slots]
    return [one["uuid"] for one in gone if one not in missing], missing


def _identities(nvml: Nvml) -> list[Identity]:
    return [Identity(gpu.index, gpu.uuid, gpu.name, gpu.serial, gpu.pci_bus_id) for gpu in discover(nvml)]


def _as_faults(missing: Sequence[Suspect]) -> list[Finding]:
    """A board that is dead for good is often not listed after a reboot, and then nothing logs a fault."""
    verdict = Verdict()
    for one in missing:
        board = Identity(None, one["uuid"], None, one["serial"], one["pci_bus_id"])
        verdict.find("lost", board, Problem(FAIL, REBOOT, "the driver does not list it any more."))
    return verdict.result()["findings"]


def updated(case: Case, sight: Sight) -> Case:
    """The case without the boards that have gone, and with those that are at fault."""
    suspects = {one["uuid"]: one for one in case.suspects if one["uuid"] not in sight.replaced}
    for fault in sight.faults:
        if fault["uuid"] and fault["pci_bus_id"]:
            new = Suspect(
                uuid=fault["uuid"], index=fault["index"], serial=fault["serial"], pci_bus_id=fault["pci_bus_id"]
            )
            suspects.setdefault(fault["uuid"], new)
    return case._replace(
        suspects=list(suspects.values()),
        to_swap=[uuid for uuid in case.to_swap if uuid not in sight.replaced],
        first_attempt=len(case.attempts) if sight.replaced else case.first_attempt,
    )


def choose(
    nvml_options: NvmlOptions,
    options: RepairOptions,
    case: Case,
    faults: Sequence[Finding],
    no_reset: str = "",
    unentered: Sequence[Attempt] = (),
) -> Choice:
    """Raises FileError for a ledger that cannot be read: without it, nothing would stop a loop of reboots."""
    if case.to_swap:
        return Choice(QUARANTINE, needs_swap=True)
    if not faults:
        return Choice(NONE)
    history = cases.history(case, ledger.load(), options.limits.days, unentered)
    choice = ladder.choose(faults, history, options.limits, no_reset)
    if choice.remedy == RESET:
        try:
            reset_rules.plan(nvml_options, boards_of(choice), options.driver_root)
        except reset_rules.NoReset as error:
            return ladder.choose(faults, history, options.limits, str(error))
    return choice


def boards_of(choice: Choice) -> list[str | None]:
    return list(dict.fromkeys(fault["uuid"] for fault in choice.faults))


def missing_consent(remedy: str, options: RepairOptions) -> str:
    """The variable that this remedy lacks, if any."""
    if remedy == RESET and not options.reset_ok:
        return "gpufleet_reset_ok"
    return "gpufleet_reboot_ok" if remedy in ladder.RESTARTS and not options.reboot_ok else ""


def consent_text(remedy: str, why: str, needs: str) -> str:
    return f"It needs {ladder.in_words([remedy])}{f', as {why}' if why else ''}. That takes {needs}."


def quarantine_reason(choice: Choice) -> str:
    """The serials come first, since a scheduler cuts a long reason."""
    if not choice.needs_swap:
        return f"{findings.headline(choice.faults).rstrip('.')}; {choice.why}"
    serials = dict.fromkeys(f"serial {one['serial']}" if one["serial"] else str(one["uuid"]) for one in choice.faults)
    first = choice.faults[0]
    place = f"GPU {first['index']}" if first["index"] is not None else "the GPU"
    what = f"{first['check']}: {place} at {first['pci_bus_id']}: {first['summary'].rstrip('.')}"
    return f"replace {', '.join(serials)}: {choice.why}; {what}"
