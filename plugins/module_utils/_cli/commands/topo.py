"""Show how this node's GPUs are linked and used, or pick free ones that belong together."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from ..._base.errors import GpuFleetError, Invalid
from ..._base.files import read_bytes
from ..._base.values import parse_whole_number
from ..._nvml.gpu import discover
from ..._nvml.session import DriverError, Nvml
from ..._nvml.worker import with_nvml
from ..._topology.discover import discover_topology
from ..._topology.graph import render
from ..._topology.inputs import items, load
from ..._topology.links import Topology
from ..._topology.matrix import MAX_CHARACTERS, parse
from ..._topology.picking import POLICIES, pick
from .. import common
from ..exit_codes import FINE, WARNING


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pick", metavar="N", help="print the indices of N free GPUs; exits 1 if too few are free")
    parser.add_argument("--policy", help=f"how to pick: {' or '.join(POLICIES)} (default: link)")
    parser.add_argument("--occupied", metavar="A,B", help="GPUs that are taken, besides those with a process")
    parser.add_argument("--ignore-processes", action="store_true", help="count a GPU with a process as free")
    parser.add_argument("--text", metavar="FILE", help="output of nvidia-smi topo -m, for what NVML cannot tell")
    parser.add_argument("--json", action="store_true", help="print the topology, or the pick, as JSON")
    common.add_driver_arguments(parser)


def run(args: argparse.Namespace) -> int:
    count = None if args.pick is None else parse_whole_number(args.pick, "--pick", least=1)
    if args.policy and count is None:
        raise Invalid("--policy says how to pick, so it needs --pick N.")
    topology = _topology(args)
    busy = [] if args.ignore_processes else [gpu["index"] for gpu in topology["gpus"] if gpu.get("pids")]
    tree = load(topology, [*items(args.occupied, "--occupied"), *busy])
    if count is None:
        print(json.dumps(topology, indent=2) if args.json else render(tree))
        return FINE
    picked = pick(tree, count, args.policy)
    if picked or args.json:
        print(json.dumps(picked) if args.json else ",".join(map(str, picked)))
    if not picked:
        print(f"Cannot pick {count}: {tree.root.available} of {len(tree.leaves)} GPUs are free.", file=sys.stderr)
    return FINE if picked else WARNING


def _topology(args: argparse.Namespace) -> Topology:
    text = _read(Path(args.text)) if args.text else None
    given = None if text is None else parse(text)

    def read_links(nvml: Nvml) -> tuple[Topology | None, list[str], int]:
        gpus = discover(nvml)
        return discover_topology(nvml, gpus, text), [f"{g.label} {g.error}" for g in gpus if g.error], len(gpus)

    try:
        topology, lost, total = with_nvml(common.driver(args), read_links, isolate=True)
    except DriverError as error:
        if given is None:
            raise
        print(f"{error} Only {args.text} is used.", file=sys.stderr)
        return given
    for message in lost:
        print(f"{message}. It is left out.", file=sys.stderr)
    if topology is None:
        raise GpuFleetError(
            "Neither NVML nor sysfs tells how the GPUs are linked. Give the output of nvidia-smi topo -m with --text."
            if total > len(lost)
            else "The driver finds no working GPU."
        )
    return topology


def _read(path: Path) -> str:
    content = read_bytes(path, MAX_CHARACTERS)
    if content is None:
        raise Invalid(f"--text {path} does not exist.")
    return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8", errors="replace")
