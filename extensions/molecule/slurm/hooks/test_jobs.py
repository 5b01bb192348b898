"""Real jobs. node1 hooks in through Prolog and Epilog, and node2 through SPANK. The last test removes the hooks."""

import json
from pathlib import Path

HERE = Path(__file__).parent
NODES = ("node1", "node2")
ASKS = "--gres=gpu:1,nvgpufreq --exclusive"
NO_RUN_FILE = "test ! -e /var/run/nvgpufreq.run"


def test_only_a_job_that_asks_and_is_exclusive_sets_clocks(cluster):
    before = {node: cluster.gpus(node) for node in NODES}
    mimic = "'x|NO|gres/nvgpufreq| OverSubscribe=NO TresPerNode=gres:nvgpufreq'"
    cases = {
        ASKS: ("set", "lifted"),
        "--gres=nvgpufreq": ("denied", "not_exclusive"),
        f"--exclusive --job-name={mimic} --comment={mimic}": ("denied", None),
    }
    jobs = [(node, cluster.submit(node, options), wanted) for options, wanted in cases.items() for node in NODES]
    for node, job, (result, outcome) in jobs:
        assert cluster.said(node, job) == {"job": job, "uid": 1001, "gpus": [result] * 4, "outcome": outcome}
    for node, job, _ in jobs:
        assert cluster.ended(job) == "COMPLETED"
        cluster.run(node, f"grep -x {job} /var/log/site-prolog.log; grep -x {job} /var/log/site-epilog.log")
    for node in NODES:
        assert cluster.gpus(node) == before[node]
        cluster.run(node, NO_RUN_FILE)
        assert "Lifted the restriction" in cluster.log(node, "[SLURM-NVGPUFREQ] job")
        assert "--exclusive" in cluster.log(node, "[SLURM-NVGPUFREQ][WARN]")


def test_a_policy_leaves_the_job_its_clocks_and_a_cancel_or_time_limit_ends_that(cluster, tmp_path):
    before = {node: cluster.gpus(node) for node in NODES}
    jobs = {node: cluster.submit(node, f"{ASKS} --time=30", then="sleep 1800") for node in NODES}
    assert [cluster.said(node, job)["gpus"] for node, job in jobs.items()] == [["set"] * 4] * 2
    lent = cluster.gpus("node1")
    assert lent[0] == {"application_clocks": [1593, 210], "restrict_application_clocks": False, "persistence": True}

    # Slurm looks at time limits only twice a minute, so this goes first.
    cluster.wait("controller", f"scontrol update jobid={jobs['node2']} endtime=now+1 && echo done")
    policy = {"application_clocks": "max", "api_restriction": {"application_clocks": "restricted"}}
    variables = {"gpu_config_policy": policy, "gpufleet_hosts": "node1", "gpufleet_report_dir": str(tmp_path)}
    cluster.play(HERE / "while_lent.yml", **variables)
    assert json.loads((tmp_path / "report.json").read_text())["hosts"]["node1"]["changes"] == []
    assert cluster.gpus("node1") == lent

    cluster.run("controller", f"scancel {jobs['node1']}")
    assert [cluster.ended(job) for job in jobs.values()] == ["CANCELLED", "TIMEOUT"]
    for node in NODES:
        assert cluster.gpus(node) == before[node]
        cluster.run(node, NO_RUN_FILE)


def test_faults_drain_with_their_reason(cluster):
    before = cluster.gpus("node1")
    unrestorable = cluster.submit("node1", ASKS, then="sleep 1800")
    cluster.said("node1", unrestorable)
    cluster.run("node1", "gpusim fault fail --gpu 2 --call SetAPIRestriction")
    cluster.run("node2", "gpusim fault lost --gpu 1")
    kept_off = cluster.submit("node2", "")
    cluster.run("controller", f"scancel {unrestorable}")

    cluster.ended(unrestorable)
    assert cluster.reason("node1").startswith("nvgpufreq: cannot restore the clocks: GPU 2")
    cluster.run("node1", f"grep -x {unrestorable} /var/log/site-epilog.log")
    cluster.log("node1", "[SLURM-NVGPUFREQ][ERR]")
    cluster.wait("controller", f"squeue -h -j {kept_off} -t pending -o %r", lambda why: "held" in why.lower())
    assert cluster.reason("node2").startswith("gpufleet health: lost: GPU 1")
    assert "uid" not in cluster.run("node2", f"cat /tmp/hooks-{kept_off}", check=False)
    cluster.run("controller", f"scancel {kept_off}")

    for node in NODES:
        cluster.mend(node)
    # The next job finds the clocks restricted again, though nobody has restored them by hand.
    job = cluster.submit("node1", "")
    assert (cluster.said("node1", job)["gpus"], cluster.ended(job)) == (["denied"] * 4, "COMPLETED")
    assert cluster.gpus("node1") == before


def test_the_health_check_program_drains_an_idle_node(cluster):
    assert "= 300 sec" in cluster.run("controller", "scontrol show config | grep ^HealthCheckInterval")
    # slurmd also runs it as it starts, which spares the wait.
    cluster.run("node2", "gpusim fault mismatch; systemctl restart slurmd")
    assert "version mismatch" in cluster.wait("controller", "sinfo -h -n node2 -o %E | grep 'gpufleet health: driver'")
    cluster.mend("node2")


def test_removal_leaves_the_sites_own_and_running_jobs(cluster):
    # An exclusive job is granted every gres, so these hold the one that goes.
    jobs = {node: cluster.submit(node, "--exclusive", then="sleep 1800") for node in NODES}
    for node, job in jobs.items():
        cluster.said(node, job)
    absent = {f"slurm_{role}_state": "absent" for role in ("nvgpufreq", "health", "job_stats")}
    cluster.play(HERE.parent / "converge_hooks.yml", **absent)

    assert cluster.run("controller", "squeue -h -o '%T %r'; sinfo -h -N -o %E").split() == (
        ["RUNNING", "None"] * 2 + ["none"] * 2
    )
    site = [line for line in (HERE.parent / "site/slurm.conf").read_text().splitlines() if "log=/etc" in line]
    lines = "grep -hE 'Prolog|Epilog|HealthCheck|nvgpufreq|gpufleet.nvidia v1|gpufleet/' slurm.conf plugstack.conf"
    files = "ls -d gpufleet-* /usr/local/lib/gpufleet/s* /var/lib/gpufleet/slurm_hooks* /etc/systemd/*/*nvgpufreq*"
    for host in ("controller", *NODES):
        assert cluster.run(host, f"cd /etc/slurm; {lines}").splitlines() == site
        assert cluster.run(host, f"cd /etc/slurm; {files}", check=False) == ""
    cluster.run("controller", f"scancel {' '.join(jobs.values())}")
    for node, job in jobs.items():
        assert (cluster.ended(job), cluster.reason(node)) == ("CANCELLED", "none")
        cluster.run(node, f"grep -x {job} /var/log/site-epilog.log")
