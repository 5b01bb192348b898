"""The GPUs against the stored policy and power cap, and what the last unattended run could not apply."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterator, Mapping

from ..._policy.documents import anything_to_apply, load_apply_errors
from ..check import CannotTell, Check, Problem
from ..findings import DENIED, NONE, REBOOT, WARN

if TYPE_CHECKING:
    from ..._nvml.gpu import Gpu
    from ..node import Node


def settings(node: Node) -> Iterator[Problem | CannotTell]:
    # The check `lost` speaks for a lost GPU.
    gpus: dict[int | None, Gpu | None] = {None: None, **{gpu.index: gpu for gpu in node.selected if not gpu.error}}
    unattended = node.read(load_apply_errors) or []
    if node.nvml and anything_to_apply():
        # Only a node with a policy pays for these imports.
        from ..._policy.apply import drift
        from ..._policy.result import notation

        found = drift(node.nvml)
        waiting = {(row["index"], row["setting"]) for row in found["pending"]}
        for change in (change for change in found["changes"] if change["index"] in gpus):
            text = f"{change['setting']} is {notation(change['before'])}, and should be {notation(change['after'])}."
            remedy = REBOOT if (change["index"], change["setting"]) in waiting else NONE
            yield Problem(WARN, remedy, text, gpus[change["index"]])
        for error in (error for error in found["errors"] if error["index"] in gpus):
            gpu = gpus[error["index"]]
            text = _text(error, gpu)
            yield CannotTell(text, DENIED, gpu) if error in found["denied"] else Problem(WARN, NONE, text, gpu)
        live = {error["message"] for error in found["errors"]}
        unattended = [error for error in unattended if error["message"] not in live]
    elif not unattended:
        raise CannotTell("no policy is stored on this node")
    for earlier in (error for error in unattended if error["index"] in gpus):
        gpu = gpus[earlier["index"]]
        yield Problem(
            WARN, NONE, f"{'the' if gpu else 'The'} last unattended run missed this: {_text(earlier, gpu)}", gpu
        )


def _text(error: Mapping[str, Any], gpu: Gpu | None) -> str:
    return error["message"].replace(f"{gpu.label}: ", "", 1) if gpu else error["message"]


CHECKS = (Check("drift", on_node=[settings], advisory=False),)
