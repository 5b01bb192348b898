"""MIG layouts in the policy's notation, and the MIG manager's configuration for them."""

from __future__ import annotations

import re
from typing import Any, List, NamedTuple

from ...module_utils._base.errors import Invalid
from ...module_utils._base.values import check_keys, is_blank, parse_whole_number, quoted
from ...module_utils._nvml.mig.layout import parse_layout
from .._kubernetes.trees import Tree, dump
from .settings import check_label_value, mapping

DISABLED, ENABLED = "all-disabled", "all-enabled"
MAX_GPUS = 32
# The manager makes these from each node's hardware, as long as it is given no configuration.
GENERATED = re.compile(r"all-(balanced|\d+g\.\d+gb[a-z.-]*)")


class Part(NamedTuple):
    gpus: list[int] | None  # None is all.
    slices: dict[str, int] | None  # None is MIG off.
    rest: bool = False  # `gpus` then has indices that a node may lack, which the manager passes over.

    def entry(self) -> Tree:
        entry = {"devices": self.gpus or "all", "mig-enabled": self.slices is not None}
        return entry if self.slices is None else {**entry, "mig-devices": self.slices}


Layout = List[Part]
STANDARD: dict[str, Layout] = {DISABLED: [Part(None, None)], ENABLED: [Part(None, {})]}


def read_layouts(raw: Tree) -> dict[str, Layout]:
    for name in raw:
        check_label_value(name, "gpu_operator_mig_layouts")
        if name in STANDARD:
            raise Invalid(f"gpu_operator_mig_layouts defines {name}, which is the operator's own. Choose another name.")
    return {name: read_layout(value, f"gpu_operator_mig_layouts.{name}") for name, value in raw.items()}


def read_layout(raw: Any, where: str) -> Layout:
    if not isinstance(raw, list) or not raw:
        return [Part(None, parse_layout(raw, where))]
    parts: Layout = []
    free = set(range(MAX_GPUS))
    for position, item in enumerate(raw):
        here = f"{where}[{position}]"
        check_keys(mapping(item, here), ["gpus", "mig"], here)
        if not item or is_blank(item.get("gpus")) or is_blank(item.get("mig")):
            raise Invalid(f"{here} needs both gpus and mig, as in {{gpus: [0, 1], mig: {{1g.10gb: 7}}}}.")
        gpus = _indices(item["gpus"], free, f"{here}.gpus")
        if not gpus or not gpus <= free:
            raise Invalid(f"{here}.gpus {quoted(item['gpus'])} names no GPU, or one that an earlier item names.")
        free -= gpus
        chosen = None if len(gpus) == MAX_GPUS else sorted(gpus)
        parts.append(Part(chosen, parse_layout(item["mig"], f"{here}.mig"), _keyword(item["gpus"]) == "rest"))
    return parts


def _keyword(raw: Any) -> str:
    return str(raw).strip().lower()


def _indices(raw: Any, free: set[int], where: str) -> set[int]:
    if _keyword(raw) in ("all", "rest"):
        return set(free if _keyword(raw) == "rest" else range(MAX_GPUS))
    try:
        return {
            parse_whole_number(index, where, 0, MAX_GPUS - 1) for index in (raw if isinstance(raw, list) else [raw])
        }
    except Invalid as error:
        raise Invalid(
            f"{where} is {quoted(raw)}. Allowed: all, rest, or a list of indices, 0-{MAX_GPUS - 1}."
        ) from error


def check_strategy(layout: Layout, strategy: str, where: str) -> None:
    kinds = {name for part in layout for name in part.slices or {}}
    if kinds and strategy == "none":
        raise Invalid(f"{where} makes MIG devices, which the strategy none hides. Set gpu_operator_mig_strategy.")
    if kinds and strategy == "single" and (len(kinds) > 1 or not all(part.slices for part in layout)):
        raise Invalid(
            f"{where} is not one profile on every GPU, which the MIG strategy single demands. "
            "Set gpu_operator_mig_strategy: mixed, or the node's own mig_strategy."
        )


def entries(layouts: dict[str, Layout]) -> Tree:
    return {name: [part.entry() for part in layout] for name, layout in {**STANDARD, **layouts}.items()}


def document(layouts: dict[str, Layout]) -> str:
    return dump({"version": "v1", "mig-configs": entries(layouts)})
