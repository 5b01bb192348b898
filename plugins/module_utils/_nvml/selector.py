"""The `gpus` option: which GPUs are meant. It needs no NVML: whatever has the attributes of a Gpu will do."""

from __future__ import annotations

import fnmatch
import re
from typing import Any, NamedTuple, Sequence

from .._base.errors import Invalid
from .._base.values import quoted

MAX_TERMS = 10_000
_ALLOWED = 'Allowed: all, or a list of 0, 0-3, GPU-<uuid>, "0000:07:00.0", serial:<number> and name:<pattern>.'
_UUID = re.compile(r"gpu-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BUS_ID = re.compile(r"(?:(?:0x)?([0-9a-f]{1,8}):)?(?:0x)?([0-9a-f]{1,2}):(?:0x)?([0-9a-f]{1,2})\.([0-7])")
_INDEX = r"(?:gpu ?)?([0-9]{1,4})"
_RANGE = re.compile(rf"{_INDEX} ?- ?{_INDEX}", re.IGNORECASE)


class Term(NamedTuple):
    """One item of a selector. `field` is all, or an attribute of a GPU; `value` is in lower case."""

    field: str
    value: str
    text: str

    def matches(self, gpu: Any) -> bool:
        if self.field == "all":
            return True
        own = getattr(gpu, self.field)
        if own is None:
            return False
        if self.field == "name":
            return fnmatch.fnmatchcase(own.lower(), self.value)
        return str(own).lower() == self.value

    def nearly_matches(self, gpu: Any) -> bool:
        """Whether a name fits some later words of the GPU's, as H100 does. Its first words may be another board."""
        if self.field != "name" or not gpu.name or self.matches(gpu):
            return False
        return fnmatch.fnmatchcase(f"{gpu.name.lower()} ", f"*[ -]{self.value.lstrip('*')}[ -]*")


class Selection(NamedTuple):
    """The selected GPUs, lost ones included, and a message for each term that matches nothing."""

    gpus: list[Any]
    unmatched: list[str]


def parse_selector(raw: Any, where: str = "gpus") -> list[Term]:
    items = ["all"] if raw is None else list(raw) if isinstance(raw, (list, tuple)) else [raw]
    parts = [part for item in items for part in (item.split(",") if isinstance(item, str) else [item])]
    if len(parts) > MAX_TERMS:
        raise Invalid(f"{where} has {len(parts)} items, and the limit is {MAX_TERMS}.")
    if not any(str(part).strip() for part in parts):
        raise Invalid(f"{where} is empty, so it selects no GPU. {_ALLOWED}")
    terms: list[Term] = []
    for part in parts:
        if str(part).strip():
            terms += [_term(one, where) for one in _expanded(part, where)]
        if len(terms) > MAX_TERMS:
            raise Invalid(f"{where} has ranges that name more GPUs than the limit of {MAX_TERMS}.")
    return terms


def _expanded(raw: Any, where: str) -> Sequence[Any]:
    """The indices of a range, or else the item alone."""
    ends = _RANGE.fullmatch(str(raw).strip())
    if not ends:
        return [raw]
    first, last = map(int, ends.groups())
    if first > last:
        raise Invalid(f"{where} has {quoted(raw)}, a range that runs backwards. Write {last}-{first}.")
    return range(first, last + 1)


def _term(raw: Any, where: str) -> Term:
    if isinstance(raw, float):
        raise Invalid(
            f"{where} has the decimal number {raw}. YAML reads an unquoted bus id as one, so quote it. {_ALLOWED}"
        )
    text = str(raw).strip()
    lower = text.lower()
    prefix, _, rest = (part.strip() for part in lower.partition(":"))
    index, bus = re.fullmatch(_INDEX, lower), _BUS_ID.fullmatch(lower)
    if lower == "all":
        return Term("all", "", text)
    if index:
        return Term("index", str(int(index[1])), text)
    if _UUID.fullmatch(lower):
        return Term("uuid", lower, text)
    if bus:
        return Term("pci_bus_id", "{:04x}:{:02x}:{:02x}.{}".format(*(int(n or "0", 16) for n in bus.groups())), text)
    if prefix in ("serial", "name") and rest:
        return Term(prefix, rest, text)
    raise Invalid(f"{where} has {quoted(raw)}, which is no way to name a GPU. {_ALLOWED}")


def select(terms: list[Term], gpus: list[Any]) -> Selection:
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
            hint = name_hint(term, gpus)
            unmatched.append(hint or f"gpus: {quoted(term.text)} matches no GPU. This node has: {present}.")
    return Selection([gpu for gpu in gpus if gpu.index in chosen], unmatched)


def name_hint(term: Term, gpus: list[Any]) -> str:
    """A message for a name that matches no GPU although it was clearly meant to, or else nothing."""
    near = next((gpu for gpu in gpus if term.nearly_matches(gpu)), None)
    if not near or any(map(term.matches, gpus)):
        return ""
    pattern = term.text.partition(":")[2].strip().strip("*")
    return (
        f"gpus: {quoted(term.text)} matches no GPU, since a pattern has to match a whole name, such as "
        f"{quoted(near.name)}. Did you mean name:*{pattern}*?"
    )
