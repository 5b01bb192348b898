"""Edits of a JSON text that touch one member and no other byte."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple, Sequence

_DECODER = json.JSONDecoder()
_TOKEN = re.compile(r"[^\s,:]")


class _Member(NamedTuple):
    name: str
    start: int
    value: int
    end: int


def put(text: str, key: Sequence[str], value: Any) -> str:
    """Sets a member of a valid text, or removes it for None. A new one comes last, laid out like its neighbours."""
    return _put(text, text.index("{"), key, value)


def _put(text: str, opening: int, key: Sequence[str], value: Any) -> str:
    members, closing = _members(text, opening)
    # Of two members with one name, the last counts.
    at = max((at for at, member in enumerate(members) if member.name == key[0]), default=None)
    if at is None:
        for name in reversed(key[1:] if value is not None else ()):
            value = {name: value}
        return text if value is None else _added(text, opening, members, closing, key[0], value)
    member = members[at]
    if len(key) > 1:
        return _put(text, member.value, key[1:], value)
    if value is not None:
        return text[: member.value] + json.dumps(value) + text[member.end :]
    if at > 0:
        return text[: members[at - 1].end] + text[member.end :]
    return text[: member.start] + text[members[1].start :] if members[1:] else text[: opening + 1] + text[closing:]


def _members(text: str, opening: int) -> tuple[list[_Member], int]:
    """Those of the object that opens there, and where it closes."""
    members, at = [], _next(text, opening + 1)
    while text[at] != "}":
        name, name_end = _DECODER.raw_decode(text, at)
        value = _next(text, name_end)
        members.append(_Member(name, at, value, _DECODER.raw_decode(text, value)[1]))
        at = _next(text, members[-1].end)
    return members, at


def _next(text: str, at: int) -> int:
    return next(_TOKEN.finditer(text, at)).start()


def _added(text: str, opening: int, members: list[_Member], closing: int, name: str, value: Any) -> str:
    line_end = "\r\n" if "\r\n" in text else "\n"
    first = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    step = first[1] if first else "  "
    if members:
        end = members[-1].end
        gap = _blank_before(text, members[-1].start)
        if "\n" not in gap:
            return f"{text[:end]},{gap}{json.dumps(name)}: {json.dumps(value)}{text[end:]}"
        margin = line_end + gap.rpartition("\n")[2]
        return f"{text[:end]},{_lines(name, value, step, margin)}{text[end:]}"
    line = text[text.rfind("\n", 0, opening) + 1 : opening]
    margin = line_end + line[: len(line) - len(line.lstrip(" \t"))]
    return text[: opening + 1] + _lines(name, value, step, margin + step) + margin + text[closing:]


def _blank_before(text: str, at: int) -> str:
    return text[len(text[:at].rstrip()) : at]


def _lines(name: str, value: Any, step: str, margin: str) -> str:
    """A member with each of its lines behind the margin, which begins with a line end."""
    return f"\n{json.dumps(name)}: {json.dumps(value, indent=step)}".replace("\n", margin)
