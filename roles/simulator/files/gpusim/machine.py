"""The folder that holds one simulated machine, shared by every process that uses it."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import time

from gpusim.boards import BOARDS
from gpusim.errors import SimulatorError
from gpusim.model import CURES, VERSION, Gpu, Node, new_card, new_state, process_start

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterable, Iterator

SYSTEM_DIRECTORY = "/var/lib/gpusim"
FAULTS = {
    "lost": "the GPU is off the bus, and even its handle is refused",
    "dropped": "the GPU is off the bus, but the driver still knows who it was",
    "garbled_name": "the GPU's name is not UTF-8",
    "held": "a client holds the GPU, so that it cannot be reset",
    "xid": "the GPU raises the XID --code, and again after each reset and boot. With 79 it is also dropped",
    "not_installed": "NVML starts as if there were no library",
    "unloaded": "the kernel module is not loaded",
    "mismatch": "the library and the kernel module differ in version",
    "no_permission": "the device files cannot be opened",
    "fenced": "a cgroup keeps the GPU from every process, so that NVML does not list it",
    "not_root": "nobody counts as root",
    "deprecated": "the calls that nvml.h deprecates answer so",
    "fail": "the call fails",
    "ignore": "the write reports success and does nothing",
    "hang": "the call blocks, deaf to signals, until the fault is cleared",
    "bad_memory": "one bit of the GPU's memory is stuck",
    "wrong_math": "one SM gets the last bit of its results wrong",
    "slow_pcie": "copies to and from the host run at half speed",
    "slow_compute": "kernels run at half speed",
}


def first_state(boards: list[str], driver: str, seed: str, anyone_is_root: bool) -> dict[str, Any]:
    """`boards` names built-in boards, or is one "@FILE": a real machine's capture, which brings its own driver."""
    if len(boards) == 1 and boards[0].startswith("@"):
        from gpusim.capture import captured_state  # Not at the top: every NVML client imports this file.

        return captured_state(boards[0][1:], seed, anyone_is_root)
    return new_state(boards, driver, seed, anyone_is_root)


class Machine:
    def __init__(self, directory: str | None = None) -> None:
        self.directory = str(directory or os.environ.get("GPUSIM_DIR") or SYSTEM_DIRECTORY)
        self.kernel_log = os.environ.get("GPUFLEET_KMSG")
        self._cached: tuple[bytes, Node] | None = None

    def path(self, name: str) -> str:
        return os.path.join(self.directory, name)

    def create(self, boards: list[str], driver: str, seed: str, anyone_is_root: bool = False) -> None:
        self.start_with(first_state(boards, driver, seed, anyone_is_root))

    def start_with(self, state: dict[str, Any]) -> None:
        os.makedirs(self.directory, exist_ok=True)
        # Any user's process may be a client, and clients write the state.
        os.chmod(self.directory, 0o777)
        for name in ("lock", "writes.jsonl", *(f"clients.{index}" for index in range(len(state["gpus"])))):
            with open(self.path(name), "w") as file:
                os.fchmod(file.fileno(), 0o666)
        os.makedirs(self.path("dev"), exist_ok=True)
        for gpu in state["gpus"]:
            with open(self.device_file(gpu["minor"]), "w"):
                pass
        self._save(state)

    def device_file(self, minor: int) -> str:
        """Each client keeps it open, so that /proc names the holders of a GPU as on a real machine."""
        return self.path(f"dev/nvidia{minor}")

    def _content(self) -> bytes:
        try:
            with open(self.path("state.json"), "rb") as file:
                return file.read()
        except FileNotFoundError:
            raise SimulatorError(f"{self.directory} holds no simulated machine. Make one: gpusim create.") from None

    def _parse(self, content: bytes) -> Node:
        state = json.loads(content)
        if state.get("version") != VERSION:
            raise SimulatorError(f"{self.path('state.json')} is not of format version {VERSION}.")
        return Node(state)

    def read(self) -> Node:
        """The node as it is now. Do not change it."""
        content = self._content()
        if self._cached is None or self._cached[0] != content:
            self._cached = content, self._parse(content)
        return self._cached[1]

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with open(self.path("lock"), "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @contextlib.contextmanager
    def edit(self) -> Iterator[Node]:
        """The node, to be changed. An exception drops the changes."""
        with self.locked():
            content = self._content()
            node = self._parse(content)
            yield node
            if json.dumps(node.state).encode() != content:
                self._save(node.state)

    def _save(self, state: dict[str, Any]) -> None:
        staged = self.path(f"state.{os.getpid()}.tmp")
        with open(staged, "w") as file:
            os.fchmod(file.fileno(), 0o666)
            file.write(json.dumps(state))
        os.replace(staged, self.path("state.json"))

    def has_clients(self, gpu: Gpu) -> bool:
        """Whether a job runs on the GPU, or an NVML session holds it. A session's hold is a shared lock."""
        with open(self.path(f"clients.{gpu.index}"), "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return bool(gpu.jobs())

    def forgets(self, gpu: Gpu) -> bool:
        """Whether the driver has let go of the GPU's settings, as it does without persistence and clients."""
        kept = gpu["persistence"] or gpu.reading("volatile_settings_kept", False)
        return bool(gpu["volatile"]) and not kept and not self.has_clients(gpu)

    @contextlib.contextmanager
    def settled(self) -> Iterator[Node]:
        with self.edit() as node:
            for gpu in node.gpus:
                if self.forgets(gpu):
                    gpu["volatile"] = {}
            yield node

    def snapshot(self) -> list[dict[str, Any]]:
        with self.settled() as node:
            return [gpu.snapshot() for gpu in node.gpus]

    def log_write(self, call: str, gpu: int | None) -> None:
        with open(self.path("writes.jsonl"), "a") as file:
            file.write(json.dumps({"call": call, "gpu": gpu, "pid": os.getpid()}) + "\n")

    def writes(self) -> list[dict[str, Any]]:
        """Every attempt to change something through NVML: call, gpu and pid."""
        with open(self.path("writes.jsonl")) as file:
            return [json.loads(line) for line in file]

    def reboot(self, power_cycle: bool = False) -> None:
        with self.edit() as node:
            node.reboot(power_cycle)
            if self.kernel_log and os.path.isfile(self.kernel_log):
                os.truncate(self.kernel_log, 0)
            self.raise_xids(node, range(len(node.gpus)))

    def swap(self, gpu: int, board: str | None = None) -> None:
        """Puts a new card into a GPU's slot, with the power off."""
        if board and board not in BOARDS:
            raise SimulatorError(f"There is no board {board!r}. Allowed: {', '.join(BOARDS)}.")
        with self.edit() as node:
            _check_index(node, gpu)
            slot = node.state["gpus"][gpu]
            slot.update(new_card(board or slot["board"], slot["uuid"]))
            if board:
                slot.pop("figures", None)
            node.state["faults"] = [one for one in node.state["faults"] if one["gpu"] != gpu]
        self.reboot(power_cycle=True)

    def raise_xids(self, node: Node, indices: Iterable[int]) -> None:
        for index in indices:
            for fault in node.state["faults"]:
                if fault["kind"] == "xid" and fault["gpu"] == index:
                    self._raise_xid(node.gpus[index], fault["code"])

    def _raise_xid(self, gpu: Gpu, code: int) -> None:
        """As an NVML event, and in the kernel log of a host that has a file for one. The real log is left alone."""
        gpu["readings"]["volatile_xids"] = [*gpu.reading("volatile_xids", []), code]
        if self.kernel_log and (os.path.isfile(self.kernel_log) or not os.path.exists(self.kernel_log)):
            with open(self.kernel_log, "a+") as log:
                log.seek(0)
                head = f"4,{len(log.readlines())},{time.monotonic() * 1e6:.0f},-"
                log.write(f"{head};NVRM: Xid (PCI:{gpu.bus_id[4:-2].lower()}): {code}, pid='<unknown>', simulated\n")

    def reload(self) -> None:
        with self.edit() as node:
            node.reload()

    def fault(
        self,
        kind: str,
        gpu: int | None = None,
        call: str | None = None,
        *,
        code: int | None = None,
        skip: int = 0,
        times: int | None = None,
        cured_by: str | None = None,
    ) -> None:
        """fail, ignore and hang strike calls whose name contains `call`, or else writes: after `skip`, `times` over."""
        if kind not in FAULTS:
            raise SimulatorError(f"There is no fault {kind!r}. Allowed: {', '.join(FAULTS)}.")
        if cured_by not in (None, *CURES):
            raise SimulatorError(f"There is no cure {cured_by!r}. Allowed: {', '.join(CURES)}.")
        if kind == "xid" and None in (gpu, code):
            raise SimulatorError("The fault xid needs a GPU and a code.")
        with self.edit() as node:
            _check_index(node, gpu or 0, optional=gpu is None)
            fault = {"kind": kind, "gpu": gpu, "call": call, "code": code, "skip": skip, "times": times}
            node.state["faults"].append({**fault, "cured_by": cured_by})
            if kind == "xid":
                self._raise_xid(node.gpus[gpu or 0], code or 0)
            if (kind, code) == ("xid", 79):
                node.state["faults"].append({**fault, "kind": "dropped", "code": None, "cured_by": cured_by})

    def clear_faults(self) -> None:
        with self.edit() as node:
            node.state["faults"] = []

    def set(self, gpu: int, **readings: Any) -> None:
        with self.edit() as node:
            _check_index(node, gpu)
            for name in readings:
                node.gpus[gpu]["readings"].pop(f"volatile_{name}", None)  # It would hide the new value.
            node.gpus[gpu]["readings"].update(readings)

    def add_job(self, pid: int, gpu: int, memory_mib: int = 1024, instance: int | None = None) -> None:
        """Counts a process as a GPU job while it lives. `instance` counts the GPU's MIG instances by placement."""
        with self.settled() as node:
            _check_index(node, gpu)
            instances = sorted(node.gpus[gpu]["mig"]["instances"], key=lambda one: one["start"])
            if instance is not None and not 0 <= instance < len(instances):
                raise SimulatorError(f"GPU {gpu} has no MIG instance {instance}: it has {len(instances)}.")
            start = process_start(pid)
            if start is None:
                raise SimulatorError(f"There is no process {pid}.")
            where = None if instance is None else instances[instance]["id"]
            job = {"pid": pid, "start": start, "gpu": gpu, "memory_mib": memory_mib, "instance": where}
            node.state["jobs"].append(job)


def _check_index(node: Node, gpu: int, optional: bool = False) -> None:
    if not optional and not 0 <= gpu < len(node.gpus):
        raise SimulatorError(f"There is no GPU {gpu}: the machine has {len(node.gpus)}.")
