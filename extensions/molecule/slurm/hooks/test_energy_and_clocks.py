"""Real jobs that lock their own GPUs' clocks, and their records. node1 locks in the Prolog, and node2 through SPANK."""

import csv
import re
import shlex

import pytest

NODES = ("node1", "node2")
LOCKS = "locked_gpu_clocks"


def test_jobs_lock_their_own_gpus_on_a_shared_node_until_they_end(cluster):
    before = {node: cluster.gpus(node) for node in NODES}
    cases = {"run 4; gpufreq=1200": [1200, 1200], "gpufreq=900-1005": [900, 1005], "gpufreq=5000": None}
    jobs = {node: [cluster.start(node, f"--gres=gpu:1 --comment='{text}'") for text in cases] for node in NODES}
    cards = {}
    for node in NODES:
        said = [cluster.said(node, job) for job in jobs[node]]
        assert [one["answer"]["outcome"] for one in said] == ["locked", "locked", "refused"]
        assert "Allowed here: 600-1400 MHz" in said[2]["answer"]["messages"][0]
        cards[node] = [one["gpus"][0] for one in said]
        wanted = dict(zip(cards[node], cases.values(), strict=True))
        assert cluster.column(node, LOCKS) == [wanted.get(index) for index in range(4)]
        cluster.run("controller", f"scontrol update jobid={jobs[node][0]} comment=none; scancel {jobs[node][0]}")
    for node in NODES:
        cluster.ended(jobs[node][0])
        assert cluster.column(node, LOCKS) == [[900, 1005] if index == cards[node][1] else None for index in range(4)]
        (record,) = cluster.records(node, jobs[node][0])
        assert (record["index"], record["locked_mhz"]) == (cards[node][0], [1200, 1200])
        cluster.run("controller", f"scancel {' '.join(jobs[node][1:])}")
    for node in NODES:
        assert [cluster.ended(job) for job in jobs[node]] == ["CANCELLED"] * 3
        assert (cluster.column(node, LOCKS), cluster.gpus(node)) == ([None] * 4, before[node])
        assert cluster.reason(node) == "none"


def test_each_task_of_an_array_and_each_attempt_has_its_record(cluster):
    array = cluster.start("node1", "--gres=gpu:1 --array=0-1 --requeue")
    running = f"squeue -h -t running -j {array} -o %A"
    tasks = cluster.wait("controller", running, lambda text: len(text.split()) == 2).split()
    cards = [cluster.said("node1", task)["gpus"] for task in tasks]
    again = next(task for task in tasks if task != array)  # The array's own number would requeue both.
    cluster.run("node1", f"rm /tmp/hooks-{again}; scontrol requeue {again}")
    cluster.wait("controller", f"squeue -h -j {again} -o %T", lambda state: state == "PENDING")
    cluster.run("controller", f"sleep 1; scontrol update jobid={again} starttime=now")
    cluster.said("node1", again)
    cluster.run("controller", f"scancel {array}")
    cluster.wait("controller", "squeue -h", lambda text: not text)

    for task, gpus in zip(tasks, cards, strict=True):
        records = cluster.records("node1", task)
        attempts = [(one["attempt"], one["state"]) for one in records]
        assert attempts == [(0, "ended"), (1, "ended")][: 1 + (task == again)]
        assert [records[0]["index"]] == gpus


def test_the_playbook_shows_a_job_over_its_nodes_and_its_hot_gpu(cluster, tmp_path):
    wrap = shlex.quote("srun sh -c 'touch /tmp/started-$SLURM_JOB_ID; sleep 1800'")
    job = cluster.run(
        "controller", f"sbatch --parsable -N2 --gres=gpu:4 -A physics -o /dev/null --wrap {wrap}", "alice"
    )
    for node in NODES:
        cluster.wait(node, f"ls /tmp/started-{job}")
        cluster.run(node, "for gpu in 0 1 2 3; do gpusim set $gpu volatile_load_joules=900000; done")
    cluster.run("node1", "gpusim set 2 volatile_thermal_violation_ns=3000000000")
    cluster.run("controller", f"scancel {job}")
    cluster.ended(job)

    run = cluster.play("gpufleet.nvidia.job_stats", gpufleet_job=job, gpufleet_report_dir=str(tmp_path))
    total, slow, _ = run.result("Summary")["msg"]
    # Slurm tells the hooks of node2 only one of its two types.
    assert re.match(rf"Job {job} \(alice, physics\) had 6 GPUs on 2 hosts: .* at least 1.5\d kWh .*second type", total)
    assert slow.startswith("Stands out: node1 GPU 2: sw_thermal for 3s")
    assert "WARNING" not in run.output
    rows = list(csv.DictReader((tmp_path / f"job-{job}.csv").read_text().splitlines()))
    assert [float(row["joules"]) for row in rows] == [pytest.approx(900_000, rel=0.02)] * 6
    assert [bool(row["slow"]) for row in rows] == [True] + [False] * 5
