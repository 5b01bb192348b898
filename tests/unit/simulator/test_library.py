"""The simulator, seen through unmodified pynvml and gpustat."""

import ctypes
import json
import signal
import subprocess
import sys
import time

import pynvml as nvml
import pytest

from gpusim.boards import BOARDS
from gpusim.errors import SimulatorError
from gpusim.local import LocalHost
from support import shared_data
from support.captures import status


@pytest.mark.parametrize(("driver", "compiled"), [("470", True), ("610", True), ("575", False)])
def test_gpustat_sees_boards_and_jobs(make_host, driver, compiled):
    host = make_host("a100", "rtx3090", driver=driver, compiled=compiled)
    job = host.job(1, memory_mib=2000)
    output = subprocess.check_output([host.python, "-m", "gpustat", "--json"], text=True)
    first, second = json.loads(output)["gpus"]
    assert (first["name"], first["memory.total"], first["enforced.power.limit"]) == (BOARDS["a100"].name, 81920, 500)
    assert [(process["pid"], process["gpu_memory_usage"]) for process in second["processes"]] == [(job.pid, 2000)]


def test_boards_agree_with_the_collected_figures():
    figures = {board["name"]: board for board in json.loads(shared_data("boards.json").read_text())["boards"].values()}
    for key in BOARDS.keys() - {"gb200", "h200"}:  # For those two, there are only captures.
        board = BOARDS[key]
        wanted = figures[board.name]
        assert board.watts == tuple(wanted["power_w"][key] for key in ("min", "default", "max"))
        assert board.memory_mib == wanted["memory_mib"]
        assert board.features.isdisjoint(wanted["unsupported"])
        assert [(one.name, one.enum, one.id, one.starts, one.size) for one in board.mig] == [
            (one["name"], one["profile_enum"], one["profile_id"], one["placement_starts"], one["placement_size"])
            for one in (wanted["mig"] or {"profiles": []})["profiles"]
        ]


def test_ranges_and_privilege_are_enforced(start):
    host, gpu = start("t4")
    assert status(nvml.nvmlDeviceSetPowerManagementLimit, gpu, 71_000) == 2
    assert status(nvml.nvmlDeviceSetApplicationsClocks, gpu, 5001, 586) == 2
    assert status(nvml.nvmlDeviceSetMemoryLockedClocks, gpu, 405, 405) == 3
    nvml.nvmlDeviceSetAPIRestriction(gpu, 0, 0)
    host.fault("not_root")
    assert status(nvml.nvmlDeviceSetPowerManagementLimit, gpu, 65_000) == 4
    nvml.nvmlDeviceSetApplicationsClocks(gpu, 5001, 600)
    assert host.column("application_clocks") == [[5001, 600]]


def test_settings_go_with_the_last_client_unless_persistent(start):
    host, first = start("t4", "t4")
    nvml.nvmlDeviceSetPersistenceMode(first, 1)
    for gpu in (first, nvml.nvmlDeviceGetHandleByIndex(1)):
        nvml.nvmlDeviceSetPowerManagementLimit(gpu, 61_000)
    client = host.client()
    nvml.nvmlShutdown()
    assert host.column("power_limit") == [61, 61]
    client.kill()
    client.wait()
    nvml.nvmlInit()
    assert nvml.nvmlDeviceGetPowerManagementLimit(nvml.nvmlDeviceGetHandleByIndex(1)) == 70_000
    assert host.column("power_limit") == [61, 70]


def test_reboot_applies_ecc_and_keeps_only_amperes_mig_mode(start):
    host, a100 = start("a100", "h100")
    nvml.nvmlDeviceSetEccMode(a100, 0)
    for gpu in (a100, nvml.nvmlDeviceGetHandleByIndex(1)):
        assert nvml.nvmlDeviceSetMigMode(gpu, 1) == 0
    assert (host.column("ecc"), host.column("mig")) == ([True, True], [True, True])
    host.reboot()
    assert (host.column("ecc"), host.column("mig")) == ([False, True], [True, False])
    assert host.column("minor") == [1, 0]


def test_a_3g_at_slot_0_leaves_no_place_for_a_4g(start):
    _, gpu = start("h100")
    nvml.nvmlDeviceSetMigMode(gpu, 1)
    nvml.nvmlDeviceCreateGpuInstanceWithPlacement(gpu, 9, ctypes.byref(nvml.c_nvmlGpuInstancePlacement_t(0, 4)))
    assert status(nvml.nvmlDeviceCreateGpuInstance, gpu, 5) == 23


def test_an_old_drivers_library_lacks_newer_symbols(make_host):
    probe = "import ctypes; print(hasattr(ctypes.CDLL('libnvidia-ml.so.1'), 'nvmlDeviceGetDefaultEccMode'))"
    pythons = [make_host("t4", driver=driver).python for driver in ("470", "535")]
    assert [subprocess.check_output([python, "-I", "-c", probe]) for python in pythons] == [b"False\n", b"True\n"]


def test_a_hang_ignores_signals(make_host):
    host = make_host("t4")
    host.fault("hang")
    code = "import pynvml as n; n.nvmlInit(); n.nvmlDeviceSetEccMode(n.nvmlDeviceGetHandleByIndex(0), 0)"
    process = host.start(sys.executable, "-c", code)
    while "SigBlk:\t0000000000000000" in (host.folder / f"/proc/{process.pid}/status").read_text():
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGTERM)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.5)
    host.clear_faults()
    assert process.wait(60) == -signal.SIGTERM


def test_a_host_that_would_not_get_the_simulator_is_refused(tmp_path):
    (tmp_path / "libnvidia-ml.so.1").symlink_to(ctypes.__file__)
    with pytest.raises(SimulatorError, match="does not load the simulator"):
        LocalHost(tmp_path / "host", sys.executable, {"LD_LIBRARY_PATH": str(tmp_path)}).make_sure()
