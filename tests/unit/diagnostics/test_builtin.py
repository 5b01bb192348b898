"""The built-in engine on simulated GPUs, whose libcuda runs the kernels' own source."""

import os

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._diagnostics import run
from ansible_collections.gpufleet.nvidia.plugins.module_utils._diagnostics.request import MEDIUM, parse_request
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from support.diagnostics import diagnose, results, statuses
from support.engine import apply


def messages(diagnosis):
    return " ".join(result["message"] for result in diagnosis["results"])


def processes(host):
    return [job for gpu in host.read().gpus for job in gpu.jobs()]


def test_sound_gpus_pass_and_are_left_as_they_were(make_host):
    host = make_host("h100", "h100").activate()
    before = host.snapshot()
    diagnosis = diagnose(level="medium")
    assert [(one["index"], one["test"], one["status"]) for one in diagnosis["results"]] == [
        (index, test, "pass") for index in (0, 1) for test in MEDIUM
    ]
    assert diagnosis["status"] == "pass"
    assert diagnosis["findings"] == []
    floors = {one["test"]: (one["floor"], one["unit"]) for one in diagnosis["results"] if one["floor"]}
    assert floors == {
        "pcie": (34.7, "GB/s"),
        "memory_bandwidth": (2011.4, "GB/s"),
        "peer": (247.5, "GB/s"),
        "compute": (40144.9, "GFLOP/s"),
    }
    assert results(diagnosis, "memory")[0]["value"] > 90
    assert host.writes() == []
    assert host.snapshot() == before
    assert processes(host) == []


@pytest.mark.parametrize(
    "fault, test, status, words",
    [
        ("bad_memory", "memory", "fail", "Wrong words in its memory: 4."),
        ("wrong_math", "compute", "fail", "Wrong fp32 results on SM 5"),
        ("slow_pcie", "pcie", "warn", "It reached 27.4 GB/s, below the floor of 34.7."),
        ("slow_compute", "compute", "warn", "GFLOP/s, below the floor"),
    ],
)
def test_a_fault_that_no_counter_shows_is_found_on_its_gpu_alone(make_host, monkeypatch, fault, test, status, words):
    # CUDA numbers these the other way round, and Slurm gives a prolog the job's list.
    host = make_host("h100", "b200").activate()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    host.fault(fault, gpu=0)
    diagnosis = diagnose(tests=["context", test])
    assert statuses(diagnosis, "context") == ["pass", "pass"]
    assert statuses(diagnosis, test) == [status, "pass"]
    (finding,) = diagnosis["findings"]
    assert finding["check"] == test
    assert finding["uuid"] == host.column("uuid")[0]
    assert words in finding["message"]


@pytest.mark.parametrize("fault", ["bad_memory", "wrong_math"])
def test_stress_ends_at_the_first_wrong_result(make_host, fault):
    make_host("t4").activate().fault(fault)
    assert diagnose(tests="stress", duration="1d")["status"] == "fail"


@pytest.mark.parametrize("reasons, status", [(0x4, "pass"), (0x20, "warn"), (0x88, "fail")])
def test_stress_tells_a_power_limit_from_heat_and_a_power_brake(make_host, reasons, status):
    make_host("t4").activate().set(0, clock_event_reasons=reasons, temperature=80, watts=69)
    diagnosis = diagnose(tests="stress", duration=1)
    assert diagnosis["status"] == status
    assert "At most 69 W and 80 C." in messages(diagnosis)


def during_stress(action):
    """Acts when the GPU's process reports its progress."""
    done = []

    def progress(text):
        if "stress," in text and not done:
            done.append(action())

    return diagnose(tests="stress", duration="1d", progress=progress)


def test_stress_fails_on_a_new_ecc_error_and_not_on_an_old_one(make_host):
    host = make_host("t4").activate()
    host.set(0, volatile_ecc_uncorrected=2)
    diagnosis = during_stress(lambda: host.set(0, volatile_ecc_uncorrected=3))
    assert diagnosis["status"] == "fail"
    assert "Uncorrected ECC errors rose by 1" in messages(diagnosis)


def test_stress_makes_way_for_a_job(make_host):
    host = make_host("t4").activate()
    diagnosis = during_stress(lambda: host.job(0))
    assert diagnosis["status"] == "not_run"
    assert "A job started on it" in messages(diagnosis)


def test_a_gpu_that_falls_off_the_bus_under_load_fails(make_host):
    host = make_host("t4").activate()
    assert during_stress(lambda: host.fault("dropped"))["status"] == "fail"


def test_a_power_cap_gets_through_during_stress(make_host):
    host = make_host("t4").activate()
    apply(persistence_mode=True)

    def cap_and_stop():
        apply(power_limit=60)
        host.job(0)

    during_stress(cap_and_stop)
    assert host.column("power_limit") == [60]


def test_a_gpu_with_a_job_is_never_loaded(make_host):
    host = make_host("a100", "a100").activate()
    job = host.job(1)
    host.fault("fail", gpu=1, call="cu", code=700, times=1)
    diagnosis = diagnose()
    assert statuses(diagnosis, "context") == ["pass", "not_run"]
    assert diagnosis["status"] == "not_run"
    assert diagnosis["findings"] == []
    assert f"It has a job: sleep (pid {job.pid})." in messages(diagnosis)
    assert host.read().state["faults"][0]["times"] == 1


def test_where_the_gpu_should_be_idle_a_process_is_left_over(make_host):
    make_host("a100").activate().job(0)
    diagnosis = run.diagnose(parse_request({})._replace(idle_expected=True), NvmlOptions())
    assert statuses(diagnosis, "software") == ["fail"]
    assert statuses(diagnosis, "context") == ["not_run"]


def test_memory_that_no_listed_process_holds_keeps_the_load_away(make_host):
    make_host("a100").activate().set(0, memory_used_mib=30000)
    diagnosis = diagnose()
    assert statuses(diagnosis, "software") == ["warn"]
    assert statuses(diagnosis, "context") == ["not_run"]


@pytest.mark.parametrize(
    "board, prepare, words",
    [
        ("k80", lambda host: None, "Volta"),
        ("t4", lambda host: apply(persistence_mode=True, compute_mode="prohibited"), "prohibited"),
        ("h100", lambda host: apply(persistence_mode=True, mig=True), "no compute instance"),
        ("h100", lambda host: host.set(0, fabric_state=2), "nvidia-fabricmanager"),
        ("t4", lambda host: host.fault("fail", call="ComputeRunningProcesses"), "whether it is free"),
        ("t4", lambda host: host.fault("not_installed"), "No NVIDIA driver is installed"),
        ("t4", lambda host: host.fault("no_permission"), "No permission"),
        ("t4", lambda host: host.fault("fail", call="cuModuleLoad", code=221), "ptxjitcompiler"),
        ("t4", lambda host: host.fault("fail", call="cuLaunch", code=1), "CUDA_ERROR_INVALID_VALUE (1)"),
    ],
)
def test_what_says_nothing_against_the_gpu_is_not_run(make_host, board, prepare, words):
    prepare(make_host(board).activate())
    diagnosis = diagnose()
    assert diagnosis["status"] == "not_run"
    assert diagnosis["findings"] == []
    assert words in messages(diagnosis)


def test_a_driver_without_libcuda_is_not_run(make_host, tmp_path):
    host = make_host("t4").activate()
    (tmp_path / "libnvidia-ml.so.1").symlink_to(f"{host.env['LD_LIBRARY_PATH']}/libnvidia-ml.so.1")
    diagnosis = diagnose(library_path=str(tmp_path))
    assert diagnosis["status"] == "not_run"
    assert "libcuda.so.1 cannot be loaded" in messages(diagnosis)


@pytest.mark.parametrize(
    "kind, options, words",
    [
        ("mismatch", {}, "version mismatch"),
        ("unloaded", {}, "not loaded"),
        ("lost", {}, "It is lost"),
        ("fail", {"call": "cuInit", "code": 803}, "differ in version"),
        ("fail", {"call": "cuInit", "code": 999}, "nvidia_uvm is not loaded"),
    ],
)
def test_what_would_stop_every_job_fails_software(make_host, kind, options, words):
    make_host("t4").activate().fault(kind, **options)
    diagnosis = diagnose()
    assert statuses(diagnosis, "software") == ["fail"]
    assert words in diagnosis["findings"][0]["message"]


def test_nouveau_is_a_warning(make_host):
    (make_host("t4").activate().folder / "sys/module/nouveau").mkdir(parents=True)
    assert statuses(diagnose(), "software") == ["warn"]


@pytest.mark.parametrize("call", ["cuLaunchKernel", "cuMemHostAlloc", "GetPersistenceMode"])
def test_a_hung_gpu_fails_and_costs_the_others_nothing(make_host, call):
    host = make_host("a100", "a100", "a100").activate()
    host.fault("hang", gpu=0, call=call)
    diagnosis = diagnose(tests="pcie,peer", timeout=5)
    (finding,) = diagnosis["findings"]
    assert finding["index"] == 0
    assert finding["severity"] == "fail"
    assert call in finding["message"]
    assert {one["status"] for one in diagnosis["results"] if one["index"]} == {"pass"}
    assert processes(host) == []


def test_a_process_that_dies_is_not_run(make_host):
    host = make_host("t4").activate()
    diagnosis = during_stress(lambda: os.kill(processes(host)[0]["pid"], 9))
    assert diagnosis["status"] == "not_run"
    assert "process died" in messages(diagnosis)


def test_a_kernel_that_does_nothing_is_no_pass(make_host):
    make_host("t4").activate().fault("ignore", call="cuLaunchKernel")
    assert statuses(diagnose(tests="memory"), "memory") == ["fail"]


@pytest.mark.parametrize("call, skip", [("cuMemcpyHtoD", 1), ("cuMemcpyDtoH", 2)])
def test_a_copy_that_loses_its_data_fails_pcie(make_host, call, skip):
    make_host("t4").activate().fault("ignore", call=call, skip=skip, times=1)
    diagnosis = diagnose(tests="pcie")
    assert diagnosis["status"] == "fail"
    assert "Wrong words after copies to the host and back" in messages(diagnosis)


def test_mig_instances_are_tested_one_by_one_against_their_share(make_host):
    host = make_host("h100", "h100").activate()
    apply(persistence_mode=True, gpus=0, mig={"3g.40gb": 1, "1g.10gb": 1})
    diagnosis = diagnose(gpus=0, tests="memory_bandwidth,compute")
    instances = {uuid for one in host.column("mig_instances")[0] for uuid in one["uuids"]}
    assert {one["instance"] for one in diagnosis["results"]} == instances
    assert statuses(diagnosis, "compute") == ["pass", "pass"]
    assert sorted(one["floor"] for one in results(diagnosis, "memory_bandwidth")) == [251.4, 754.3]
    assert diagnosis["status"] == "pass"


def test_the_sites_own_settings_are_no_fault(make_host):
    make_host("h100", "h100").activate()
    apply(persistence_mode=True, locked_gpu_clocks="600,600", power_limit=200, compute_mode="exclusive_process")
    assert diagnose(tests="compute,peer")["status"] == "pass"


def test_a_narrow_link_stands_out_beside_a_like_board_that_is_not_tested(make_host):
    host = make_host("a100", "a100", "t4").activate()
    host.set(0, pcie_width=8)
    diagnosis = diagnose(gpus=[0, 2], tests="pcie")
    assert statuses(diagnosis, "pcie") == ["warn", "pass"]
    assert "x8, not the x16" in messages(diagnosis)


def test_a_link_that_is_narrow_only_when_idle_passes(make_host):
    make_host("l40s", "l40s").activate().set(0, pcie_idle_width=4)
    assert diagnose(tests="pcie")["status"] == "pass"


@pytest.mark.parametrize("options", [{"min_pcie_width": 16}, {"floors": {"pcie": "40 GB/s"}}])
def test_missing_the_sites_floor_fails(make_host, options):
    make_host("h100").activate().fault("slow_pcie")
    assert diagnose(tests="pcie", **options)["status"] == "fail"


def test_slow_nvlinks_are_blamed_on_their_gpu(make_host):
    make_host("a100", "a100", "a100").activate().set(1, peer_speed=0.4)
    assert statuses(diagnose(tests="peer"), "peer") == ["pass", "warn", "pass"]


def test_an_error_in_a_peer_copy_leaves_the_other_pairs_tested(make_host):
    make_host(*["a100"] * 4).activate().fault("fail", gpu=0, call="cuMemcpyPeer", code=220)
    assert statuses(diagnose(tests="peer"), "peer") == ["fail", "fail", "pass", "pass"]


def test_a_gpu_without_a_peer_has_that_test_only_when_it_is_named(make_host):
    make_host("t4").activate()
    assert results(diagnose(level="medium"), "peer") == []
    assert diagnose(tests="peer")["status"] == "not_run"


@pytest.mark.parametrize("driver", ["470", "535"])
def test_an_old_driver_accepts_the_kernels(make_host, driver):
    done = make_host("v100", driver=driver).gpufleet("diagnose", "--tests", "context,memory_bandwidth")
    assert done.returncode == 0, done.stdout


def test_check_mode_says_what_would_run_and_starts_no_cuda(make_host):
    host = make_host("a100", "a100").activate()
    host.job(1)
    host.fault("fail", call="cuInit", times=1)
    diagnosis = diagnose(check=True)
    assert diagnosis["status"] == "not_run"
    assert ["would run" in one["message"] for one in diagnosis["results"]] == [True, True, False, False]
    assert host.read().state["faults"][0]["times"] == 1
    assert not host.state_dir.exists()


def test_a_gpu_that_the_node_lacks_is_refused(make_host):
    make_host("t4").activate()
    with pytest.raises(Invalid, match="'3' matches no GPU"):
        diagnose(gpus=3)
