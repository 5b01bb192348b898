"""Caps and budgets without Ansible, and what can go wrong under them."""

import contextlib
import errno
import mmap
import os
import signal
from pathlib import Path
from unittest import mock

from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._power import budget
from ansible_collections.gpufleet.nvidia.plugins.module_utils._power.cap import change_cap

WRITE = "SetPowerManagementLimit"


def cap(limit, check=False, duration=None, timeout=60):
    return change_cap(limit, NvmlOptions(timeout=timeout), check, duration)


def limits(host):
    return host.column("power_limit")


def persistent(host):
    with host.edit() as node:
        for gpu in node.gpus:
            gpu["persistence"] = True
    return host


def share(host, watts, step=None):
    """As the playbook does for a group of one host. `watts` has each GPU's share, and is empty for no budget."""
    shares = {uuid: one * 1000 for uuid, one in zip(host.column("uuid"), watts)}
    arguments = ({"rack": sum(shares.values())} if shares else {}, shares, NvmlOptions(), False)
    result = budget.lower(*arguments)
    return budget.finish(*arguments) if result["must_raise"] and step != "lower" else result


@contextlib.contextmanager
def no_writes(*folders, code=errno.ENOSPC):
    """A full file system takes no new file, and one that is read-only (EROFS) opens none for writing."""
    real = os.open

    def open_file(path, flags, *args, **options):
        refused = flags & os.O_CREAT and (code == errno.EROFS or not os.path.exists(path))
        if refused and any(folder in Path(path).parents for folder in folders):
            raise OSError(code, os.strerror(code), str(path))
        return real(path, flags, *args, **options)

    with mock.patch("os.open", open_file):
        yield


def killed(action, when):
    """Runs `action` in a process group of its own, which is killed before the first step for which `when` is true.

    A step replaces or removes a file, as each change of a simulated GPU also does. `when` gets the step's number.
    Returns whether it came to that.
    """
    steps = mmap.mmap(-1, 1)

    def watched(real):
        def step(*args, **options):
            steps[0] = min(steps[0] + 1, 255)
            if when(steps[0]):
                os.killpg(0, signal.SIGKILL)
            return real(*args, **options)

        return step

    pid = os.fork()
    if pid == 0:
        status = 1
        try:
            os.setpgid(0, 0)
            os.replace, os.unlink = watched(os.replace), watched(os.unlink)
            action()
            status = 0
        finally:
            os._exit(status)
    status = os.waitpid(pid, 0)[1]
    assert os.WIFSIGNALED(status) or status == 0, "the action failed"
    return os.WIFSIGNALED(status)
