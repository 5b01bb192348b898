"""A node and its GPUs, as views of the stored state."""

from __future__ import annotations

import os
import time

from gpusim.boards import AMPERE, BOARDS, DRIVERS, Board
from gpusim.errors import NO_PERMISSION, NOT_SUPPORTED, SimulatorError, Status

TYPE_CHECKING = False  # Every simulated client would pay for importing typing.
if TYPE_CHECKING:
    from typing import Any

VERSION = 1
MAX_GPUS = 32
# Each does all that those before it do.
CURES = ("reset", "reboot", "power_cycle")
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
        gpus.append(
            {
                **new_card(board, f"{seed}/{index}/{board}"),
                "minor": (index + (len(boards) + 1) // 2) % len(boards),
                "pci": [index // len(_BUSES), _BUSES[index % len(_BUSES)]],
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


def new_card(board: str, seed: str) -> dict[str, Any]:
    """A GPU's state without its slot."""
    uuid, ecc = make_uuid("GPU", seed), "ecc" in BOARDS[board].features
    return {
        "board": board,
        "uuid": uuid,
        "serial": f"132{int(uuid[4:12], 16):010d}",
        "resets": 0,
        "persistence": False,
        "ecc": {"current": ecc, "pending": ecc},
        "mig": {"current": False, "pending": False, "instances": [], "made": 0},
        "volatile": {},
        "readings": {},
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

    @property
    def driver_version(self) -> str:
        return self.state.get("driver_version") or DRIVERS[self.state["driver"]][0]

    @property
    def cuda_version(self) -> int:
        return self.state.get("cuda_version") or DRIVERS[self.state["driver"]][1]

    def fault(self, kind: str, gpu: Gpu | None = None) -> dict[str, Any] | None:
        index = gpu.index if gpu else None
        return next((one for one in self.state["faults"] if one["kind"] == kind and one["gpu"] in (None, index)), None)

    def visible_gpus(self) -> list[Gpu]:
        """NVML neither lists nor counts a GPU whose device file a cgroup keeps from the process."""

        def is_fenced(gpu: Gpu) -> bool:
            path = f"/dev/nvidia{gpu['minor']}"
            is_installed = not self.state["anyone_is_root"]  # Then the files are the simulator's own.
            return is_installed and os.path.exists(path) and not os.access(path, os.R_OK)

        return [gpu for gpu in self.gpus if not (self.fault("fenced", gpu) or is_fenced(gpu))]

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

    def cure(self, remedy: str, gpu: Gpu | None = None) -> None:
        """Ends the faults that this remedy cures, on one GPU or on all."""
        cured = CURES[: CURES.index(remedy) + 1]
        self.state["faults"] = [
            one
            for one in self.state["faults"]
            if one.get("cured_by") not in cured or (gpu and one["gpu"] not in (None, gpu.index))
        ]

    def reboot(self, power_cycle: bool = False) -> None:
        self.reload()
        self.cure("power_cycle" if power_cycle else "reboot")
        for gpu in self.gpus:
            gpu["ecc"]["current"] = gpu["ecc"]["pending"]


class Gpu:
    """`gpu["volatile"]` holds the settings that differ from the board's defaults.

    `gpu["readings"]` holds what a test or a capture has made the sensors and counters say. A reset clears those named
    volatile_*, and any reading may be given that prefix. A captured GPU also has the `figures` of its own board.
    """

    def __init__(self, node: Node, index: int) -> None:
        self.node = node
        self.index = index
        self._state = node.state["gpus"][index]
        self.board: Board = BOARDS[self._state["board"]]
        if "figures" in self._state:
            self.board = self.board.variant(self._state["figures"])

    def __getitem__(self, key: str) -> Any:
        return self._state[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._state[key] = value

    @property
    def bus_id(self) -> str:
        return "{:08X}:{:02X}:{:02X}.{:X}".format(*self.address)

    @property
    def address(self) -> list[int]:
        """The PCI domain, bus, device and function."""
        return [*self["pci"], 0, 0][:4]

    def need(self, feature: str) -> None:
        if feature not in self.board.features:
            raise Status(NOT_SUPPORTED)

    def reading(self, name: str, default: Any) -> Any:
        return self["readings"].get(f"volatile_{name}", self["readings"].get(name, default))

    def answer(self, question: str) -> None:
        """Raises the error that the reading `refusals` has for a call or a field, such as GetFanSpeed or "field 82"."""
        code = self.reading("refusals", {}).get(question)
        if code:
            raise Status(code)

    def setting(self, name: str) -> Any:
        return {**self.defaults(), **self["volatile"]}[name]

    def defaults(self) -> dict[str, Any]:
        return {
            "power_limit": round(self.board.watts[1] * 1000),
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

    def seconds_since_reset(self) -> float:
        return max(time.monotonic() - self._state.get("reset_at", 0), 0)

    def reset(self) -> None:
        self["resets"] += 1
        self["reset_at"] = time.monotonic()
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
