"""A host made from a real machine's capture answers NVML as that machine did, and takes writes."""

import ctypes
import re
from xml.etree import ElementTree

import pynvml as nvml
import pytest

from gpusim.boards import BOARDS
from gpusim.machine import first_state
from gpusim.model import Node
from support.captures import CAPTURES, capture, field, status

XML = [name for name, path in CAPTURES.items() if path.endswith(".xml")]
NOT_SUPPORTED = 3


def restart():
    nvml.nvmlShutdown()
    nvml.nvmlInit()
    return nvml.nvmlDeviceGetHandleByIndex(0)


@pytest.fixture
def start_edited(start, tmp_path):
    """Starts a capture in which the first match of each pattern is replaced."""

    def started(name, edits):
        text = capture(name).read_text()
        for pattern, new in edits.items():
            text, count = re.subn(pattern, new, text, count=1)
            assert count, pattern
        (tmp_path / "edited").write_text(text)
        return start(f"@{tmp_path / 'edited'}")

    return started


@pytest.mark.parametrize("name", XML)
def test_nvml_answers_what_the_xml_says(start, name):
    start(f"@{capture(name)}")
    root = ElementTree.parse(capture(name)).getroot()
    assert nvml.nvmlSystemGetDriverVersion() == root.findtext("driver_version")
    assert nvml.nvmlDeviceGetCount() == len(root.findall("gpu"))
    for index, real in enumerate(root.findall("gpu")):
        gpu = nvml.nvmlDeviceGetHandleByIndex(index)
        low, high = nvml.nvmlDeviceGetPowerManagementLimitConstraints(gpu)
        answers = {
            "product_name": nvml.nvmlDeviceGetName(gpu),
            "uuid": nvml.nvmlDeviceGetUUID(gpu),
            "minor_number": str(nvml.nvmlDeviceGetMinorNumber(gpu)),
            "vbios_version": nvml.nvmlDeviceGetVbiosVersion(gpu),
            "pci/pci_bus_id": nvml.nvmlDeviceGetPciInfo(gpu).busId,
            "pci/replay_counter": str(nvml.nvmlDeviceGetPcieReplayCounter(gpu)),
            ".//current_link_width": f"{nvml.nvmlDeviceGetCurrPcieLinkWidth(gpu)}x",
            ".//current_link_gen": str(nvml.nvmlDeviceGetCurrPcieLinkGeneration(gpu)),
            ".//max_link_gen": str(nvml.nvmlDeviceGetMaxPcieLinkGeneration(gpu)),
            "persistence_mode": "Enabled" if nvml.nvmlDeviceGetPersistenceMode(gpu) else "Disabled",
            "performance_state": f"P{nvml.nvmlDeviceGetPerformanceState(gpu)}",
            "fb_memory_usage/total": f"{nvml.nvmlDeviceGetMemoryInfo(gpu).total >> 20} MiB",
            "fb_memory_usage/used": f"{nvml.nvmlDeviceGetMemoryInfo(gpu).used >> 20} MiB",
            "temperature/gpu_temp": f"{nvml.nvmlDeviceGetTemperature(gpu, 0)} C",
            "clocks/graphics_clock": f"{nvml.nvmlDeviceGetClockInfo(gpu, 0)} MHz",
            "max_clocks/graphics_clock": f"{nvml.nvmlDeviceGetMaxClockInfo(gpu, 0)} MHz",
            ".//min_power_limit": f"{low / 1000:.2f} W",
            ".//max_power_limit": f"{high / 1000:.2f} W",
        }
        assert answers == {path: real.findtext(path) for path in answers}


@pytest.mark.parametrize(
    ("name", "key"),
    [
        *((key, key) for key in ("a100-40gb", "h100", "h200", "b200", "gb200", "t4")),
        ("a100-mig", "a100"),
        ("l40s-x8", "l40s"),
    ],
)
def test_a_built_in_board_has_the_figures_of_its_capture(name, key):
    gpu = Node(first_state([f"@{capture(name)}"], "575", "", True)).gpus[0]
    real, built_in = (
        {name: list(value) if isinstance(value, tuple) else value for name, value in vars(board).items()}
        for board in (gpu.board, BOARDS[key])
    )
    assert gpu["board"] == key
    assert {name for name in real if real[name] != built_in[name]} <= {"mig", "pcie_width"}


def test_a_gb200_has_its_fabric_its_module_and_its_margins(start):
    _, gpu = start(f"@{capture('gb200')}")
    fabric = nvml.c_nvmlGpuFabricInfo_v3_t()
    nvml.nvmlDeviceGetGpuFabricInfoV(gpu, ctypes.byref(fabric))
    assert (fabric.state, fabric.status, fabric.cliqueId, fabric.healthSummary, fabric.healthMask) == (3, 0, 2, 1, 0xAA)
    assert (field(gpu, 190, 1), field(gpu, 185, 1)) == (2_500_000, 467_170)
    assert (nvml.nvmlDeviceGetMarginTemperature(gpu), field(gpu, 194)) == (60, -2)
    assert field(gpu, 74) == 2_354_613_000


def test_a_broken_gb200_shows_each_fault(start_edited):
    edits = {
        "<status>Success": "<status>Insufficient Resources",
        "<summary>Healthy": "<summary>Unhealthy",
        "<route_unhealthy>False": "<route_unhealthy>True",
        "<unrepairable_memory>No": "<unrepairable_memory>Yes",
        "<gpu_recovery_action>None": "<gpu_recovery_action>Drain and Reset",
        "<dram_uncorrectable>0": "<dram_uncorrectable>2",
        "<sram_uncorrectable_parity>0": "<sram_uncorrectable_parity>1",
    }
    _, gpu = start_edited("gb200", edits)
    fabric = nvml.c_nvmlGpuFabricInfo_v3_t()
    nvml.nvmlDeviceGetGpuFabricInfoV(gpu, ctypes.byref(fabric))
    assert (fabric.status, fabric.healthSummary, fabric.healthMask) == (23, 2, 0x9A)
    assert nvml.nvmlDeviceGetUnrepairableMemoryFlag_v1(gpu) == 1
    assert field(gpu, 230) == nvml.NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET
    assert nvml.nvmlDeviceGetTotalEccErrors(gpu, 1, 0) == 3


def test_a_pending_remap_lasts_until_a_reboot(start):
    host, gpu = start(f"@{capture('a10')}")
    assert nvml.nvmlDeviceGetRemappedRows(gpu) == (0, 4, 1, 0)
    host.reboot()
    assert nvml.nvmlDeviceGetRemappedRows(restart()) == (0, 4, 0, 0)


def test_only_the_braked_gpu_is_slowed_down(start):
    start(f"@{capture('h100-braked')}")
    reasons = [nvml.nvmlDeviceGetCurrentClocksEventReasons(nvml.nvmlDeviceGetHandleByIndex(one)) for one in range(8)]
    assert sorted(reasons) == [*[0x1] * 7, 0xA4]


def test_an_unknown_board_keeps_its_own_range_and_takes_writes(start):
    host, gpu = start(f"@{capture('a10')}")
    assert status(nvml.nvmlDeviceSetPowerManagementLimit, gpu, 151_000) == nvml.NVML_ERROR_INVALID_ARGUMENT
    nvml.nvmlDeviceSetPowerManagementLimit(gpu, 120_000)
    nvml.nvmlDeviceSetApplicationsClocks(gpu, 6251, 1680)
    assert (host.column("power_limit"), host.column("application_clocks")) == ([120], [[6251, 1680]])
    assert status(nvml.nvmlDeviceSetMigMode, gpu, 1) == NOT_SUPPORTED


def test_an_idle_link_speeds_up_under_a_job(start):
    host, gpu = start(f"@{capture('rtx4090')}")
    assert nvml.nvmlDeviceGetCurrPcieLinkGeneration(gpu) == 1
    host.job(0)
    assert nvml.nvmlDeviceGetCurrPcieLinkGeneration(gpu) == 4


@pytest.mark.parametrize(
    ("name", "profiles"),
    [("h100-mig", ["1g.10gb", "1g.10gb", "2g.20gb", "3g.40gb"]), ("a100-mig", ["1g.20gb"] * 4)],
)
def test_mig_instances_are_copied_and_hide_remapped_rows_only_while_they_exist(start, name, profiles):
    host, gpu = start(f"@{capture(name)}")
    assert sorted(one["profile"] for one in host.column("mig_instances")[0]) == profiles
    assert status(nvml.nvmlDeviceGetRemappedRows, gpu) == NOT_SUPPORTED
    host.reboot()
    assert nvml.nvmlDeviceGetRemappedRows(restart()) == (0, 0, 0, 0)


def test_a_part_of_a_gpu_instance_keeps_its_size(start_edited):
    _, gpu = start_edited("h100-mig", {"(Multiprocessor count +): 60": r"\1: 40"})
    assert nvml.nvmlDeviceGetName(nvml.nvmlDeviceGetMigDeviceHandleByIndex(gpu, 0)).endswith("MIG 2c.3g.40gb")


def test_a_board_with_other_memory_gets_its_own_profile_names(start_edited):
    _, gpu = start_edited("h100", {"81559 MiB": "95830 MiB"})
    assert nvml.nvmlDeviceGetGpuInstanceProfileInfo(gpu, 2).name == "MIG 3g.47gb"


@pytest.mark.parametrize(
    ("name", "mib", "profiles"),
    [
        ("NVIDIA A30", 24576, {14: "1g.6gb", 5: "2g.12gb", 0: "4g.24gb"}),
        ("NVIDIA RTX PRO 6000 Blackwell Server Edition", 97887, {14: "1g.24gb", 5: "2g.48gb", 0: "4g.96gb"}),
    ],
)
def test_a_board_of_four_slices_gets_its_profiles(start_edited, name, mib, profiles):
    edits = {"NVIDIA H100 80GB HBM3": name, "81559 MiB": f"{mib} MiB"}
    _, gpu = start_edited("h100", edits)
    found = [nvml.nvmlDeviceGetGpuInstanceProfileInfo(gpu, enum) for enum in (0, 1, 3)]
    assert {one.id: one.name for one in found} == {number: f"MIG {name}" for number, name in profiles.items()}
    nvml.nvmlDeviceSetMigMode(gpu, 1)
    assert [status(nvml.nvmlDeviceCreateGpuInstance, gpu, number) for number in (5, 14, 14, 14)] == [0, 0, 0, 23]


def test_settings_without_persistence_stay_until_a_reboot(start_edited):
    host, _ = start_edited("rtx3090", {"<persistence_mode>Enabled": "<persistence_mode>Disabled"})
    assert nvml.nvmlDeviceGetPowerManagementLimit(restart()) == 200_000
    host.reboot()
    assert host.column("power_limit") == [350]


@pytest.mark.parametrize(
    ("text", "code"),
    [("N/A", 3), ("Unknown Error", 999), ("GPU is lost", 15), ("Requested functionality has been deprecated", 26)],
)
def test_an_error_in_place_of_a_value_is_that_calls_answer(start_edited, text, code):
    _, gpu = start_edited("t4", {"<gpu_temp>33 C": f"<gpu_temp>{text}"})
    assert status(nvml.nvmlDeviceGetTemperatureV, gpu, 0) == code
    assert status(nvml.nvmlDeviceGetPowerUsage, gpu) == 0


def test_a_capture_saved_without_root_refuses_nothing(start_edited):
    _, gpu = start_edited("t4", {"<accounting_mode>Disabled": "<accounting_mode>Insufficient Permissions"})
    assert nvml.nvmlDeviceGetAccountingMode(gpu) == 0


def test_a_gpu_that_nvidia_smi_could_not_open_is_lost(start_edited):
    lost = "Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error"
    start_edited("a10", {"(Attached GPUs +): 1": rf"\1: 2\n{lost}"})
    assert status(nvml.nvmlDeviceGetHandleByIndex, 1) == nvml.NVML_ERROR_GPU_IS_LOST


def test_the_layout_of_driver_610_is_read(start_edited):
    edits = {
        r"(Driver Version +): 595.80": r"\1: 610.57.04 [Deprecated; use KMD Version]",
        r"(Current Power Limit.*\n)(.*\n)(.*\n)": r"GPU Ceiling Power Limit\n            \1"
        + "            Requested Power Limit : 300.00 W\n"
        + r"    \3",
        "GPU T.Limit Temp  ": "GPU Current T.Limit Temp",
        "(GPU Slowdown T.Limit Temp) +: -2": r"\1 Specification : -4",
    }
    host, gpu = start_edited("l40s-busy", edits)
    assert nvml.nvmlSystemGetDriverVersion() == "610.57.04"
    assert host.column("power_limit") == [300]
    assert (nvml.nvmlDeviceGetMarginTemperature(gpu), field(gpu, 194)) == (24, -4)
