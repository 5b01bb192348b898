"""The simulator's nvidia-smi, and genv's GENV_MOCK_* variables."""

import os
import subprocess

import pytest

PLAIN = "--format=csv,noheader,nounits"
APPS = ("nvidia-smi", "--query-compute-apps=gpu_bus_id,pid,used_gpu_memory", PLAIN)
MOCK = {
    "GENV_MOCK_DEVICE_COUNT": "3",
    "GENV_MOCK_DEVICE_NAME": "NVIDIA GeForce RTX 2080 Ti",
    "GENV_MOCK_DEVICE_TOTAL_MEMORY": "16g",
    "GENV_MOCK_DEVICE_USED_MEMORY": "10mi",
    "GENV_MOCK_DEVICE_TEMPERATURE": "38",
    "GENV_MOCK_DEVICE_UTILIZATION": "93",
    "GENV_MOCK_DRIVER_VERSION": "525.147.05",
    "GENV_MOCK_CUDA_VERSION": "12.0",
}


def test_table_has_the_real_layout(make_host, run):
    host = make_host("a100", "t4").activate()
    host.set(0, temperature=26, watts=58, utilization=0)
    job = host.job(1, 500)
    lines = run("nvidia-smi").splitlines()
    assert lines[8:11] == [
        "|   0  NVIDIA A100-SXM4-80GB          Off |   00000000:07:00.0 Off |                    0 |",
        "| N/A   26C    P8             58W /  500W |       0MiB /  81920MiB |      0%      Default |",
        "|                                         |                        |             Disabled |",
    ]
    assert lines[-2].split() == ["|", "1", "N/A", "N/A", str(job.pid), "C", "sleep", "500MiB", "|"]
    assert {len(line) for line in lines[1:] if line} == {91}
    alone = run("nvidia-smi", "--id=0")
    assert "No running processes found" in alone
    assert "T4" not in alone


def test_queries_have_headers_units_and_gaps(make_host, run):
    uuid = make_host("a100", "t4").activate().column("uuid")[1]
    assert run("nvidia-smi", "-i", uuid, "--query-gpu=index,power.limit,fan.speed", "--format=csv") == (
        "index, power.limit [W], fan.speed [%]\n1, 70.00 W, [N/A]\n"
    )
    assert run("nvidia-smi", "-L").splitlines()[1] == f"GPU 1: Tesla T4 (UUID: {uuid})"


@pytest.mark.parametrize(
    ("fault", "command", "status", "says"),
    [
        (None, "nvidia-smi --id=-1", 6, "No devices were found"),
        (None, "nvidia-smi --query-gpu=colour --format=csv", 2, '"colour" is not a valid field'),
        (None, "nvidia-smi --query-gpu=name", 2, "--format=csv"),
        (None, "env GENV_MOCK_DEVICE_COUNT=999 nvidia-smi", 2, "GENV_MOCK_DEVICE_COUNT is '999'. Allowed: 0 to 32."),
        (None, "env GENV_MOCK_DEVICE_TOTAL_MEMORY=16GB nvidia-smi", 2, "a size such as 16g"),
        ("unloaded", "nvidia-smi", 9, "Driver Not Loaded"),
        ("lost", "nvidia-smi", 15, "GPU is lost"),
    ],
)
def test_failure_has_a_message_and_a_status(make_host, fault, command, status, says):
    host = make_host("t4").activate()
    if fault:
        host.fault(fault)
    done = subprocess.run(command.split(), capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (status, "")
    assert says in done.stdout


def test_mock_variables_change_the_view_and_not_the_machine(make_host, run):
    host = make_host("t4").activate()
    host.job(0, 500)
    before = host.snapshot()
    query = "--query-gpu=index,name,utilization.gpu,temperature.gpu,memory.used,memory.total"
    assert run("nvidia-smi", query, PLAIN, **MOCK).splitlines() == [
        f"{index}, NVIDIA GeForce RTX 2080 Ti, 93, 38, {used}, 15258" for index, used in enumerate([510, 10, 10])
    ]
    assert "Driver Version: 525.147.05     CUDA Version: 12.0 " in run("nvidia-smi", **MOCK)
    assert len(set(run("nvidia-smi", "--query-gpu=uuid", PLAIN, **MOCK).split())) == 3
    assert host.snapshot() == before


def test_only_a_process_that_opts_in_is_a_job(make_host, run):
    make_host("t4", "t4").activate()
    name, memory = "GENV_MOCK_COMPUTE_APPS_PROCESS_NAME", "GENV_MOCK_COMPUTE_APPS_GPU_MEMORY"
    kinds = [
        {name: "sleep"},
        {memory: "1gi", "CUDA_VISIBLE_DEVICES": "1"},
        {},
        {name: "python"},
        {name: "sleep", "CUDA_VISIBLE_DEVICES": "-1"},
        {name: "sleep", "GPUSIM_DIR": "/another/machine"},
    ]
    base = {key: os.environ[key] for key in ("PATH", "GPUSIM_DIR")}
    processes = [subprocess.Popen(["sleep", "600"], env={**base, **kind}) for kind in kinds]
    try:
        found = [run(*APPS).splitlines(), run(*APPS, **{name: "sleep"}).splitlines()]
    finally:
        for process in processes:
            process.kill()
            process.wait()
    first, second = processes[0].pid, processes[1].pid
    wanted = {f"00000000:07:00.0, {first}, 42", f"00000000:0F:00.0, {first}, 42", f"00000000:0F:00.0, {second}, 1024"}
    assert list(map(set, found)) == [wanted, wanted]
