"""Show the GPUs, their settings, and how they differ from the stored policy.

The exit code is 1 for drift, a pending reboot, a power cap or a node that is out of service. It is 2 where the driver
or a GPU is down, the policy cannot be applied, or the node is in quarantine.
"""

from __future__ import annotations

import argparse
import json
from typing import Any

from ..._base import maintenance_record
from ..._base.errors import GpuFleetError
from ..._nvml.gpu import discover
from ..._nvml.session import Nvml
from ..._nvml.worker import with_nvml
from ..._policy.apply import drift
from ..._policy.documents import POLICY
from ..._policy.facts import gather, without_driver
from ..._policy.result import notation, sentence
from ..._policy.snapshot import stored_ceilings
from .. import common
from ..exit_codes import FAILURE, FINE, WARNING

_COLUMNS = {
    "PERSISTENCE": "persistence_mode",
    "ECC": "ecc",
    "WATTS": "power_limit",
    "COMPUTE": "compute_mode",
    "MIG": "mig",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print every setting and limit as JSON")
    common.add_driver_arguments(parser)


def _read(nvml: Nvml) -> dict[str, Any]:
    found = drift(nvml)
    differences = {"changes": found["changes"], "reboot_required": found["reboot_required"], "misses": found["errors"]}
    return {**gather(nvml, discover(nvml)), **differences}


def _print(status: dict[str, Any]) -> None:
    rows = [
        [gpu["index"], gpu["name"], *(gpu["settings"].get(key) for key in _COLUMNS.values()), gpu["uuid"]]
        for gpu in status["gpus"]
    ]
    if rows:
        shown = [[None if cell is None else notation(cell) for cell in row] for row in rows]
        print(common.table([["GPU", "NAME", *_COLUMNS, "UUID"], *shown]))
    lines = [
        status["error"] or f"Driver {status['driver_version']}, CUDA {status['cuda_version']}.",
        *(gpu["error"] for gpu in status["gpus"]),
        status["out_of_service"] and maintenance_record.describe(status["out_of_service"]),
        not status["policy_stored"] and "No policy is stored.",
        status["power_cap"] and f"A power cap of {status['power_cap']} is in force.",
        status["power_cap_until"] and f"It ends at {status['power_cap_until']}.",
        status["power_budget"] and f"The power budget of {', '.join(status['power_budget']['groups'])} is in force.",
        *(f"Drift, wanted change: {sentence(change)}" for change in status["changes"]),
        status["reboot_required"] and "A reboot is needed.",
        *(miss["message"] for miss in status["misses"]),
    ]
    print("\n".join(line for line in lines if line))


def run(args: argparse.Namespace) -> int:
    driver = common.driver(args)
    status: dict[str, Any] = {"version": 1, "policy_stored": POLICY.path.exists(), **stored_ceilings()}
    try:
        status.update(with_nvml(driver, _read, isolate=True))
    except GpuFleetError as error:
        status.update(without_driver(error), changes=[], reboot_required=False, misses=[])
    out = status["out_of_service"] = maintenance_record.out_of_service()
    if args.json:
        print(json.dumps(status, indent=2))
    else:
        _print(status)
    if status["error"] or status["misses"] or any(gpu["error"] for gpu in status["gpus"]):
        return FAILURE
    if out:
        return FAILURE if out["phase"] in (maintenance_record.QUARANTINED, maintenance_record.UNREADABLE) else WARNING
    return WARNING if status["changes"] or status["reboot_required"] or status["power_cap"] else FINE
