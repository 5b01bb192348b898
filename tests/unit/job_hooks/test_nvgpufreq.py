import json

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._job_hooks import clocks, nvgpufreq
from ansible_collections.gpufleet.nvidia.plugins.module_utils._job_hooks.log import Log
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.gpu import discover
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.worker import with_nvml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy import holds
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply, drift

RESTRICTED = "restrict_application_clocks"
POLICY = {"application_clocks": "1593,1305", "api_restriction": {"application_clocks": "restricted"}}


@pytest.fixture
def node(make_host, slurm):
    def make(*boards, **options):
        host = make_host(*boards or ("a100", "a100"), **options)
        host.activate()
        slurm.turn_on(nvgpufreq={"points": ["prolog", "epilog"]})
        slurm.job()
        return host

    return make


def outcome():
    path = nvgpufreq.outcome_path()
    return json.loads(path.read_text()) if path.exists() else None


def job_sets_clocks(graphics=900):
    with_nvml(NvmlOptions(), lambda nvml: [gpu.call("SetApplicationsClocks", 1593, graphics) for gpu in discover(nvml)])


@pytest.mark.parametrize(
    "policy",
    [
        {},
        {"persistence_mode": True},
        {"persistence_mode": True, **POLICY},
        {"persistence_mode": True, "api_restriction": {"application_clocks": "unrestricted"}},
    ],
)
def test_the_job_gets_the_clocks_and_the_epilog_puts_back_what_was(node, slurm, hooks, policy, capsys):
    host = node()
    if policy:
        apply(policy, NvmlOptions())
    before = host.snapshot()
    assert hooks.prolog() == 0
    assert host.column(RESTRICTED) == [False, False]
    assert host.column("application_clocks") == [gpu["application_clocks"] for gpu in before]
    assert outcome() == {"version": 1, "job": "7", "outcome": "lifted", "gpus": host.column("uuid"), "messages": []}
    job_sets_clocks()
    assert host.column("application_clocks") == [[1593, 900]] * 2

    assert hooks.epilog() == 0
    assert host.snapshot() == before
    assert (outcome(), holds.held(), slurm.drain_reasons) == (None, {}, [])
    assert all(line.startswith("[SLURM-NVGPUFREQ] job 7: ") for line in capsys.readouterr().err.splitlines())


def test_clocks_set_to_their_default_value_are_reset_so_that_the_board_boosts(node, hooks):
    host = node("a100")
    apply({"persistence_mode": True}, NvmlOptions())
    hooks.prolog()
    job_sets_clocks(1275)
    hooks.epilog()
    assert "application_clocks" not in host.read().gpus[0]["volatile"]


@pytest.mark.parametrize(
    ("tres", "asked"),
    [
        ("gres:nvgpufreq|N/A|N/A|N/A", True),
        ("gres:gpu:2,gres:nvgpufreq:1|N/A|N/A|N/A", True),
        ("gres/gpu:a100:2,gres/nvgpufreq:1|N/A|N/A|N/A", True),
        ("N/A|N/A|cpu=1,gres/nvgpufreq=1|N/A", True),
        ("N/A|N/A|N/A|N/A", False),
        ("gres/nvgpufreq:0|N/A|N/A|N/A", False),
        ("gres/gpu:nvgpufreq:1|N/A|N/A|N/A", False),
        ("gres/nvgpufreq2:1|N/A|N/A|N/A", False),
    ],
)
def test_only_the_request_counts(node, slurm, hooks, tres, asked):
    host = node("t4")
    slurm.job(tres=tres)
    assert hooks.prolog() == 0
    assert (host.column(RESTRICTED), bool(outcome()), bool(host.writes())) == ([not asked], asked, asked)


@pytest.mark.parametrize(
    ("version", "oversubscribe", "exclusive", "lifted"),
    [
        ("22.05.8", "NO", None, True),
        ("25.11.1", "NO", None, True),
        *(("24.11.5", word, None, False) for word in ("OK", "YES", "USER", "MCS", "TOPO")),
        ("26.05.3", "NO", "NODE", True),
        *(("26.05.3", "NO", word, False) for word in ("NO", "USER", "MCS", "TOPO")),
        ("26.05.3", "YES", "NO", False),
        # There an ordinary job shows NO too, so without the variable nothing proves the job exclusive.
        ("26.05.3", "NO", None, False),
    ],
)
def test_exclusivity_by_release(node, slurm, hooks, capsys, version, oversubscribe, exclusive, lifted):
    host = node("t4")
    slurm.version(version)
    slurm.job(oversubscribe=oversubscribe, exclusive=exclusive)
    assert hooks.prolog() == (0 if lifted else 1)
    assert (host.column(RESTRICTED), bool(host.writes())) == ([not lifted], lifted)
    assert outcome()["outcome"] == ("lifted" if lifted else "not_exclusive")
    assert ("[SLURM-NVGPUFREQ][WARN]" in capsys.readouterr().err) != lifted
    hooks.epilog()
    assert outcome() is None


@pytest.mark.parametrize(
    ("jobs", "cpus", "wanted"), [("7", 64, "lifted"), ("7", 8, "not_exclusive"), ("7\n8", 64, "not_exclusive")]
)
def test_in_a_topo_partition_it_counts_whether_the_job_holds_the_node(node, slurm, hooks, jobs, cpus, wanted):
    node("t4")
    slurm.version("26.05.3")
    slurm.job(exclusive="TOPO")
    (slurm.folder / "on-node.out").write_text(jobs)
    (slurm.folder / "scontrol.out").write_text(f"NodeName=n1\n   CPUAlloc={cpus} CPUEfctv=64 CPUTot=66 CPULoad=0.00\n")
    hooks.prolog()
    assert outcome()["outcome"] == wanted


def test_a_sibling_in_an_array_does_not_ask_for_the_job(node, slurm, hooks):
    host = node()
    slurm.says("8|NO|gres/nvgpufreq|N/A|N/A|N/A|\n7|NO|N/A|N/A|N/A|N/A|\n")
    assert (hooks.prolog(), host.writes()) == (0, [])


@pytest.mark.parametrize("answer", [None, "", "7|NO|gres/nvgpufreq|\n"])
def test_nothing_is_lifted_without_the_controllers_word(node, slurm, hooks, capsys, answer):
    host = node()
    slurm.go_down() if answer is None else slurm.says(answer)
    assert (hooks.prolog(), host.writes(), outcome()["outcome"]) == (1, [], "unknown")
    assert "[SLURM-NVGPUFREQ][ERR] job 7: Nothing is lifted" in capsys.readouterr().err
    assert (hooks.epilog(), outcome()) == (0, None)


def test_a_node_that_is_not_chosen_does_not_even_ask(node, slurm, hooks):
    host = node()
    slurm.turn_on()
    assert (hooks.prolog(), hooks.spank_prolog(), hooks.epilog(), slurm.calls, host.writes()) == (0, 0, 0, [], [])


def test_with_spank_the_prolog_does_not_lift_a_second_time(node, slurm, hooks):
    host = node("t4")
    slurm.turn_on(nvgpufreq={"points": ["spank"]})
    assert (hooks.spank_prolog(), host.column(RESTRICTED)) == (0, [False])
    writes = host.writes()
    assert (hooks.prolog(), host.writes()) == (0, writes)
    assert (hooks.spank_epilog(), host.column(RESTRICTED)) == (0, [True])


@pytest.mark.parametrize(("board", "driver"), [("rtx3090", "575"), ("h100", "590"), ("h100", "595"), ("h100", "610")])
def test_without_the_feature_the_job_runs_after_a_warning(node, slurm, hooks, capsys, board, driver):
    host = node(board, driver=driver)
    before = host.snapshot()
    assert (hooks.prolog(), host.column(RESTRICTED), outcome()["outcome"]) == (1, [True], "unsupported")
    assert "[SLURM-NVGPUFREQ][WARN] job 7: GPU 0 (" in capsys.readouterr().err
    assert (hooks.epilog(), host.snapshot(), slurm.drain_reasons, outcome()) == (0, before, [], None)


def test_a_lost_or_unable_gpu_does_not_cost_the_others(node, hooks):
    host = node("a100", "rtx3090", "a100")
    host.fault("lost", gpu=2)
    assert (hooks.prolog(), host.column(RESTRICTED)) == (1, [False, True, True])
    assert (outcome()["outcome"], len(outcome()["messages"])) == ("partly_lifted", 2)
    assert (hooks.epilog(), host.column(RESTRICTED)) == (0, [True] * 3)


def test_without_a_driver_the_job_runs(node, hooks):
    node().fault("unloaded")
    assert (hooks.prolog(), outcome()["outcome"], hooks.epilog(), outcome()) == (1, "failed", 0, None)


def test_the_epilog_undoes_a_prolog_that_died_halfway(node, hooks, monkeypatch):
    host = node()
    before, write = host.snapshot(), clocks.RESTRICTION.write

    def write_and_die(gpu, value):
        write(gpu, value)
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(clocks.RESTRICTION, "write", write_and_die)
        hooks.prolog()
    assert host.column(RESTRICTED) == [False, True]
    assert (hooks.epilog(), host.snapshot(), holds.held()) == (0, before, {})


def test_the_next_job_never_inherits_from_one_whose_epilog_did_not_run(node, slurm, hooks):
    host = node()
    before = host.snapshot()
    hooks.prolog()
    job_sets_clocks()
    slurm.job(8, "OK", "N/A|N/A|N/A|N/A")
    assert (hooks.prolog(), host.snapshot(), outcome()) == (1, before, None)


def test_another_jobs_epilog_takes_nothing_away(node, slurm, hooks):
    host = node()
    hooks.prolog()
    slurm.job(6)
    assert (hooks.epilog(), host.column(RESTRICTED), outcome()["job"]) == (0, [False, False], "7")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(("lost", 0), "is lost"), (("ignore", 0, "SetAPIRestriction"), "GPU 0 api_restriction"), (("fail", 0), "GPU 0")],
)
def test_a_failed_restore_drains_and_keeps_jobs_off_until_it_works(node, slurm, hooks, capsys, fault, cause):
    host = node()
    apply({"persistence_mode": True}, NvmlOptions())
    before = host.snapshot()
    hooks.prolog()
    job_sets_clocks()
    host.fault(*fault)
    assert hooks.epilog() == 1  # Drained from here, so Slurm goes on to the site's epilog.
    (reason,) = slurm.drain_reasons
    assert reason.startswith("nvgpufreq: cannot restore the clocks: ") and cause in reason
    assert "[SLURM-NVGPUFREQ][ERR]" in capsys.readouterr().err
    assert (host.snapshot()[1], outcome(), holds.held()) == (before[1], None, {})

    slurm.job(8, "OK", "N/A|N/A|N/A|N/A")
    assert hooks.prolog() == 2
    host.clear_faults()
    assert (host.gpufleet("slurm-nvgpufreq", "restore").returncode, host.snapshot()) == (0, before)
    assert hooks.prolog() == 0


def test_a_failed_restore_fails_the_epilog_if_the_controller_is_down(node, slurm, hooks):
    host = node()
    hooks.prolog()
    host.fault("unloaded")
    slurm.go_down()
    assert hooks.epilog() == 2


def test_a_damaged_record_drains(node, slurm, hooks):
    node()
    hooks.prolog()
    clocks.SAVED_CLOCKS.path.write_text("{")
    hooks.epilog()
    assert "is damaged" in slurm.drain_reasons[0]


def test_a_reboot_voids_the_record(node, slurm, hooks, capsys):
    host = node()
    hooks.prolog()
    record = json.loads(clocks.SAVED_CLOCKS.path.read_text())
    clocks.SAVED_CLOCKS.path.write_text(json.dumps({**record, "boot_id": "an earlier one"}))
    writes = host.writes()
    assert (hooks.epilog(), host.writes(), slurm.drain_reasons) == (0, writes, [])


def test_the_policy_leaves_the_jobs_clocks_alone_and_calls_them_no_drift(node, hooks):
    host = node()
    apply({"persistence_mode": True, **POLICY}, NvmlOptions())
    hooks.prolog()
    job_sets_clocks()
    assert with_nvml(NvmlOptions(), lambda nvml: drift(nvml, POLICY))["changes"] == []
    apply({**POLICY, "power_limit": 300}, NvmlOptions())
    assert host.gpufleet("slurm-nvgpufreq", "restrict").returncode == 0
    assert (host.column("application_clocks"), host.column(RESTRICTED)) == ([[1593, 900]] * 2, [False] * 2)
    hooks.epilog()
    assert (host.column("application_clocks"), host.column("power_limit")) == ([[1593, 1305]] * 2, [300] * 2)


def test_restrict_covers_the_boards_that_can(node):
    host = node("a100", "rtx3090")
    lifted = {"api_restriction": {"application_clocks": "unrestricted"}}
    apply({"gpus": [0], "persistence_mode": True, **lifted}, NvmlOptions())
    assert (host.gpufleet("slurm-nvgpufreq", "restrict").returncode, host.column(RESTRICTED)) == (0, [True, True])


def test_the_hook_is_not_for_a_shell(node, hooks, monkeypatch):
    node()
    monkeypatch.delenv("SLURM_JOB_ID")
    with pytest.raises(Invalid, match="for slurmd to run"):
        hooks.prolog()


def test_a_hung_gpu_does_not_keep_the_others_unrestricted(node, hooks):
    host = node()
    apply({"persistence_mode": True, **POLICY}, NvmlOptions())
    hooks.prolog()
    host.fault("hang", gpu=0, call="nvmlDevice")
    assert nvgpufreq.restore(NvmlOptions(timeout=2), Log(nvgpufreq.TAG, "7", False))
    assert host.column(RESTRICTED) == [False, True]
