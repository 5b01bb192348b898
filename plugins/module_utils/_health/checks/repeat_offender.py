"""A board that fails again and again, although it looks healthy after each reboot."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Iterator

from ..check import Check, Option, Problem, whole_number
from ..findings import REPLACE, WARN
from ..ledger import FAULT

if TYPE_CHECKING:
    from ..._nvml.gpu import Gpu
    from ..identity import Identity
    from ..node import Node

MAX_EPISODES = Option("max_fault_episodes", 2, whole_number(least=1))
DAYS = Option("fault_episode_days", 7, whole_number(1, 365))


def repeated_faults(node: Node) -> Iterator[Problem]:
    most, days = node.options[MAX_EPISODES], node.options[DAYS]
    gpus: list[Gpu | Identity] = [*node.gpus, *([] if node.nvml else node.unlisted)]
    for gpu in filter(node.concerns, gpus):
        board = node.board(gpu)
        events = board["events"] if board else []
        faults = [event for event in events if event["kind"] == FAULT and event["time"] > time.time() - days * 86400]
        count = len({event["episode"] for event in faults})
        if count > most:
            names = dict.fromkeys(f"XID {event['code']}" if event["code"] else event["what"] for event in faults)
            text = f"it has failed {count} times in {days} days (limit {most}): {', '.join(names)}."
            yield Problem(WARN, REPLACE, f"{text} See gpufleet ledger.", gpu)


CHECKS = (Check("repeat_offender", on_node=[repeated_faults], options=[MAX_EPISODES, DAYS], needs_driver=False),)
