"""The gpusim command."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import socket
import sys
from pathlib import Path
from typing import Any

from gpusim import system
from gpusim.boards import BOARDS, DEFAULT_DRIVER, DRIVERS
from gpusim.errors import SimulatorError
from gpusim.local import make_fleet
from gpusim.machine import FAULTS, SYSTEM_DIRECTORY, Machine
from gpusim.model import CURES


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpusim", description="Control a simulated GPU machine.")
    parser.add_argument("--dir", help=f"the machine's folder (default: $GPUSIM_DIR, or {SYSTEM_DIRECTORY})")
    add = parser.add_subparsers(dest="command", required=True).add_parser
    for name, text in (("create", "make a machine"), ("install", "make a machine, and become this system's driver")):
        create = add(name, help=text)
        create.add_argument("boards", nargs="*", metavar="BOARD", help=", ".join(BOARDS))
        create.add_argument("--driver", default=DEFAULT_DRIVER, help=", ".join(DRIVERS))
    fleet = add("fleet", help="make hosts for Ansible's local connection in a folder, and print their inventory")
    fleet.add_argument("folder", type=Path)
    fleet.add_argument(
        "hosts", nargs="+", metavar="NAME=BOARD,BOARD", help="or NAME=@FILE, saved from nvidia-smi -q -x"
    )
    fleet.add_argument("--driver", default=DEFAULT_DRIVER, help=", ".join(DRIVERS))
    add("uninstall", help="undo install")
    add("show", help="print each GPU's settings as JSON")
    add("writes", help="print every attempted write as JSON")
    add("reload", help="reload the driver")
    reboot = add("reboot", help="restart the GPUs, as a boot does")
    reboot.add_argument("--device-files", action="store_true", help="and fill /dev")
    reboot.add_argument("--power-cycle", action="store_true", help="with the power off in between")
    swap = add("swap", help="put a new card into a GPU's slot, with the power off")
    swap.add_argument("gpu", type=int)
    swap.add_argument("board", nargs="?", help="default: the same model")
    kinds = "\n".join(f"  {kind:14} {text}" for kind, text in {**FAULTS, "clear": "end all faults"}.items())
    fault = add("fault", help="inject a fault", epilog=kinds, formatter_class=argparse.RawDescriptionHelpFormatter)
    fault.add_argument("kind")
    fault.add_argument("--gpu", type=int, help="only this GPU")
    fault.add_argument("--call", help="part of the name of the NVML calls to strike (default: every write)")
    fault.add_argument("--code", type=int, help="the NVML error of fail or lost, or the XID")
    fault.add_argument("--cured-by", choices=CURES, help="the lightest remedy that ends it (default: none does)")
    fault.add_argument("--skip", type=int, default=0, help="let this many calls pass first")
    fault.add_argument("--times", type=int, help="strike only this often")
    readings = add("set", help="set sensors and counters, such as temperature=91")
    readings.add_argument("gpu", type=int)
    readings.add_argument("readings", nargs="+", metavar="NAME=JSON")
    job = add("job", help="run a command as a GPU job: gpusim job --gpu 0 -- sleep 60")
    job.add_argument("--gpu", type=int, action="append", required=True)
    job.add_argument("--memory", type=int, default=1024, help="MiB")
    job.add_argument("--instance", type=int, help="the MIG instance, counted from 0 by placement")
    job.add_argument("words", nargs="+", metavar="COMMAND")
    return parser


def _reading(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise SimulatorError(f"{text!r} is no reading. Allowed: NAME=VALUE.")
    with contextlib.suppress(ValueError):
        return name, json.loads(value)
    return name, value


def _fault(machine: Machine, args: argparse.Namespace) -> None:
    if args.kind == "clear":
        machine.clear_faults()
    else:
        options = {name: getattr(args, name) for name in ("code", "skip", "times", "cured_by")}
        machine.fault(args.kind, args.gpu, args.call, **options)


def _fleet(args: argparse.Namespace) -> None:
    hosts = {
        name: [boards] if boards.startswith("@") else boards.split(",")
        for name, _, boards in (host.partition("=") for host in args.hosts)
    }
    inventory = make_fleet(args.folder.absolute(), hosts, args.driver)
    for name, variables in inventory["gpu"]["hosts"].items():
        _print_notes(name, variables.get("simulator_notes", []))
    print(json.dumps(inventory))


def _create(machine: Machine, args: argparse.Namespace) -> None:
    machine.create(args.boards, args.driver, socket.gethostname())
    _print_notes("gpusim", machine.read().state.get("notes", []))


def _print_notes(name: str, notes: list[str]) -> None:
    for note in notes:
        print(f"{name}: {note}", file=sys.stderr)


def _job(machine: Machine, args: argparse.Namespace) -> None:
    for gpu in args.gpu:
        machine.add_job(os.getpid(), gpu, args.memory, args.instance)
    os.execvp(args.words[0], args.words)


def _reboot(machine: Machine, args: argparse.Namespace) -> None:
    machine.reboot(args.power_cycle)
    if args.device_files:
        system.make_device_files(machine)


def main(argv: list[str]) -> int:
    args = _parser().parse_args(argv)
    machine = Machine(args.dir)
    actions = {
        "create": lambda: _create(machine, args),
        "install": lambda: print("changed" if system.install(args.boards, args.driver) else "ok"),
        "fleet": lambda: _fleet(args),
        "uninstall": system.uninstall,
        "show": lambda: print(json.dumps(machine.snapshot(), indent=2)),
        "writes": lambda: print(json.dumps(machine.writes())),
        "reload": machine.reload,
        "reboot": lambda: _reboot(machine, args),
        "swap": lambda: machine.swap(args.gpu, args.board),
        "fault": lambda: _fault(machine, args),
        "set": lambda: machine.set(args.gpu, **dict(map(_reading, args.readings))),
        "job": lambda: _job(machine, args),
    }
    try:
        actions[args.command]()
    except (SimulatorError, OSError) as error:
        print(f"gpusim: {error}", file=sys.stderr)
        return 2
    return 0
