"""What the health checks read besides NVML: the kernel log, sysfs, and the clock."""

import time

from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.observations import OBSERVATIONS

SECOND_GPU = "PCI:0000:0f:00"


def log(host, *messages, seconds=8.4):
    """Appends records as /dev/kmsg gives them."""
    path = host.folder / "kmsg"
    start = len(path.read_text().splitlines()) if path.exists() else 0
    with path.open("a") as file:
        file.writelines(f"4,{start + at},{seconds * 1e6:.0f},-;{message}\n" for at, message in enumerate(messages))


def xid(code, where=SECOND_GPU, text="pid=4711, name=python3, Ch 00000008"):
    return f"NVRM: Xid ({where}): {code}, {text}"


def load_driver(host, ago):
    message = "NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.95.05  Release Build"
    log(host, message, seconds=time.monotonic() - ago)


def write_sysfs(host, files):
    for name, content in files.items():
        path = host.folder / "sys" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{content}\n")


def age_counters(seconds):
    """Makes the counters' earlier readings that much older."""
    stored = OBSERVATIONS.load()
    OBSERVATIONS.save({**stored, "snapshots": [[moment - seconds, values] for moment, values in stored["snapshots"]]})
