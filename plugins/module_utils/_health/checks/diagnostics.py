"""A diagnostic test that failed. No counter shows such a fault, so it stays a finding until that test passes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from ..._base.durations import timestamp
from ..check import Check, Problem
from ..findings import FAIL

if TYPE_CHECKING:
    from ..node import Node


def failed_tests(node: Node) -> Iterator[Problem]:
    for gpu in node.selected:
        board = node.board(gpu)
        for name, record in board["tests"].items() if board else ():
            if record["status"] == FAIL:
                engine, _, test = name.rpartition(":")
                # DCGM has tests that only its level runs.
                again = f"--engine {engine} --level long" if engine else f"--tests {test}"
                gpus = "" if test == "peer" else f"--gpus {gpu.index} "  # A copy needs its other end.
                text = f"it failed the test {name} at {timestamp(record['time'])}: {record['message']}"
                cure = f"This ends when it passes: gpufleet diagnose {gpus}{again}."
                yield Problem(FAIL, record["remedy"], f"{text} {cure}", gpu)


CHECKS = (Check("diagnostics", on_node=[failed_tests]),)
