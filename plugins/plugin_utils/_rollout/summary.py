"""The lines of a summary that every playbook shares. They have to fit a screen for 1,000 hosts too."""

from __future__ import annotations

import re
import time
from typing import TYPE_CHECKING, Iterable, Mapping

from ...module_utils._base.values import listed
from ...module_utils._maintenance.scheduler import NONE
from ...module_utils._slurm.conf import hostlist
from .outcome import Row

if TYPE_CHECKING:
    from ...module_utils._maintenance.scheduler import Job

INDENT = "    "
MOST_KINDS = 8
_LONGEST_LIST = 400
_MOST_NUMBERS = 6
_HEADINGS = {
    "no_gpu": "Left alone, since they have no GPU",
    "reboot_required": "Need a reboot",
    "deferred": "Deferred",
    "not_attempted": "Not attempted",
    "quarantined": "Quarantined",
    "failed": "Failed",
    "unreachable": "Unreachable",
}
# What makes one error read differently on each host: a GPU's UUID, serial and bus id, and a time.
_PARTICULARS = re.compile(
    r"(?:, )?(?:GPU-[0-9a-f-]{36}|serial \w+|\b[0-9A-Fa-f]{4,8}:\w\w:\w\w\.\d)| since 2\d{3}-\S+Z"
)


def fold(names: Iterable[str]) -> str:
    """gpu01.lab to gpu16.lab as gpu[01-16].lab."""
    unique = set(names)
    text = min((_fold_at(unique, place) for place in range(_MOST_NUMBERS)), key=len)
    if len(text) <= _LONGEST_LIST:
        return text
    return f"{text[:_LONGEST_LIST].rpartition(',')[0]},... ({len(unique)} hosts)"


def _fold_at(names: Iterable[str], place: int) -> str:
    """Folds each name's first number, or its second and so on. Slurm's ranges know only a number at the end."""
    groups: dict[tuple[str, str], list[str]] = {}
    for name in names:
        numbers = list(re.finditer(r"[0-9]+", name))
        start, end = numbers[min(place, len(numbers) - 1)].span() if numbers else (len(name), len(name))
        groups.setdefault((name[:start], name[end:]), []).append(name[:end])
    folded = []
    for (_, suffix), heads in sorted(groups.items()):
        folded.append(hostlist.host_range(heads) + suffix)
    return ", ".join(folded)


def _grouped(messages: Mapping[str, str]) -> list[tuple[str, list[str]]]:
    """Each distinct message with its hosts, the most frequent first. Only a single host's keeps its particulars."""
    groups: dict[str, list[str]] = {}
    for name, message in messages.items():
        general = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", "HOST", _PARTICULARS.sub("", message))
        groups.setdefault(general.replace(" ()", ""), []).append(name)
    ranked = sorted(groups.items(), key=lambda group: -len(group[1]))
    return [(messages[names[0]] if len(names) == 1 else text, names) for text, names in ranked]


def by_message(messages: Mapping[str, str]) -> list[str]:
    """A line for each distinct message, which begins with its hosts."""
    groups = _grouped(messages)
    lines = [f"{fold(names)}: {text}" for text, names in groups[:MOST_KINDS]]
    rest = [name for _, names in groups[MOST_KINDS:] for name in names]
    return [*lines, f"{fold(rest)}: other reasons. Run with --limit to see them."] if rest else lines


def section(heading: str, messages: Mapping[str, str]) -> list[str]:
    """A heading with its hosts, and below it why."""
    if not messages:
        return []
    told = {name: " ".join(text.split()) for name, text in messages.items() if text}
    groups = _grouped(told)
    reasons = [groups[0][0]] if len(groups) == 1 and len(told) == len(messages) else by_message(told)
    return [f"{heading}: {fold(messages)}", *(INDENT + reason for reason in reasons)]


def by_status(rows: Mapping[str, Row], name_steps: bool) -> list[str]:
    sections: dict[str, dict[str, str]] = {}
    for status, heading in _HEADINGS.items():
        for name, row in rows.items():
            if row["status"] == status:
                where = f" at {row['step']}" if name_steps and status in ("failed", "deferred") else ""
                sections.setdefault(heading + where, {})[name] = re.sub(f"^{heading}: ", "", row.get("message", ""))
    return [line for heading, messages in sections.items() for line in section(heading, messages)]


def out_of_service(rows: Mapping[str, Row]) -> list[str]:
    messages = {}
    for name, row in rows.items():
        record = row.get("out_of_service")
        if record:
            is_told = record["why"].rstrip(".") in row.get("message", "")
            origin = f", taken out by {record['owner']} since {record['since']}" if record["since"] else ""
            messages[name] = f"{record['phase']}{origin}" + ("" if is_told else f": {record['why']}")
    return section("Out of service", messages)


def lists(hosts: Mapping[str, Iterable[str]]) -> list[str]:
    """A line for each heading that has hosts."""
    return [f"{heading}: {folded}" for heading, names in hosts.items() if (folded := fold(names))]


def foreseen(rows: Mapping[str, Row]) -> list[str]:
    """What a real run would take away from the hosts' users."""
    changes: dict[str, list[str]] = {}
    for name, row in rows.items():
        if row.get("settings"):
            changes.setdefault(f"Would change {', '.join(row['settings'])}", []).append(name)
    taken_out = {name: row.get("scheduler") for name, row in rows.items() if row.get("drained")}
    disruptions = {
        "Would drain": [name for name, scheduler in taken_out.items() if scheduler != NONE],
        "Would go on without a drain": [name for name, scheduler in taken_out.items() if scheduler == NONE],
        "Would reboot": [name for name, row in rows.items() if row.get("rebooted")],
    }
    jobs = {name: listed(map(_job, row["jobs"]), "; ") for name, row in rows.items() if row.get("jobs")}
    return [*lists(changes), *lists(disruptions), *section("Jobs or pods in the way", jobs)]


def _job(job: Job) -> str:
    ends = time.strftime("until %Y-%m-%d %H:%M UTC", time.gmtime(job["ends"])) if job["ends"] else ""
    return " ".join(filter(None, (job["name"], job["note"], ends)))
