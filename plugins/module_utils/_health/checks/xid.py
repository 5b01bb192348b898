"""The errors that the drivers report: XIDs of GPUs, and SXIDs of NVSwitches. NVML keeps no history of them."""

from __future__ import annotations

import re
from collections import Counter
from typing import TYPE_CHECKING, Any, Iterator, Sequence

from ..._base.values import parse_whole_number
from ..check import CannotTell, Check, Option, Problem, items
from ..findings import ERROR, FAIL, NONE, REBOOT, RESET, WARN, Process
from ..kernel_log import SXID, XID, Entry
from ..xid import table
from ..xid.recorded import recorded_xids
from .recovery import requested_action

if TYPE_CHECKING:
    from ..._nvml.gpu import Gpu
    from ..identity import Identity
    from ..node import Node
    from ..options import Options


def _codes(raw: Any, name: str) -> frozenset[int]:
    return frozenset(parse_whole_number(item, f"An item of {name}", most=99999) for item in items(raw, name))


IGNORE_XIDS: Option[frozenset[int]] = Option("ignore_xids", frozenset(), _codes, listed=True)
FAIL_XIDS: Option[frozenset[int]] = Option("fail_xids", frozenset(), _codes, listed=True)


def xids(node: Node) -> Iterator[Problem | CannotTell]:
    # Both sources, since the recorder misses what came before it, and the kernel's buffer drops old lines.
    recorded = node.read(recorded_xids)
    if node.no_log and (recorded is None or node.no_log.cause == ERROR):
        yield CannotTell(f"no XIDs are recorded. {node.no_log}", node.no_log.cause) if recorded is None else node.no_log
    counts = Counter(
        (node.at(uuid=event["uuid"]), event["xid"]) for event in recorded or () if event["time"] > node.cleared.time
    )
    lines: dict[tuple[Gpu | Identity, int], list[Entry]] = {}
    for entry in node.logged(XID):
        lines.setdefault((node.at(entry.slot), entry.code or 0), []).append(entry)
    counts |= Counter({key: len(entries) for key, entries in lines.items()})
    # A request for recovery follows from another XID, which says more.
    for gpu, code in sorted(counts, key=lambda key: key[1] == table.RECOVERY_ACTION):
        entries = lines.get((gpu, code), [])
        problem = judge(code, entries, node.options)
        if problem and node.concerns(gpu):
            named = {entry.pid: Process(pid=entry.pid, name=entry.process, job=None) for entry in entries if entry.pid}
            text = f"{problem.message}, {_times(counts[gpu, code])} since boot."
            yield problem._replace(message=text, about=gpu, processes=list(named.values()))


def judge(code: int, entries: Sequence[Entry], options: Options) -> Problem | None:
    """What an XID comes to. `entries` are its lines in the kernel's log, where there are any."""
    meaning: Problem | None = None if code in table.HARMLESS else table.MEANINGS.get(code, table.UNKNOWN)
    if code in table.NVLINK_EVENTS and any(map(_is_fatal, entries)):
        meaning = table.FATAL_NVLINK_EVENT
    elif code == table.RECOVERY_ACTION:
        # Only the last one holds: the driver also logs that it asks for nothing any more.
        action = re.search(r"\bto 0x([0-9a-f]+)", entries[-1].text) if entries else None
        meaning = requested_action(int(action[1], 16)) if action else None
    if code in options[FAIL_XIDS]:
        meaning = meaning or table.UNKNOWN
        meaning = meaning._replace(severity=FAIL, remedy=RESET if meaning.remedy == NONE else meaning.remedy)
    if meaning is None or code in options[IGNORE_XIDS]:
        return None
    advisory = code == table.RECOVERY_ACTION and meaning.severity == WARN
    return meaning._replace(message=f"XID {code} ({meaning.message.rstrip('.')})", code=code, advisory=advisory)


def sxids(node: Node) -> Iterator[Problem]:
    if node.no_log:
        raise node.no_log
    fatal: dict[int, list[Entry]] = {}
    for entry in node.logged(SXID):
        code = entry.code or 0
        always = code in table.ALWAYS_FATAL_SXIDS or code in node.options[FAIL_XIDS]
        # The lines that follow one with the register values say neither fatal nor non-fatal.
        if (_is_fatal(entry) or always) and code not in node.options[IGNORE_XIDS]:
            fatal.setdefault(code, []).append(entry)
    for code, entries in fatal.items():
        switches = ", ".join(sorted({str(entry.slot) for entry in entries}))
        # A reset would have to take all GPUs and switches at once, which is no gentler.
        yield Problem(FAIL, REBOOT, f"SXID {code} ({entries[0].text[:80]}) on the NVSwitch at {switches}.", code=code)


def _is_fatal(entry: Entry) -> bool:
    return bool(re.search(r"(?<![\w-])Fatal\b", entry.text))


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


CHECKS = (
    Check("xid", on_node=[xids], options=[IGNORE_XIDS, FAIL_XIDS], needs_driver=False, in_ledger=True, advisory=False),
    Check("sxid", on_node=[sxids], needs_driver=False, in_ledger=True),
)
