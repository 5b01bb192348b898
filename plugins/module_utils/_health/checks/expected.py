"""The driver, the model and the VBIOS that the site expects. They only warn: a fleet is mixed during an upgrade."""

from __future__ import annotations

import fnmatch
from typing import TYPE_CHECKING, Any, Iterator

from ..._base.errors import Invalid
from ..._base.values import quoted
from ..check import CannotTell, Check, Option, Problem, items
from ..findings import NONE, WARN

if TYPE_CHECKING:
    from ..._nvml.gpu import Gpu
    from ..node import Node


def _patterns(raw: Any, name: str) -> list[str]:
    found = items(raw, name, r"[^,\s][^,]*")
    for item in found:
        if type(item) is not int and not isinstance(item, str):
            hint = " YAML drops the last 0 of a decimal number, so quote it." if isinstance(item, float) else ""
            raise Invalid(f"{name} has {quoted(item)}.{hint} Allowed: text, or a list of texts, where * is a wildcard.")
    return [" ".join(str(item).split()) for item in found]


DRIVER: Option[list[str]] = Option("expected_driver", [], _patterns, listed=True)
MODEL: Option[list[str]] = Option("expected_model", [], _patterns, listed=True)
VBIOS: Option[list[str]] = Option("expected_vbios", [], _patterns, listed=True)


def driver(node: Node) -> Iterator[Problem]:
    if not any(node.options[option] for option in (DRIVER, MODEL, VBIOS)):
        raise CannotTell("expected_driver, expected_model and expected_vbios are not set")
    if node.options[DRIVER] and node.nvml:
        found = node.nvml.call("nvmlSystemGetDriverVersion")
        if not _is_version(found, node.options[DRIVER]):
            yield _unexpected("The driver", found, node.options[DRIVER])


def model(node: Node, gpu: Gpu) -> Iterator[Problem]:
    if node.options[MODEL]:
        found = gpu.name or gpu.call("GetName")
        # By whole words, so that A100 is met by NVIDIA A100-SXM4-40GB, and A10 is not.
        if not any(fnmatch.fnmatchcase(_words(found), f"*{_words(wanted)}*") for wanted in node.options[MODEL]):
            yield _unexpected("its model", found, node.options[MODEL])


def vbios(node: Node, gpu: Gpu) -> Iterator[Problem]:
    if node.options[VBIOS]:
        found = gpu.call("GetVbiosVersion")
        if not _is_version(found, node.options[VBIOS]):
            yield _unexpected("its VBIOS", found, node.options[VBIOS])


def _words(name: str) -> str:
    return f" {name.lower().replace('-', ' ')} "


def _is_version(found: str, patterns: list[str]) -> bool:
    """580 is met by 580.95.05."""
    return any(fnmatch.fnmatchcase(f"{found.lower()}.", f"{pattern.lower()}.*") for pattern in patterns)


def _unexpected(what: str, found: str, patterns: list[str]) -> Problem:
    return Problem(WARN, NONE, f"{what} is {found}, and {' or '.join(patterns)} is expected.")


CHECKS = (Check("expected", on_gpu=[model, vbios], on_node=[driver], options=[DRIVER, MODEL, VBIOS]),)
