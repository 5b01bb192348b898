"""The guide's tables against the simulator."""

import re

from gpusim.boards import BOARDS, DRIVERS
from gpusim.build import PACKAGE
from gpusim.machine import FAULTS
from support import ROOT

GUIDE = (ROOT / "docs/simulator.md").read_text()


def table(heading):
    body = GUIDE.partition(f"\n| {heading} |")[2].partition("\n\n")[0]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in body.splitlines()[2:]]


def names(heading, column=0):
    return {name for row in table(heading) for name in re.findall(r"`([\w-]+)`", row[column])}


def test_the_boards_are_as_described():
    assert [row[:4] for row in table("Board")] == [
        [f"`{key}`", board.name, f"{board.watts[0]}-{board.watts[2]}", str(board.watts[1])]
        for key, board in BOARDS.items()
    ]
    for words, feature in (("MIG", "mig"), ("NVLink", "nvlink"), ("locked memory", "locked_memory_clocks")):
        assert [words in row[4] for row in table("Board")] == [feature in board.features for board in BOARDS.values()]


def test_every_driver_and_fault_is_listed():
    assert (names("Driver"), names("Kind")) == (set(DRIVERS), set(FAULTS))


def test_the_listed_readings_exist():
    source = "".join(path.read_text() for path in PACKAGE.glob("library/*.py"))
    listed = names("Subject", 1)
    assert listed
    assert {name for name in listed if not re.search(rf"\b{name}\b", source)} == set()
