"""The `gpus` option: which GPUs are meant."""

from __future__ import annotations

import fnmatch
import re
from typing import TYPE_CHECKING, Any, NamedTuple

from ._errors import Invalid
from ._text import shown

if TYPE_CHECKING:
    from ._gpu import Gpu

MAX_TERMS = 10_000
_ALLOWED = 'Allowed: all, or a list of index, GPU-<uuid>, "0000:07:00.0", serial:<number> and name:<pattern>.'
_UUID = re.compile(r"gpu-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BUS_ID = re.compile(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{1,2}):([0-9a-f]{1,2})\.([0-7])")


class Term(NamedTuple):
    """One item of a selector. `field` is all, or an attribute of a GPU; `value` is in lower case."""

    field: str
    value: str
    text: str

    def matches(self, gpu: Gpu) -> bool:
        if self.field == "all":
            return True
        own = getattr(gpu, self.field)
        if own is None:
            return False
        if self.field == "name":
            return fnmatch.fnmatchcase(own.lower(), self.value)
        return str(own).lower() == self.value


class Selection(NamedTuple):
    """The selected GPUs, lost ones included, and a message for each term that matches nothing."""

    gpus: list[Gpu]
    unmatched: list[str]


def parse_selector(raw: Any, where: str = "gpus") -> list[Term]:
    items = ["all"] if raw is None else list(raw) if isinstance(raw, (list, tuple)) else [raw]
    parts = [part for item in items for part in (item.split(",") if isinstance(item, str) else [item])]
    if len(parts) > MAX_TERMS:
        raise Invalid(f"{where} has {len(parts)} items, and the limit is {MAX_TERMS}.")
    if not any(str(part).strip() for part in parts):
        raise Invalid(f"{where} is empty, so it selects no GPU. {_ALLOWED}")
    return [_term(part, where) for part in parts if str(part).strip()]


def _term(raw: Any, where: str) -> Term:
    if isinstance(raw, float):
        raise Invalid(
            f"{where} has the decimal number {raw}. YAML reads an unquoted bus id as one, so quote it. {_ALLOWED}"
        )
    text = str(raw).strip()
    lower = text.lower()
    prefix, _, rest = (part.strip() for part in lower.partition(":"))
    bus = _BUS_ID.fullmatch(lower)
    if lower == "all":
        return Term("all", "", text)
    if re.fullmatch(r"[0-9]{1,4}", lower):
        return Term("index", str(int(lower)), text)
    if _UUID.fullmatch(lower):
        return Term("uuid", lower, text)
    if bus:
        return Term("pci_bus_id", "{:04x}:{:02x}:{:02x}.{}".format(*(int(n or "0", 16) for n in bus.groups())), text)
    if prefix in ("serial", "name") and rest:
        return Term(prefix, rest, text)
    raise Invalid(f"{where} has {shown(raw)}, which is no way to name a GPU. {_ALLOWED}")


def select(terms: list[Term], gpus: list[Gpu]) -> Selection:
    chosen: set[int] = set()
    unmatched = []
    for term in terms:
        # A term that fits no GPU may mean a lost one, which no longer says who it is.
        found = [gpu for gpu in gpus if term.matches(gpu)] or [
            gpu for gpu in gpus if gpu.error and getattr(gpu, term.field) is None
        ]
        chosen.update(gpu.index for gpu in found)
        if not found:
            present = "; ".join(f"{gpu.label} at {gpu.pci_bus_id}" for gpu in gpus) or "none"
            unmatched.append(f"gpus: {shown(term.text)} matches no GPU. This node has: {present}.")
    return Selection([gpu for gpu in gpus if gpu.index in chosen], unmatched)
