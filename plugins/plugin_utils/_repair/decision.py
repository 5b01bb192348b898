"""Whether a run takes a node up, and what it says of it. Everything here is pure."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ...module_utils._base import maintenance_record as records
from ...module_utils._base.maintenance_record import Record
from ...module_utils._health.findings import NONE
from ...module_utils._maintenance import claims
from ...module_utils._repair.assessment import FAILED_TEST, consent_text, missing_consent
from ...module_utils._repair.case import OWNER
from ...module_utils._repair.ladder import REMEDIES, in_words
from ...module_utils._repair.options import RepairOptions
from .._kubernetes.marks import Standing
from .._maintenance.repair import obstacle_of
from .result import DEFERRED, FAILED, NEEDS_CONSENT, NOT_ATTEMPTED, OK, QUARANTINED, REPAIRED, quarantine_text

if TYPE_CHECKING:
    from ...module_utils._repair.survey import Survey

_DRAIN_OK = "gpufleet_drain_ok"


class Situation(NamedTuple):
    survey: Survey
    record: Record | None
    standing: Standing
    options: RepairOptions
    has_scheduler: bool
    drain_ok: bool
    released: bool

    @property
    def is_ours(self) -> bool:
        return bool(self.record and self.record.owner == OWNER)

    @property
    def is_quarantined(self) -> bool:
        return bool(self.record and self.record.phase == records.QUARANTINED)

    @property
    def is_drained(self) -> bool:
        return bool(self.record or self.survey["hook_reason"])

    @property
    def others(self) -> str:
        """Why the node is not ours to touch."""
        reason = self.survey["other_reason"]
        return f"Someone else has it out of service: {reason}" if reason else obstacle_of(self.standing)


class Decision(NamedTuple):
    """With `enters`, the flow takes the node up, and the rest says how that is expected to end."""

    status: str
    message: str = ""
    enters: bool = False


def decide(seen: Situation) -> Decision:
    survey, record = seen.survey, seen.record
    if survey["other_run"]:
        return Decision(DEFERRED, f"Another run has this node ({claims.describe(survey['other_run'])}).")
    if record and seen.released:
        return Decision(REPAIRED, "It would return on your word.", enters=True)
    if seen.others:
        concerns_us = survey["faults"] or record
        return Decision(OK if not concerns_us else DEFERRED if seen.standing.upgrade else NOT_ATTEMPTED, seen.others)
    expected = _for_a_fault(seen) if survey["faults"] or survey["awaits_swap"] else _for_a_fit_node(seen)
    was_interrupted = record and seen.is_ours and record.phase not in (records.DEFERRED, records.QUARANTINED)
    return expected._replace(enters=True) if was_interrupted else expected


def _for_a_fit_node(seen: Situation) -> Decision:
    if seen.is_ours or seen.is_quarantined or (seen.survey["hook_reason"] and not seen.record):
        return Decision(REPAIRED, "It shows no fault, and would be verified and returned.", enters=True)
    if seen.survey["unchecked"]:
        return Decision(FAILED, f"It is not known to be healthy, as {seen.survey['unchecked']}")
    return Decision(OK)


def _for_a_fault(seen: Situation) -> Decision:
    survey, record, remedy = seen.survey, seen.record, seen.survey["remedy"]
    if remedy in REMEDIES:
        return _for_a_remedy(seen)
    if record and seen.is_quarantined:
        # Only a test that passes ends its finding.
        retests = remedy == NONE and all(fault["check"] == FAILED_TEST for fault in survey["faults"])
        message = quarantine_text(record.hold or record.why, survey["awaits_swap"])
        return Decision(
            QUARANTINED, message, enters=retests or (seen.drain_ok and not record.hold and not seen.is_ours)
        )
    if not seen.drain_ok:
        return Decision(NEEDS_CONSENT, f"It needs a quarantine, as {survey['why']}. That takes {_DRAIN_OK}.")
    return Decision(QUARANTINED, f"It would be quarantined, as {survey['why']}.", enters=True)


def _for_a_remedy(seen: Situation) -> Decision:
    remedy, why = seen.survey["remedy"], seen.survey["why"]
    lacks_drain = seen.has_scheduler and not seen.drain_ok and not seen.is_drained
    needs = " and ".join(filter(None, (_DRAIN_OK if lacks_drain else "", missing_consent(remedy, seen.options))))
    if needs:
        # Consent to drain is enough to keep new jobs off it.
        return Decision(NEEDS_CONSENT, consent_text(remedy, why, needs), enters=seen.drain_ok and not seen.record)
    return Decision(REPAIRED, f"It would get {in_words([remedy])}{f', as {why}' if why else ''}.", enters=True)
