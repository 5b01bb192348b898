"""The folder that holds one simulated machine, shared by every process that uses it."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os

from gpusim.errors import SimulatorError
from gpusim.model import VERSION, Gpu, Node, new_state, process_start

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

SYSTEM_DIRECTORY = "/var/lib/gpusim"
FAULTS = {
    "lost": "the GPU is off the bus, and even its handle is refused",
    "dropped": "the GPU is off the bus, but the driver still knows who it was",
    "garbled_name": "the GPU's name is not UTF-8",
    "held": "a client holds the GPU, so that it cannot be reset",
    "not_installed": "NVML starts as if there were no library",
    "unloaded": "the kernel module is not loaded",
    "mismatch": "the library and the kernel module differ in version",
    "no_permission": "the device files cannot be opened",
    "not_root": "nobody counts as root",
    "fail": "the call fails",
    "ignore": "the write reports success and does nothing",
    "hang": "the call blocks, deaf to signals, until the fault is cleared",
}


class Machine:
    def __init__(self, directory: str | None = None) -> None:
        self.directory = str(directory or os.environ.get("GPUSIM_DIR") or SYSTEM_DIRECTORY)
        self._cached: tuple[bytes, Node] | None = None

    def path(self, name: str) -> str:
        return os.path.join(self.directory, name)

    def create(self, boards: list[str], driver: str, seed: str, anyone_is_root: bool = False) -> None:
        state = new_state(boards, driver, seed, anyone_is_root)
        os.makedirs(self.directory, exist_ok=True)
        # Any user's process may be a client, and clients write the state.
        os.chmod(self.directory, 0o777)
        for name in ("lock", "writes.jsonl", *(f"clients.{index}" for index in range(len(boards)))):
            with open(self.path(name), "w") as file:
                os.fchmod(file.fileno(), 0o666)
        self._save(state)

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
        return bool(gpu["volatile"]) and not gpu["persistence"] and not self.has_clients(gpu)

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

    def reboot(self) -> None:
        with self.edit() as node:
            node.reboot()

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
    ) -> None:
        """fail, ignore and hang strike calls whose name contains `call`, or else writes: after `skip`, `times` over."""
        if kind not in FAULTS:
            raise SimulatorError(f"There is no fault {kind!r}. Allowed: {', '.join(FAULTS)}.")
        with self.edit() as node:
            _check_index(node, gpu or 0, optional=gpu is None)
            fault = {"kind": kind, "gpu": gpu, "call": call, "code": code, "skip": skip, "times": times}
            node.state["faults"].append(fault)

    def clear_faults(self) -> None:
        with self.edit() as node:
            node.state["faults"] = []

    def set(self, gpu: int, **readings: Any) -> None:
        with self.edit() as node:
            _check_index(node, gpu)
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
