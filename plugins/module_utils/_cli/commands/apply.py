"""Set the GPUs to the stored policy and power cap.

Each setting on each healthy GPU stands alone, so one that fails does not keep the others from being set. The exit code
is 1 where a reboot is needed, a change was postponed, or --check finds drift, and 2 where something could not be set.
"""

from __future__ import annotations

import argparse
import sys

from ..._engine import drift, reapply
from ..._nvml import parse_timeout
from ..._report import sentence
from ..._store import POLICY, POWER_CAP
from ..._worker import wait_for_driver, with_nvml
from .. import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--check", action="store_true", help="only say what would change; needs no root")
    parser.add_argument("--wait", metavar="SECONDS", default="0", help="wait this long for a driver that is late")
    parser.add_argument("--no-disruptive", action="store_true", help="leave ECC and MIG as they are")
    common.add_driver_arguments(parser)


def run(args: argparse.Namespace) -> int:
    driver = common.driver(args)
    wait = 0 if args.wait == "0" else parse_timeout(args.wait, "--wait")
    if not POLICY.path.exists() and not POWER_CAP.path.exists():
        print(f"There is nothing to apply: no policy is stored at {POLICY.path}.")
        return 0
    wait_for_driver(driver, wait)
    result = with_nvml(driver, drift) if args.check else reapply(driver, disruptive=not args.no_disruptive)
    postponed = result.get("postponed", [])
    for prefix, changes in (("Would change" if args.check else "Changed", result["changes"]), ("Postponed", postponed)):
        for change in changes:
            print(f"{prefix} {sentence(change)}")
    for row in result["pending"]:
        print(f"A reboot is needed for {row['setting']} on GPU {row['index']}.")
    for text in (*result["warnings"], *(miss["message"] for miss in result["misses"])):
        print(text, file=sys.stderr)
    if result["misses"]:
        return 2
    if result["pending"] or postponed or (args.check and result["changes"]):
        return 1
    print("The GPUs are as the policy says.")
    return 0
