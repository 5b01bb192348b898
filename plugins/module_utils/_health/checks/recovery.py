"""Checks of what a GPU says it is waiting for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from ..._nvml import fields
from ..check import Check, Problem
from ..findings import FAIL, NONE, REBOOT, RESET, WARN

if TYPE_CHECKING:
    from ..._nvml.gpu import Gpu
    from ..node import Node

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


def requested_action(action: int) -> Problem | None:
    """By the number that both NVML and XID 154 give."""
    unknown = Problem(WARN, NONE, f"the driver asks for recovery action {action}, a new one.")
    return _ACTIONS.get(action, unknown) if action else None


def recovery(node: Node, gpu: Gpu) -> Iterator[Problem]:
    problem = requested_action(fields.field(gpu, fields.RECOVERY_ACTION))
    if problem:
        yield problem


def ecc_mode(node: Node, gpu: Gpu) -> Iterator[Problem]:
    return _pending("ECC", *gpu.call("GetEccMode"))


def mig_mode(node: Node, gpu: Gpu) -> Iterator[Problem]:
    return _pending("MIG", *gpu.call("GetMigMode"))


def _pending(mode: str, current: int, pending: int) -> Iterator[Problem]:
    if current != pending:
        yield Problem(WARN, REBOOT, f"{mode} mode will turn {'on' if pending else 'off'} at the next reboot.")


CHECKS = (
    Check("recovery", on_gpu=[recovery], in_ledger=True, advisory=False),
    Check("pending_modes", on_gpu=[ecc_mode, mig_mode], advisory=False),
)
