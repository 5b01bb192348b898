"""Checks of what a GPU says it is waiting for."""

from __future__ import annotations

from typing import Iterator

from .._errors import Unsupported
from .._gpu import Gpu
from . import fields
from .options import Options
from .verdict import FAIL, NONE, REBOOT, RESET, WARN, CannotTell, Problem

NEEDS_RESET = Problem(FAIL, RESET, "the driver asks for a reset of the GPU.")
_NEEDS_REBOOT = Problem(FAIL, REBOOT, "the driver asks for a reboot of the node.")
_ACTIONS = {
    1: NEEDS_RESET,
    2: _NEEDS_REBOOT,
    3: Problem(FAIL, RESET, "the driver asks that its peer-to-peer traffic be stopped."),
    4: Problem(FAIL, RESET, "it runs at reduced capacity, and the driver asks for a reset once its jobs have ended."),
    5: Problem(FAIL, NONE, "the driver asks for the recovery of its IMEX domain."),
    6: Problem(FAIL, RESET, "the driver asks for a reset of its bus."),
    7: _NEEDS_REBOOT,
}


def recovery(gpu: Gpu, options: Options) -> Iterator[Problem]:
    action = fields.field(gpu, fields.RECOVERY_ACTION)
    if action:
        yield _ACTIONS.get(action, Problem(WARN, NONE, f"the driver asks for recovery action {action}, a new one."))


def pending_modes(gpu: Gpu, options: Options) -> Iterator[Problem]:
    modes = {}
    for name, call in (("ECC", "GetEccMode"), ("MIG", "GetMigMode")):
        try:
            modes[name] = gpu.call(call)
        except Unsupported:
            continue
    if not modes:
        raise CannotTell("the board has neither ECC nor MIG")
    for name, (current, pending) in modes.items():
        if current != pending:
            yield Problem(WARN, REBOOT, f"{name} mode will turn {'on' if pending else 'off'} at the next reboot.")
