"""Set the GPUs to the stored policy and power cap.

Each setting on each healthy GPU stands alone, so one that fails does not keep the others from being set. The exit code
is 1 where a reboot is needed, a change was postponed, or --check finds drift, and 2 where something could not be set.
"""

from __future__ import annotations

import argparse
import sys

from ..._base import maintenance_record
from ..._nvml.session import parse_timeout
from ..._nvml.worker import wait_for_driver, with_nvml
from ..._policy.apply import drift, reapply
from ..._policy.cdi import refresh_cdi_after
from ..._policy.documents import POLICY, anything_to_apply
from ..._policy.result import sentence
from .. import common
from ..exit_codes import FAILURE, FINE, WARNING


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--check", action="store_true", help="only say what would change; needs no root")
    parser.add_argument("--wait", metavar="SECONDS", default="0", help="wait this long for a driver that is late")
    parser.add_argument("--no-disruptive", action="store_true", help="leave ECC and MIG as they are")
    common.add_driver_arguments(parser)


def run(args: argparse.Namespace) -> int:
    driver = common.driver(args)
    wait = 0 if args.wait == "0" else parse_timeout(args.wait, "--wait")
    if not anything_to_apply():
        print(f"There is nothing to apply: no policy is stored at {POLICY.path}.")
        return FINE
    if not args.check and maintenance_record.clients_stopped():
        print("The GPUs are left alone during this node's maintenance, which applies the policy when it ends.")
        return WARNING
    wait_for_driver(driver, wait)
    result = (
        with_nvml(driver, drift, isolate=True) if args.check else reapply(driver, disruptive=not args.no_disruptive)
    )
    postponed = result["postponed"]
    for prefix, changes in (("Would change" if args.check else "Changed", result["changes"]), ("Postponed", postponed)):
        for change in changes:
            print(f"{prefix} {sentence(change)}")
    for row in result["pending"]:
        print(f"A reboot is needed for {row['setting']} on GPU {row['index']}.")
    errors = [miss["message"] for miss in result["errors"]]
    if not args.check:
        errors += refresh_cdi_after(result["changes"], or_if_missing=True)  # A boot empties its folder.
    for text in (*result["warnings"], *errors):
        print(text, file=sys.stderr)
    if errors:
        return FAILURE
    if result["pending"] or postponed or (args.check and result["changes"]):
        return WARNING
    print("The GPUs are as the policy says.")
    return FINE
