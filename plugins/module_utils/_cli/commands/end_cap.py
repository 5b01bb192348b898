"""Lift the power cap if its time is over.

The timer of a cap that has a duration runs this. The exit code is 1 where a lost GPU is still capped or the node is in
maintenance, and 2 where a limit could not be restored.
"""

from __future__ import annotations

import argparse
import sys

from ..._base import maintenance_record
from ..._policy.result import sentence
from ..._power.lift import end_cap_if_over
from .. import common
from ..exit_codes import FINE, WARNING


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_driver_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if maintenance_record.clients_stopped():
        print("The GPUs are left alone during this node's maintenance. The timer tries again.")
        return WARNING
    result = end_cap_if_over(common.driver(args))
    if result is None:
        print("No power cap is due to end.")
        return FINE
    for change in result["changes"]:
        print(f"Changed {sentence(change)}")
    for text in result["warnings"]:
        print(text, file=sys.stderr)
    if result["still_capped"]:
        return WARNING
    print("The power cap is lifted.")
    return FINE
