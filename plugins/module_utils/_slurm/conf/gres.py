"""The value of a node's Gres=: name[:type][:no_consume]:count, separated by commas."""

from __future__ import annotations

import re
from typing import Any, NamedTuple, Sequence

from ..._base.errors import Invalid
from ..._base.values import is_blank, quoted

TYPE = r"[A-Za-z0-9][A-Za-z0-9_.+-]*"
_COUNT = r"([0-9]{1,19})(?:([KMGTP])B?)?"
_DESIRED = re.compile(rf"[A-Za-z][A-Za-z0-9_.-]*(?:(?::{TYPE})?(?::no_consume)?:{_COUNT})?", re.IGNORECASE | re.ASCII)


class Gres(NamedTuple):
    name: str
    type: str | None
    amount: int
    consumable: bool
    text: str


def parse(value: str | None) -> list[Gres]:
    """Reads what a site or scontrol wrote. scontrol adds sockets, as in gpu:a100:4(S:0-1)."""
    entries = []
    for text in filter(None, map(str.strip, re.sub(r"\([^()]*\)", "", value or "").split(","))):
        name, *rest = text.split(":")
        count = re.fullmatch(_COUNT, rest[-1], re.IGNORECASE) if rest else None
        amount = int(count[1]) * 1024 ** " KMGTP".index((count[2] or " ").upper()) if count else 1
        types = [part for part in (rest[:-1] if count else rest) if part.lower() != "no_consume"]
        entries.append(Gres(name.lower(), types[0] if types else None, amount, ":no_consume" not in text.lower(), text))
    return entries


def parse_desired(value: Any, node: str) -> list[Gres]:
    """Reads what a user asks for, as text or as a list."""
    texts = [] if is_blank(value) else value if isinstance(value, list) else [value]
    for text in texts:
        if not isinstance(text, str) or not all(_DESIRED.fullmatch(part.strip()) for part in text.split(",")):
            raise Invalid(
                f"The gres {quoted(text)} of node {node} is not name[:type]:count. "
                "Allowed: gpu:4, gpu:a100:4, several with commas between them, and a count of 0 to remove one."
            )
    desired = parse(",".join(texts))
    for name in {entry.name for entry in desired}:
        if len({entry.type is None for entry in desired if entry.name == name and entry.amount}) > 1:
            raise Invalid(
                f"The gres {quoted(value)} of node {node} has {name} both with and without a type, "
                "which Slurm refuses. Give all of them a type, or none."
            )
    return desired


def merge(current: Sequence[Gres], desired: Sequence[Gres]) -> list[Gres]:
    """A node's gres with the desired ones. Each desired name is replaced where it stands; other names stay."""
    merged = list(current)
    for name in dict.fromkeys(entry.name for entry in desired):
        old = [entry for entry in merged if entry.name == name]
        asked = [entry for entry in desired if entry.name == name]
        new = [entry for entry in asked if entry.amount]
        if not new and all(entry.type for entry in asked):
            dropped = {(entry.type or "").lower() for entry in asked}
            new = [entry for entry in old if (entry.type or "").lower() not in dropped]
        if [entry[:4] for entry in old] != [entry[:4] for entry in new]:
            place = merged.index(old[0]) if old else len(merged)
            merged = [entry for entry in merged if entry.name != name]
            merged[place:place] = new
    return merged


def counts(entries: Sequence[Gres], names: Sequence[str]) -> dict[tuple[str, str], int]:
    """The total for each name and type, of the given names."""
    found: dict[tuple[str, str], int] = {}
    for entry in entries:
        if entry.name in names and entry.amount:
            key = (entry.name, (entry.type or "").lower())
            found[key] = found.get(key, 0) + entry.amount
    return found


def totals(entries: Sequence[Gres], names: Sequence[str]) -> dict[tuple[str, str], int]:
    """Like `counts`, without the types that Slurm gives to shard and mps by itself."""
    return counts([entry if entry.name == "gpu" else entry._replace(type=None) for entry in entries], names)


def render(entries: Sequence[Gres]) -> str:
    return ",".join(entry.text for entry in entries)
