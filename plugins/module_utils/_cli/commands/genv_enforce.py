"""End the jobs that break genv's rules. gpufleet-genv-enforce.service runs this."""

from __future__ import annotations

import argparse
import os
import time

from ..._base.values import parse_whole_number
from ..._genv import site
from ..._genv.enforcer import Enforcer
from ..._genv.rules import Rules
from ..exit_codes import FINE

_RULES = {
    "env_devices": "jobs on a GPU that their environment has not attached",
    "env_memory": "jobs of an environment that uses more than its --gpu-memory",
    "non_env_processes": "jobs outside any environment",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--interval", default="10", metavar="SECONDS", help="between two checks; 0 checks once")
    for name, text in _RULES.items():
        flag, default = name.replace("_", "-"), name != "non_env_processes"
        parser.add_argument(f"--{flag}", action="store_true", default=default, help=f"end {text}")
        parser.add_argument(f"--no-{flag}", action="store_false", default=default, dest=name, help="leave them")
    parser.epilog = "With GENV_TERMINATE_PROCESSES=0 it only says what it would end."


def _log(text: str) -> None:
    print(text, flush=True)


def run(args: argparse.Namespace) -> int:
    interval = parse_whole_number(args.interval, "--interval", least=0)
    enforcer = Enforcer(site.tmpdir(), os.environ.get("GENV_TERMINATE_PROCESSES") == "0", _log)
    while True:
        # A check that cannot be made ends the service, so that it shows as down until systemd's next try succeeds.
        enforcer.check(Rules(args.env_devices, args.env_memory, args.non_env_processes, site.recorded_quota()))
        if not interval:
            return FINE
        time.sleep(interval)
