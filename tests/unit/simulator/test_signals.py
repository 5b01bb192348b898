"""What the simulator tells of a GPU's health and power, seen through unmodified pynvml."""

import ctypes

import pynvml as nvml
import pytest

from support.captures import field, status

NOT_SUPPORTED, RESET_REQUIRED, WRONG_VERSION, DEPRECATED = 3, 16, 25, 26
MODULE = 1


def fabric(gpu, record=nvml.c_nvmlGpuFabricInfo_v3_t):
    info = record()
    nvml.nvmlDeviceGetGpuFabricInfoV(gpu, ctypes.byref(info))
    return info


def test_the_fabric_answers_with_mig_on_and_all_links_down(start):
    host, gpu = start("gb200", "gb200", driver="580")
    assert (fabric(gpu).state, fabric(gpu).healthSummary, fabric(gpu).healthMask) == (3, 1, 0xAA)
    nvml.nvmlDeviceSetMigMode(gpu, 1)
    host.set(0, volatile_nvlinks_down=list(range(18)), fabric_status=999, fabric_health=2, fabric_health_mask=0x10)
    assert (fabric(gpu).status, fabric(gpu).healthSummary, fabric(gpu).healthMask) == (999, 2, 0x10)


def test_a_driver_before_580_has_the_health_mask_but_no_summary(start):
    _, gpu = start("b200", "b200", driver="575")
    assert fabric(gpu, nvml.c_nvmlGpuFabricInfo_v2_t).healthMask == 0x80
    assert status(fabric, gpu) == WRONG_VERSION


def test_a_reboot_clears_any_reading_that_was_set_as_volatile(start):
    host, gpu = start("h100", "h100", driver="580")
    host.set(0, volatile_fabric_state=2)
    assert fabric(gpu).state == 2
    host.reboot()
    nvml.nvmlShutdown()
    nvml.nvmlInit()
    assert fabric(nvml.nvmlDeviceGetHandleByIndex(0)).state == 3


def test_deprecated_calls_can_be_made_to_say_so_while_their_successors_answer(start):
    host, gpu = start("h100", "h100", driver="580")
    host.fault("deprecated")
    assert status(nvml.nvmlDeviceGetGpuFabricInfo, gpu, ctypes.byref(nvml.c_nvmlGpuFabricInfo_t())) == DEPRECATED
    assert status(nvml.nvmlDeviceGetTemperature, gpu, 0) == DEPRECATED
    assert nvml.nvmlDeviceGetTemperatureV(gpu, 0) == 31
    assert fabric(gpu).state == 3


@pytest.mark.parametrize("driver", ["590", "595", "610"])
def test_application_clocks_are_deprecated_from_590_on(start, driver):
    _, gpu = start("t4", driver=driver)
    assert status(nvml.nvmlDeviceGetApplicationsClock, gpu, 0) == DEPRECATED


def test_one_call_or_field_can_be_refused(start):
    host, gpu = start("h100")
    host.set(0, refusals={"GetTemperature": 999, "field 82": 15})
    assert status(nvml.nvmlDeviceGetTemperature, gpu, 0) == 999
    assert status(field, gpu, 82) == 15
    assert status(nvml.nvmlDeviceGetTemperatureV, gpu, 0) == 0


def test_mig_instances_hide_remapped_rows_but_not_the_histogram(start):
    host, gpu = start("h100", driver="580")
    host.set(0, remap_failed=True, remap_histogram=[2559, 0, 0, 0, 1], unrepairable_memory=True)
    nvml.nvmlDeviceSetMigMode(gpu, 1)
    assert nvml.nvmlDeviceGetRemappedRows(gpu) == (0, 0, 0, 1)
    nvml.nvmlDeviceCreateGpuInstance(gpu, 0)
    assert status(nvml.nvmlDeviceGetRemappedRows, gpu) == NOT_SUPPORTED
    assert status(field, gpu, 145) == NOT_SUPPORTED
    assert nvml.nvmlDeviceGetRowRemapperHistogram(gpu).none == 1
    assert nvml.nvmlDeviceGetUnrepairableMemoryFlag_v1(gpu) == 1
    host.set(0, remap_with_mig=True)
    assert field(gpu, 145) == 1


def test_the_margin_counts_to_the_maximum_operating_temperature(start):
    host, gpu = start("h100", "a100")
    host.set(0, temperature=88, memory_temperature=96)
    assert nvml.nvmlDeviceGetMarginTemperature(gpu) == -1
    assert [field(gpu, number) for number in (193, 194, 195, 196)] == [-8, -2, 0, 0]
    assert field(gpu, 82) == 96
    ampere = nvml.nvmlDeviceGetHandleByIndex(1)
    assert status(field, ampere, 194) == NOT_SUPPORTED
    assert nvml.nvmlDeviceGetTemperatureThreshold(ampere, nvml.NVML_TEMPERATURE_THRESHOLD_MEM_MAX) == 95


@pytest.mark.parametrize(("board", "name", "own", "other"), [("h100", "crc", 163, 221), ("b200", "symbol", 221, 163)])
def test_nvlink_errors_are_counted_by_link_in_the_fields_of_the_generation(start, board, name, own, other):
    host, gpu = start(board, board)
    host.set(0, volatile_nvlink_errors={name: {3: 500}})
    assert [field(gpu, own, link) for link in (2, 3)] == [0, 500]
    assert status(field, gpu, other, 3) == NOT_SUPPORTED


def test_pcie_errors_are_counted_by_kind(start):
    host, gpu = start("t4")
    host.set(0, volatile_pcie_errors={"fatal": 2}, volatile_pcie_replays=7)
    assert field(gpu, nvml.NVML_FI_DEV_PCIE_COUNT_FATAL_ERROR) == 2
    assert field(gpu, nvml.NVML_FI_DEV_PCIE_COUNT_CORRECTABLE_ERRORS) == 0
    assert field(gpu, nvml.NVML_FI_DEV_PCIE_REPLAY_COUNTER) == 7


def test_an_integrated_gpu_has_no_real_link(start):
    host, gpu = start("b200")
    host.set(0, integrated=True, utilization=100)
    assert (nvml.nvmlDeviceGetCurrPcieLinkWidth(gpu), nvml.nvmlDeviceGetMaxPcieLinkWidth(gpu)) == (1, 16)
    assert nvml.nvmlDeviceGetCurrPcieLinkGeneration(gpu) == 1
    assert status(nvml.nvmlDeviceGetMemoryInfo, gpu) == NOT_SUPPORTED
    assert status(nvml.nvmlDeviceGetPcieThroughput, gpu, 0) == NOT_SUPPORTED


def test_an_idle_link_widens_under_a_job(start):
    host, gpu = start("l40s")
    host.set(0, pcie_idle_width=2)
    assert nvml.nvmlDeviceGetCurrPcieLinkWidth(gpu) == 2
    host.job(0)
    assert nvml.nvmlDeviceGetCurrPcieLinkWidth(gpu) == 16


def test_the_power_capping_counter_can_grow_on_an_idle_card(start):
    host, gpu = start("rtx3090")
    host.set(0, power_violation_share=1)
    first = field(gpu, 74)
    assert field(gpu, 74) > first > 0


@pytest.mark.parametrize(("driver", "answers", "other"), [("575", 251, 269), ("580", 269, 251)])
def test_the_thermal_slowdown_field_has_the_id_of_its_driver(start, driver, answers, other):
    host, gpu = start("h100", driver=driver)
    host.set(0, volatile_thermal_violation_ns=5)
    assert field(gpu, answers) == 5
    assert status(field, gpu, other) == NOT_SUPPORTED


def test_a_grace_module_has_a_power_limit_of_its_own(start):
    _, gpu = start("gb200", "b200")
    nvml.nvmlDeviceSetPowerManagementLimit(gpu, 900_000)
    assert [field(gpu, number, MODULE) for number in (187, 188, 189, 190)] == [500_000, *[2_500_000] * 3]
    nvml.nvmlDeviceSetPowerManagementLimit_v2(gpu, MODULE, 2_000_000)
    assert (field(gpu, 192), field(gpu, 192, MODULE)) == (900_000, 2_000_000)
    assert status(field, nvml.nvmlDeviceGetHandleByIndex(1), 190, MODULE) == NOT_SUPPORTED


def test_a_mig_device_has_its_own_compute_mode(start):
    _, gpu = start("h100")
    nvml.nvmlDeviceSetMigMode(gpu, 1)
    nvml.nvmlGpuInstanceCreateComputeInstance(nvml.nvmlDeviceCreateGpuInstance(gpu, 19), 0)
    device = nvml.nvmlDeviceGetMigDeviceHandleByIndex(gpu, 0)
    nvml.nvmlDeviceSetComputeMode(device, 3)
    assert (nvml.nvmlDeviceGetComputeMode(gpu), nvml.nvmlDeviceGetComputeMode(device)) == (0, 3)


def test_a_mig_switch_can_change_minor_numbers(start):
    host, gpu = start("h100", "h100")
    host.set(0, minor_after_mig=0)
    assert host.column("minor") == [1, 0]
    nvml.nvmlDeviceSetMigMode(gpu, 1)
    assert host.column("minor") == [0, 1]


def test_amperes_mig_switch_succeeds_on_a_retry_once_the_gpu_is_idle(start):
    host, gpu = start("a100")
    host.fault("held")
    assert nvml.nvmlDeviceSetMigMode(gpu, 1) == nvml.NVML_ERROR_IN_USE
    host.clear_faults()
    assert nvml.nvmlDeviceSetMigMode(gpu, 1) == 0
    assert host.column("mig") == [True]


def test_amperes_mig_switch_needs_a_reboot_in_a_virtual_machine(start):
    host, gpu = start("a100")
    host.set(0, virtualization=1)
    assert nvml.nvmlDeviceSetMigMode(gpu, 1) == RESET_REQUIRED
    assert host.column("mig") == [False]
    host.reboot()
    assert host.column("mig") == [True]
