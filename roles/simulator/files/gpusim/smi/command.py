"""A simulated nvidia-smi, with the default table, -L, CSV queries and the reset."""

from __future__ import annotations

import argparse
import os
from typing import Any

import pynvml

from gpusim import genv_mock
from gpusim.errors import SimulatorError

from . import queries, table
from .readings import BAD_ARGUMENT, Device, Refusal
from .reset import reset

# nvidia-smi has exit codes of its own for some of NVML's errors.
_EXIT_CODES = {
    pynvml.NVML_ERROR_NO_PERMISSION: 4,
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED: 9,
    pynvml.NVML_ERROR_LIBRARY_NOT_FOUND: 12,
    pynvml.NVML_ERROR_GPU_IS_LOST: 15,
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: 18,
}
NOT_FOUND = 6
OTHER_ERROR = 255


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="nvidia-smi", description=__doc__, allow_abbrev=False)
    parser.add_argument("-i", "--id", help="GPUs by index, UUID or bus id, with commas between")
    parser.add_argument("--format", help="csv, and optionally noheader and nounits")
    view = parser.add_mutually_exclusive_group()
    view.add_argument("-L", "--list-gpus", action="store_true", help="list the GPUs")
    view.add_argument("-r", "--gpu-reset", action="store_true", help="reset the GPUs")
    view.add_argument("--query-gpu", metavar="FIELDS", help=", ".join(queries.GPU_FIELDS))
    view.add_argument("--query-compute-apps", metavar="FIELDS", help=", ".join(queries.APP_FIELDS))
    return parser


def _selected(ids: str | None) -> list[Device]:
    devices = [Device(index) for index in range(pynvml.nvmlDeviceGetCount())]
    if ids is not None:
        found = [next((device for device in devices if device.answers_to(name)), None) for name in ids.split(",")]
        devices = [device for device in found if device] if all(found) else []
    if not devices:
        raise Refusal("No devices were found", NOT_FOUND)
    return devices


def _view(args: argparse.Namespace, devices: list[Device]) -> list[str]:
    if args.list_gpus:
        return [f"GPU {device.index}: {device.read('name')} (UUID: {device.read('uuid')})" for device in devices]
    if args.query_gpu is not None:
        return queries.gpus(devices, args.query_gpu, args.format)
    if args.query_compute_apps is not None:
        return queries.apps(devices, args.query_compute_apps, args.format)
    return table.lines(devices)


def _lines(args: argparse.Namespace) -> list[str]:
    try:
        devices = _selected(args.id)
        if not args.gpu_reset:
            return _view(args, devices)
    finally:
        pynvml.nvmlShutdown()
    return reset([device.index for device in devices])


def _failed(what: str, error: Any) -> int:
    print(f"{what}: {error}")
    return _EXIT_CODES.get(error.value, OTHER_ERROR)


def run(argv: list[str]) -> int:
    """Like the real one, it prints its errors on standard output."""
    args = _parser().parse_args(argv)
    # Other clients look for genv's mock jobs only if they have one of its variables.
    os.environ.setdefault(genv_mock.PREFIX + genv_mock.JOB_NAME, genv_mock.DEFAULT_JOB_NAME)
    try:
        genv_mock.wishes(os.environ)
        pynvml.nvmlInit()
    except SimulatorError as error:
        print(error)
        return BAD_ARGUMENT
    except pynvml.NVMLError as error:
        return _failed("Failed to initialize NVML", error)
    try:
        for line in _lines(args):
            print(line)
    except Refusal as refusal:
        print(refusal)
        return refusal.status
    except pynvml.NVMLError as error:
        return _failed("Unable to query the GPUs", error)
    return 0
