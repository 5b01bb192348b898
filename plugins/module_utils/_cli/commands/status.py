"""Show the GPUs, their settings, and how they differ from the stored policy.

The exit code is 1 for drift, a pending reboot or a power cap, and 2 where the driver or a GPU is down or the policy
cannot be applied.
"""

from __future__ import annotations

import argparse
import contextlib
import json
from typing import Any

from ..._engine import drift
from ..._errors import GpuFleetError
from ..._facts import gather, without_driver
from ..._gpu import discover
from ..._nvml import Nvml
from ..._report import notation, sentence
from ..._store import POLICY
from ..._survey import stored_cap
from ..._worker import with_nvml
from .. import common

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
    return {**gather(nvml, discover(nvml)), **{key: found[key] for key in ("changes", "reboot_required", "misses")}}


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
        not status["policy_stored"] and "No policy is stored.",
        status["power_cap"] and f"A power cap of {status['power_cap']} is in force.",
        *(f"Drift, wanted change: {sentence(change)}" for change in status["changes"]),
        status["reboot_required"] and "A reboot is needed.",
        *(miss["message"] for miss in status["misses"]),
    ]
    print("\n".join(line for line in lines if line))


def run(args: argparse.Namespace) -> int:
    driver = common.driver(args)
    status: dict[str, Any] = {"version": 1, "policy_stored": POLICY.path.exists(), "power_cap": None}
    with contextlib.suppress(GpuFleetError):  # A damaged cap is among the misses.
        status["power_cap"] = str(stored_cap() or "") or None
    try:
        status.update(with_nvml(driver, _read))
    except GpuFleetError as error:
        status.update(without_driver(error), changes=[], reboot_required=False, misses=[])
    if args.json:
        print(json.dumps(status, indent=2))
    else:
        _print(status)
    if status["error"] or status["misses"] or any(gpu["error"] for gpu in status["gpus"]):
        return 2
    return int(bool(status["changes"] or status["reboot_required"] or status["power_cap"]))
