"""What only a real kernel shows: udev, the kernel log, device cgroups, and a reboot that Slurm believes.

The checks run in order. Each command on the node costs seconds, so they wait on the controller where they can.
"""

import json
import shlex

import pytest

from support.guests import Guest, play, wait_until

CONTROLLER, NODE = Guest("controller"), Guest("node1")
FENCE = (
    "cd /etc/slurm; echo ConstrainDevices=yes >cgroup.conf; "
    "sed -i 's,proctrack/linuxproc,proctrack/cgroup,; s,task/none,task/cgroup,' slurm.conf"
)
JOB = """
for gpu in /dev/nvidia[0-9]; do test ! -r $gpu || echo $gpu; done >/tmp/job-$SLURM_JOB_ID
scontrol update jobid=$SLURM_JOB_ID name=started
sleep 3000
"""


def shown(field):
    return CONTROLLER.run(f"sinfo -h -n node1 -O {field}:300")


def await_registration(action):
    def started():
        return CONTROLLER.run("scontrol show node node1 | grep -o 'SlurmdStartTime=2.*'", status=None)

    before = started()
    action()
    wait_until(lambda: started() not in ("", before), 900)


def start_job(options):
    job = CONTROLLER.run(f"cd /; sudo -u alice sbatch --parsable -o /dev/null {options} --wrap {shlex.quote(JOB)}")

    def has_started():
        assert "DRAIN" not in shown("statecomplete").upper(), shown("reason")
        return CONTROLLER.run(f"squeue -h -j {job} -o %j") == "started"

    wait_until(has_started, 600)
    return job


def end_job(job):
    CONTROLLER.run(f"scancel {job}")
    wait_until(lambda: not CONTROLLER.run("squeue -h"), 600)


def gpus():
    return json.loads(NODE.run("gpusim show"))


def openable(who, job, cards):
    """The indices of the GPUs that the kernel let the job, or its prolog, open."""
    files = NODE.run(f"cat /tmp/{who}-{job}").split()
    return [index for index, gpu in enumerate(cards) if f"/dev/nvidia{gpu['minor']}" in files]


def locks(cards):
    return {index: gpu["locked_gpu_clocks"] for index, gpu in enumerate(cards) if gpu["locked_gpu_clocks"]}


def records(job):
    return json.loads(NODE.run(f"/usr/local/bin/gpufleet replay --job {job} --format json"))["records"]


@pytest.fixture(scope="module", autouse=True)
def real_kernel():
    def move():
        CONTROLLER.run(f"{FENCE}; systemctl restart slurmctld")
        NODE.run(f"{FENCE}; systemctl reboot", status=None)

    if NODE.run("systemd-detect-virt") != "qemu":
        await_registration(move)
        wait_until(lambda: NODE.run("systemd-detect-virt", status=None) == "qemu", 900)
        CONTROLLER.run("scontrol update nodename=node1 state=resume", status=None)  # "Unexpectedly rebooted"
    wait_until(lambda: shown("statecomplete") == "idle", 600)


def test_udev_applies_the_policy_when_the_module_is_loaded_again():
    NODE.run("systemctl is-system-running --wait || true; rmmod nvidia; gpusim reload")
    assert [gpu["power_limit"] for gpu in gpus()] == [500] * 4
    NODE.run("modprobe nvidia; udevadm settle; while systemctl list-jobs | grep gpufleet-apply; do sleep 2; done")
    assert [gpu["power_limit"] for gpu in gpus()] == [300] * 4


@pytest.fixture(scope="module")
def first_job():
    return start_job("--gres=gpu:1 --comment=gpufreq=1200")


def test_the_prolog_locks_the_very_gpu_that_the_cgroup_gives_the_job(first_job):
    cards = gpus()
    (own,) = openable("job", first_job, cards)
    assert own != cards[own]["minor"]
    assert (openable("prolog", first_job, cards), locks(cards)) == ([0, 1, 2, 3], {own: [1200, 1200]})


def test_slurm_reboots_the_node_after_its_job_and_the_node_returns_by_itself(first_job, tmp_path):
    boot = NODE.boot_id()
    policy = {"persistence_mode": True, "power_limit": 300, "ecc": False}
    consent = {"gpufleet_drain_ok": True, "gpufleet_reboot_ok": True}
    play(
        tmp_path, "gpufleet.nvidia.configure", gpu_config_policy=policy, slurm_gres_drain_mode="reboot_asap", **consent
    )
    assert "reboot" in shown("statecomplete")
    assert (CONTROLLER.run("squeue -h -o %T"), NODE.boot_id()) == ("RUNNING", boot)

    await_registration(lambda: CONTROLLER.run(f"scancel {first_job}"))
    wait_until(lambda: shown("statecomplete") == "idle", 600)
    assert NODE.boot_id() != boot
    assert [(gpu["ecc"], gpu["power_limit"]) for gpu in gpus()] == [(False, 300)] * 4


@pytest.fixture(scope="module")
def run_in_job():
    edit = "echo PrologFlags=RunInJob >>/etc/slurm/slurm.conf"
    CONTROLLER.run(f"{edit}; systemctl restart slurmctld")
    await_registration(lambda: NODE.run(f"{edit}; systemctl restart slurmd"))


def test_hooks_inside_the_jobs_cgroup_drain_no_healthy_node(run_in_job):
    job = start_job("--gres=gpu:1 --comment=gpufreq=900")
    cards = gpus()
    (own,) = openable("job", job, cards)
    assert (openable("prolog", job, cards), locks(cards)) == ([own], {own: [900, 900]})
    end_job(job)

    assert (shown("statecomplete"), locks(gpus())) == ("idle", {})
    (record,) = records(job)
    assert (record["uuid"], record["state"], record["xids"]) == (cards[own]["uuid"], "ended", [])
    assert record["joules"] > 0


def test_an_xid_in_the_kernels_log_drains_the_node_and_is_in_the_jobs_record(run_in_job):
    job = start_job("--gres=gpu:2")
    cards = gpus()
    own = [cards[index] for index in openable("job", job, cards)]
    line = f"NVRM: Xid (PCI:{own[1]['bus_id'][4:-2].lower()}): 79, pid=0, GPU has fallen off the bus."
    NODE.run(f"echo '{line}' >/sys/module/nvidia/parameters/say")
    end_job(job)

    assert shown("reason").startswith("gpufleet health: xid")
    assert "79" in shown("reason")
    assert {one["uuid"]: one["xids"] for one in records(job)} == {own[0]["uuid"]: [], own[1]["uuid"]: [79]}
