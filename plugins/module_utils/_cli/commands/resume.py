"""Verify the node and resume it in Slurm, after a reboot that was left to Slurm.

A boot unit runs this. It does nothing for a node that is out of service for any other cause: a playbook returns those.
The exit code is 2 if the node stays out.
"""

from __future__ import annotations

import argparse
import os

from ..._base import maintenance_record as records
from ..._maintenance import claims, flow, steps
from ..._maintenance.node import Node, Settings
from .. import common
from ..exit_codes import FAILURE, FINE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_driver_arguments(parser)


def run(args: argparse.Namespace) -> int:
    record, stored = records.load(), flow.AFTER_BOOT.load()
    if not record or not stored or steps.AWAIT_REBOOT not in record.todo:
        print("The node does not wait for a reboot by Slurm.")
        return FINE
    node = Node(Settings.from_json(stored["settings"]), common.driver(args))
    ours = steps.Run(claims.run_id(os.getpid()), record.owner, record.reason, record.scheduler, awaits_reboot=True)
    position = flow.look(ours, node)[1]
    if not position.ended:
        position = flow.begin(ours, node, position.step)
    if not position.ended:
        position = flow.go_on(ours, node)
    for warning in node.warnings:
        print(warning)
    print(records.describe(records.summary(position.record)) if position.record else "The node has been verified.")
    return FAILURE if position.record else FINE
