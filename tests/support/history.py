"""Made-up histories, and a real recorder on a simulated host."""

import signal
import time

from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.dayfile import member
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.reading import Reading
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.times import Window, utc_day
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.selector import parse_selector

NOON = 1772366400  # 2026-03-01T12:00:00Z
ALWAYS = Window(0, 4e9)


def uuid(index):
    return f"GPU-{index:08x}-7d55-4c1b-9a57-0b6d3f1e2a44"


def entry(kind, at, index=0, **fields):
    return {"time": at, "kind": kind, "index": index, "uuid": uuid(index), **fields}


def sample(at, index=0, **fields):
    return entry("sample", at, index, **{"power_w": 100.0, "temperature_c": 40, "throttle": [], **fields})


def identity(index, name="NVIDIA A100"):
    return entry("gpu", 0, index, name=name, serial=f"132{index}", pci_bus_id=f"0000:0{index}:00.0")


def write_history(directory, batches, gpus=2):
    """Files as the recorder leaves them: a member for each batch."""
    directory.mkdir(parents=True, exist_ok=True)
    start = member([{"time": 0, "kind": "header", "version": 1}, *map(identity, range(gpus))])
    for batch in batches:
        with (directory / f"{utc_day(batch[0]['time'])}.jsonl.gz").open("ab") as file:
            file.write(member(batch) if file.tell() else start + member(batch))
    return directory


def reading(directory, window=ALWAYS, gpus=None):
    return Reading(directory, window, parse_selector(gpus))


def until(condition, seconds=90):
    """The condition's first true value. The limit is only there to end a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


class Recorder:
    """`gpufleet record`, which has taken its first samples unless `wait` is false."""

    def __init__(self, host, *args, wait=True):
        self.directory = host.state_dir / "history"
        self.log = host.folder / "recorder.log"
        began = time.time()
        with self.log.open("a") as log:
            self.process = host.start(*host.gpufleet_command("record", "--interval", "0.2", *args), stderr=log)
        if wait:
            self.next("sample", after=began)

    def records(self, kind, after=0, **fields):
        found = [one for one in reading(self.directory) if one["kind"] == kind and one["time"] > after]
        return [one for one in found if fields.items() <= one.items()]

    def next(self, kind, after=0, **fields):
        def look():
            assert self.process.poll() is None, self.log.read_text()
            return self.records(kind, after, **fields)

        return until(look)[0]

    def rounds(self, count=2):
        """Waits for that many more samples."""
        for _ in range(count):
            self.next("sample", after=time.time())

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0
        assert "Traceback" not in self.log.read_text()
