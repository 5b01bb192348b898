"""Show each board's faults and repairs across reboots, and which boards were swapped."""

from __future__ import annotations

import argparse
import json
from typing import Iterator

from ..._base.errors import Invalid
from ..._base.values import quoted
from ..._health import ledger
from ..._health.identity import Identity, label
from ..._monitor.formats import printable
from ..._monitor.times import local
from ..exit_codes import FINE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the ledger as JSON")
    parser.add_argument(
        "--forget",
        metavar="BOARD",
        help="first drop the faults and repairs of the board with this serial or UUID, once it is mended",
    )


def run(args: argparse.Namespace) -> int:
    if args.forget is not None:
        _forget(args.forget)
    book = ledger.load()
    if args.json:
        print(json.dumps({"version": 1, **book.document()}, indent=2))
    else:
        print("\n".join(map(printable, _lines(book))) or "The ledger is empty. A health check as root begins it.")
    return FINE


def _forget(name: str) -> None:
    with ledger.update() as book:
        names = {uuid: (uuid.lower(), (board["serial"] or uuid).lower()) for uuid, board in book.boards.items()}
        chosen = [book.boards[uuid] for uuid in names if name.strip().lower() in names[uuid]]
        if not chosen:
            known = ", ".join(board["serial"] or uuid for uuid, board in book.boards.items()) or "none"
            raise Invalid(f"--forget {quoted(name)} names no board in the ledger, which has: {known}.", unchanged=True)
        for board in chosen:
            board["events"] = [event for event in board["events"] if event["kind"] not in (ledger.FAULT, ledger.REPAIR)]


def _lines(book: ledger.Ledger) -> Iterator[str]:
    for uuid, board in sorted(
        book.boards.items(), key=lambda item: (not item[1]["present"], item[1]["pci_bus_id"] or "")
    ):
        name = label(Identity(board["index"], uuid, board["name"], board["serial"], board["pci_bus_id"]))
        yield name + ("" if board["present"] else ", removed") + (":" if board["events"] else ": no fault")
        yield from map(_event, board["events"])
        for test, result in board["tests"].items():
            yield f"  {local(result['time'])}  test {test}: {result['status']}. {result['message']}".rstrip()
    if book.node_events:
        yield "The node:"
        yield from map(_event, book.node_events)


def _event(event: ledger.Event) -> str:
    jobs = f" Slurm jobs: {', '.join(map(str, event['jobs']))}." if event["jobs"] else ""
    return f"  {local(event['time'])}  {event['kind']} ({event['what']}): {event['message']}{jobs}"
