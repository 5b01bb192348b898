"""A case on one page, for the vendor. It names no user, process or job."""

from __future__ import annotations

import re
import textwrap
from typing import TYPE_CHECKING, Iterable, Iterator, Mapping, NamedTuple, Sequence

from ...module_utils._base.durations import timestamp
from ...module_utils._health import ledger
from ...module_utils._health.findings import FAIL

if TYPE_CHECKING:
    from ...module_utils._health.findings import Finding
    from ...module_utils._repair.evidence import Facts
    from ...module_utils._repair.ladder import Attempt

_WIDTH, _MOST_BOARDS, _MOST_LINES = 100, 2, 5
# The driver's lines name the process that it blames.
_PROCESS = re.compile(r"pid=[^,]*, (?:name=(?:\\x..|.){0,15}, )?")
_OF_THE_DRIVER = re.compile(r"\[[0-9.]+\] (?:NVRM|nvidia-nvswitch)")
_A_FAULT = re.compile(r"Xid|fallen off|failed")


class Story(NamedTuple):
    """`facts` has each stage's, the fault's first."""

    host: str
    since: str
    facts: Sequence[Facts]
    attempts: Sequence[Attempt]
    outcome: str
    files: Sequence[str]


def page(story: Story) -> str:
    first = story.facts[0]
    faults = _faults(story.facts)
    boards = list({fault["uuid"]: fault for fault in faults if fault["uuid"]}.values())
    machine = {**first["machine"], "driver": first["driver_version"] or "unknown"}
    sections = {
        "Outcome": [story.outcome],
        "Machine": [_pairs(machine)],
        "Faults": _few(map(_fault, faults)) or ["Health found none when the evidence was kept."],
        **{f"Board {fault['serial'] or fault['uuid']}": _board(fault, story.facts) for fault in boards[:_MOST_BOARDS]},
        "Further boards": _few(str(fault["serial"] or fault["uuid"]) for fault in boards[_MOST_BOARDS:]),
        "Remedies tried": [f"{timestamp(one['time'])} {one['remedy'].replace('_', ' ')}" for one in story.attempts],
        "Kernel log": _few(_kernel_lines(first)),
        "Not collected": [f"{name}: {why.splitlines()[-1]}" for name, why in first["gaps"].items()],
        "Files": [", ".join(story.files)],
    }
    lines = [f"GPU fault report for {story.host}", f"Out of service since {story.since}"]
    for heading, texts in sections.items():
        lines += ["", heading] if texts else []
        for text in texts:
            lines += textwrap.wrap(text, _WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False)
    return "\n".join(lines) + "\n"


def _faults(stages: Sequence[Facts]) -> list[Finding]:
    found: dict[tuple[str, str | None, int | None], Finding] = {}
    for facts in stages:
        for one in facts["health"]["findings"] if facts["health"] else ():
            if one["severity"] == FAIL:
                found.setdefault((one["check"], one["uuid"], one["code"]), one)
    return list(found.values())


def _fault(fault: Finding) -> str:
    return f"{fault['check']}: " + (f"{fault['pci_bus_id']}: " if fault["pci_bus_id"] else "") + fault["summary"]


def _board(fault: Finding, stages: Sequence[Facts]) -> list[str]:
    """A lost GPU tells nothing of itself, so the first stage counts at which it answered."""
    seen = [(facts["time"], gpu) for facts in stages for gpu in facts["gpus"] if gpu["uuid"] == fault["uuid"]]
    answered = next(((time, gpu) for time, gpu in seen if not gpu["error"]), None)
    known = (stages[-1]["ledger"] or {"boards": {}})["boards"].get(fault["uuid"], {})
    identity = {
        "model": known.get("name"),
        "serial": fault["serial"],
        "UUID": fault["uuid"],
        "bus": fault["pci_bus_id"],
    }
    lines = [_pairs(identity)]
    if answered:
        lines += [_pairs(answered[1]["versions"]), f"At {answered[0]}: {_pairs(answered[1]['counters'])}"]
    else:
        lines.append("It did not answer, so its part number, firmware and counters could not be read.")
    events = [event for event in known.get("events", ()) if event["kind"] == ledger.FAULT]
    history = [f"{timestamp(event['time'])} {event['what']} {event['code'] or ''}".strip() for event in events]
    return [*lines, f"Faults on record: {len(history)}. The last: {'; '.join(history[-_MOST_LINES:]) or 'none'}"]


def _kernel_lines(facts: Facts) -> Iterator[str]:
    lines = (line for line in facts["kernel_lines"] if _OF_THE_DRIVER.match(line) and _A_FAULT.search(line))
    return (_PROCESS.sub("", line) for line in lines)


def _pairs(values: Mapping[str, object]) -> str:
    return "; ".join(f"{name.replace('_', ' ')} {value}" for name, value in values.items() if value is not None)


def _few(texts: Iterable[str]) -> list[str]:
    found = list(texts)
    return found if len(found) <= _MOST_LINES else [*found[:_MOST_LINES], f"and {len(found) - _MOST_LINES} more"]
