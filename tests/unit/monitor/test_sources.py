import contextlib
import os
import time

import pynvml
import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor import accounting, control
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.accounting import Accountant
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.attachment import Attachment
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.listener import Listener
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.records import choose_metrics
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.sampler import Sampler
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.gpu import discover
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions, session


@pytest.fixture
def attach(make_host):
    """The host, its GPUs, and the list of NVML calls made."""
    with contextlib.ExitStack() as stack:

        def start(*boards, **options):
            host, calls = make_host(*boards, **options).activate(), []
            nvml = stack.enter_context(session(NvmlOptions(), lambda name, gpu: calls.append(name)))
            return host, discover(nvml), calls

        yield start


@pytest.mark.parametrize("driver", ["470", "575", "610"])
def test_a_sample_has_every_metric(attach, driver):
    host, gpus, _ = attach("a100", driver=driver)
    host.set(0, power_samples=[100, 300], utilization_samples=[0, 100], temperature=71, memory_used_mib=2048)
    host.set(0, pcie_rx_kb_s=12_345_600, pcie_tx_kb_s=500, clock_event_reasons=0x1 | 0x4 | 0x40)
    (sample,) = Sampler(60).take(gpus)
    assert sample == {
        "time": pytest.approx(time.time(), abs=60),
        "kind": "sample",
        "index": 0,
        "uuid": host.column("uuid")[0],
        "power_w": 200,
        "power_peak_w": 300,
        "power_limit_w": host.column("power_limit")[0],
        "sm_clock_mhz": pynvml.nvmlDeviceGetClockInfo(gpus[0].handle, pynvml.NVML_CLOCK_SM),
        "memory_clock_mhz": pynvml.nvmlDeviceGetClockInfo(gpus[0].handle, pynvml.NVML_CLOCK_MEM),
        "gpu_util_percent": 50,
        "memory_util_percent": 25,
        "memory_used_mib": 2048,
        "temperature_c": 71,
        "pcie_rx_mb_s": 12345.6,
        "pcie_tx_mb_s": 0.5,
        "throttle": ["power_cap", "hw_thermal"],
    }


def test_an_empty_buffer_falls_back_to_the_present_reading(attach):
    host, gpus, _ = attach("t4")
    host.set(0, power_samples=[], utilization_samples=[], watts=55, utilization=80)
    (sample,) = Sampler(10).take(gpus)
    assert (sample["power_w"], sample["power_peak_w"], sample["gpu_util_percent"]) == (55, 55, 80)


def test_what_a_gpu_does_not_tell_is_null_and_not_zero(attach):
    host, gpus, _ = attach("k80", "h100", "t4")
    gpus[1].call("SetMigMode", 1)
    host.fault("fail", gpu=2, call="Temperature")
    kepler, mig, sick = Sampler(10).take(gpus)
    assert (kepler["pcie_rx_mb_s"], mig["gpu_util_percent"], sick["temperature_c"]) == (None, None, None)
    assert all(sample["power_w"] > 0 for sample in (kepler, mig, sick))


def test_only_the_chosen_metrics_are_asked_for(attach):
    _, gpus, calls = attach("a100")
    calls.clear()
    assert list(Sampler(1, choose_metrics("temperature", "")).take(gpus)[0])[4:] == ["temperature_c"]
    assert list(filter(None, calls)) == ["nvmlDeviceGetTemperatureV"]


def test_events_name_their_gpu_and_start_at_registration(attach):
    host, gpus, _ = attach("rtx3090", "a100")
    host.set(0, volatile_xids=[13])
    listener = Listener(gpus[0].nvml, gpus)
    host.set(0, volatile_xids=[13, 79])
    host.set(1, volatile_xids=[[31, 2]], volatile_ecc_corrected=1, volatile_ecc_uncorrected=1)
    heard = [(one["index"], one.get("xid") or one["error"], one.get("gpu_instance")) for one in listener.wait(1)]
    assert heard == [(0, 79, None), (1, 31, 2), (1, "single_bit", None), (1, "double_bit", None)]
    assert (listener.wait(0), listener.repeats(), listener.without_xids, listener.broken) == ([], [], [], False)


def test_a_storm_is_two_records_and_hides_nothing(attach):
    host, gpus, _ = attach("a100")
    listener = Listener(gpus[0].nvml, gpus)
    host.set(0, volatile_ecc_corrected=300, volatile_ecc_uncorrected=1)
    records = listener.wait(1) + listener.repeats()
    assert [(one["error"], one["count"]) for one in records] == [
        ("single_bit", 1),
        ("double_bit", 1),
        ("single_bit", 299),
    ]


def test_a_driver_without_events_still_gives_samples(attach):
    host, gpus, _ = attach("a100")
    host.fault("fail", call="EventSetCreate", code=pynvml.NVML_ERROR_NOT_SUPPORTED)
    with Attachment(gpus[0].nvml) as attachment:
        assert attachment.listener.without_xids == attachment.gpus
        batches = attachment.batches(Sampler(0.1), 0.1)
        assert next(records for sampled, records in batches if sampled)[0]["kind"] == "sample"


def test_a_process_is_copied_once_when_it_ends_even_across_a_restart(attach):
    host, (gpu,), _ = attach("a100")
    accountant = Accountant(gpu.uuid)
    assert accountant.ended(gpu) == []
    gpu.call("SetAccountingMode", 1)
    first, second = host.job(0, memory_mib=3000), host.job(0)
    assert accountant.ended(gpu) == []
    first.kill()
    first.wait()
    (ended,) = accountant.ended(gpu)
    assert (ended["pid"], ended["command"], ended["uid"]) == (first.pid, "sleep", os.getuid())
    assert (ended["max_memory_mib"], ended["gpu_util_percent"]) == (3000, 97)
    assert accountant.ended(gpu) == []
    accountant.save()
    second.kill()
    second.wait()
    assert [one["pid"] for one in Accountant(gpu.uuid).ended(gpu)] == [second.pid]


def test_a_reused_pid_is_found_without_asking_about_every_process(attach):
    host, (gpu,), calls = attach("a100")
    gpu.call("SetAccountingMode", 1)
    processes = [[pid, 1000 + pid, 5, 10] for pid in range(1, 151)]
    host.set(0, volatile_ended_processes=processes)
    accountant = Accountant(gpu.uuid)
    assert len(accountant.ended(gpu)) == 150
    host.set(0, volatile_ended_processes=[*processes, [150, 9000, 7, 10]])
    calls.clear()
    found = [(one["pid"], one["started"], one["seconds"]) for _ in range(3) for one in accountant.ended(gpu)]
    assert found == [(150, 9000, 7)]
    assert calls.count("nvmlDeviceGetAccountingStats") == 3 * accounting.RECHECKED


def test_a_timed_pause_runs_out(monkeypatch):
    assert control.pause(3600)
    assert control.paused()
    later = time.monotonic() + 3601
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert not control.paused()


def test_a_failed_event_set_is_replaced_without_a_new_session(attach):
    host, gpus, _ = attach("a100")
    host.fault("fail", call="RegisterEvents", times=3)
    with Attachment(gpus[0].nvml) as attachment:
        assert attachment.listener.without_xids
        batches = attachment.batches(Sampler(0.1), 0.1)
        assert [next(batches)[0] for _ in range(3)] == [False, True, False]
        host.set(0, volatile_xids=[79])
        assert 79 in [one.get("xid") for _ in range(3) for one in next(batches)[1]]
