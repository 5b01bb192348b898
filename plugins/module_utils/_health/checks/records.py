"""Files of ours that cannot be read or written. What they held is unknown, which is not the same as all being well."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from ..check import Check, Problem
from ..findings import NONE, WARN

if TYPE_CHECKING:
    from ..node import Node


def unreadable_files(node: Node) -> Iterator[Problem]:
    return (Problem(WARN, NONE, str(error)) for error in node.unreadable)


CHECKS = (Check("records", on_node=[unreadable_files], needs_driver=False),)
