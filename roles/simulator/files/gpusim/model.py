"""A node and its GPUs, as views of the stored state."""

from __future__ import annotations

import os

from gpusim.boards import AMPERE, BOARDS, DRIVERS, Board
from gpusim.errors import NO_PERMISSION, NOT_SUPPORTED, SimulatorError, Status

TYPE_CHECKING = False  # Every simulated client would pay for importing typing.
if TYPE_CHECKING:
    from typing import Any

VERSION = 1
MAX_GPUS = 32
_BUSES = (0x07, 0x0F, 0x47, 0x4E, 0x87, 0x90, 0xB7, 0xBD)


def new_state(boards: list[str], driver: str, seed: str, anyone_is_root: bool) -> dict[str, Any]:
    """The same seed gives the same UUIDs and serial numbers."""
    for kind, names, known in (("board", boards, BOARDS), ("driver", [driver], DRIVERS)):
        for name in names:
            if name not in known:
                raise SimulatorError(f"There is no {kind} {name!r}. Allowed: {', '.join(known)}.")
    if len(boards) > MAX_GPUS:
        raise SimulatorError(f"{len(boards)} GPUs are too many. Allowed: up to {MAX_GPUS}.")
    gpus = []
    for index, board in enumerate(boards):
        uuid = make_uuid("GPU", f"{seed}/{index}/{board}")
        ecc = "ecc" in BOARDS[board].features
        gpus.append(
            {
                "board": board,
                "uuid": uuid,
                "serial": f"132{int(uuid[4:12], 16):010d}",
                "minor": (index + (len(boards) + 1) // 2) % len(boards),
                "pci": [index // len(_BUSES), _BUSES[index % len(_BUSES)]],
                "resets": 0,
                "persistence": False,
                "ecc": {"current": ecc, "pending": ecc},
                "mig": {"current": False, "pending": False, "instances": [], "made": 0},
                "volatile": {},
                "readings": {},
            }
        )
    return {
        "version": VERSION,
        "driver": driver,
        "loads": 0,
        "anyone_is_root": anyone_is_root,
        "gpus": gpus,
        "faults": [],
        "jobs": [],
    }


def make_uuid(prefix: str, seed: str) -> str:
    import hashlib

    digits = hashlib.sha256(seed.encode()).hexdigest()
    return "-".join([prefix, digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:32]])


def process_start(pid: int) -> str | None:
    """What tells a live process from an earlier one with its number. None if it has ended."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return None
    return None if fields[0] == b"Z" else fields[19].decode()


class Node:
    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.gpus = [Gpu(self, index) for index in range(len(state["gpus"]))]
        self.branch = int(state["driver"])

    def fault(self, kind: str, gpu: Gpu | None = None) -> dict[str, Any] | None:
        index = gpu.index if gpu else None
        return next((one for one in self.state["faults"] if one["kind"] == kind and one["gpu"] in (None, index)), None)

    def need_root(self) -> None:
        if self.fault("not_root") or not (self.state["anyone_is_root"] or os.geteuid() == 0):
            raise Status(NO_PERMISSION)

    def reload(self) -> None:
        """What unloading and loading the kernel module does."""
        self.state["loads"] += 1
        self.state["jobs"] = []
        self.state["faults"] = [one for one in self.state["faults"] if one["kind"] not in ("mismatch", "hang", "held")]
        for gpu in self.gpus:
            gpu["persistence"] = False
            if gpu.board.architecture > AMPERE:
                gpu["mig"]["pending"] = False
            gpu.reset()

    def reboot(self) -> None:
        self.reload()
        for gpu in self.gpus:
            gpu["ecc"]["current"] = gpu["ecc"]["pending"]


class Gpu:
    """`gpu["volatile"]` holds the settings that differ from the board's defaults.

    `gpu["readings"]` holds what a test has made the sensors and counters say. A reset clears those named volatile_*.
    """

    def __init__(self, node: Node, index: int) -> None:
        self.node = node
        self.index = index
        self._state = node.state["gpus"][index]
        self.board: Board = BOARDS[self._state["board"]]

    def __getitem__(self, key: str) -> Any:
        return self._state[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._state[key] = value

    @property
    def bus_id(self) -> str:
        return "{:08X}:{:02X}:00.0".format(*self["pci"])

    def need(self, feature: str) -> None:
        if feature not in self.board.features:
            raise Status(NOT_SUPPORTED)

    def reading(self, name: str, default: Any) -> Any:
        return self["readings"].get(name, default)

    def setting(self, name: str) -> Any:
        return {**self.defaults(), **self["volatile"]}[name]

    def defaults(self) -> dict[str, Any]:
        return {
            "power_limit": self.board.watts[1] * 1000,
            "application_clocks": list(self.board.default_clocks),
            "locked_gpu_clocks": None,
            "locked_memory_clocks": None,
            "auto_boost": True,
            "restrict_application_clocks": True,
            "restrict_auto_boost": False,
            "compute_mode": 0,
            "accounting": False,
        }

    def jobs(self) -> list[dict[str, Any]]:
        """The live processes on this GPU: pid, memory_mib, and the id of their GPU instance or None."""
        return [
            job
            for job in self.node.state["jobs"]
            if job["gpu"] == self.index and process_start(job["pid"]) == job["start"]
        ]

    def reset(self) -> None:
        self["resets"] += 1
        self["volatile"] = {}
        self["readings"] = {name: value for name, value in self["readings"].items() if not name.startswith("volatile_")}
        self["mig"].update(current=self["mig"]["pending"], instances=[])

    def snapshot(self) -> dict[str, Any]:
        """The settings, for a test to assert on. The power limit is in watts."""
        mig = self["mig"]
        return {
            **{key: self[key] for key in ("board", "uuid", "serial", "minor", "persistence")},
            "bus_id": self.bus_id,
            **self.defaults(),
            **self["volatile"],
            "power_limit": self.setting("power_limit") / 1000,
            "ecc": self["ecc"]["current"],
            "ecc_pending": self["ecc"]["pending"],
            "mig": mig["current"],
            "mig_pending": mig["pending"],
            "mig_instances": [
                {"profile": one["profile"], "start": one["start"], "uuids": [part["uuid"] for part in one["compute"]]}
                for one in sorted(mig["instances"], key=lambda one: one["start"])
            ],
        }
