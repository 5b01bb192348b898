"""The guards of a node's plan. The stand-in for slurmd -G echoes the staged lines, unless a test says otherwise."""

import os
import re

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm import local_node
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.client import NodeState
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.conf import gres_conf
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.gres import choices
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.gres import plan as gres_plan
from ansible_collections.gpufleet.nvidia.plugins.modules._slurm_gres_plan import excluded
from support.slurm import A100, T4, FakeSlurm, facts, split

FENCED = {"more": "TaskPlugin=task/affinity,task/cgroup\n", "cgroup": "ConstrainDevices=yes\n"}
TWO = "Name=gpu Type=tesla_t4 File=/dev/nvidia[1,0]\n"


def echo(staged):
    lines = re.findall(r"(?m)Name=(gpu|shard|mps) (.*?) *(?:#.*)?$", staged.read_text())
    return "".join(
        f"slurmd: Gres Name={name} Count=1 {rest.replace('MultipleFiles', 'File')}\n" for name, rest in lines
    )


@pytest.fixture
def node(tmp_path, monkeypatch):
    monkeypatch.setattr(local_node, "Slurm", FakeSlurm)
    monkeypatch.setattr(local_node, "CACHES", [tmp_path / "cache"])
    exists = os.path.exists
    monkeypatch.setattr(os.path, "exists", lambda path: exists(path) or bool(re.match("/dev/nvidia[0-3-]", str(path))))

    def make(gres="", lines="", keys="", more="", cgroup="", says=echo):
        files = {
            "slurm.conf": f"GresTypes=gpu\n{more}Include nodes.conf\n",
            "nodes.conf": f'NodeName=n1 Gres="{gres}" {keys}\n',
            "gres.conf": lines,
            "cgroup.conf": cgroup,
        }
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        made = local_node.LocalNode(str(tmp_path / "slurm.conf"), None, None, ["n1"])
        made.slurm.states["n1"] = NodeState("IDLE", gres, "", "then")
        made.slurm.slurmd_says = says
        return made

    return make


def plan(made, found, autodetect="mig", expected=None, edit=True, excluded=None, **chosen):
    return gres_plan.plan_gres(
        made, found, gres_plan.GresOptions(choices.parse(chosen), autodetect, False, expected, edit, excluded)
    )


def lines(result):
    return list(result["plans"][0]["lines"])


@pytest.mark.parametrize(
    ("gres", "written", "options", "impact"),
    [
        ("", "", {}, None),
        ("nvgpufreq:1,gpu:tesla_t4:2", TWO, {"shards_per_gpu": 2}, None),
        ("gpu:t4:2", "", {}, "ends_jobs"),
        ("gpu:2", "", {}, "ends_jobs"),
        ("gpu:tesla_t4:3", "", {"expected": 2}, "ends_jobs"),
        ("gpu:tesla_t4:2,shard:8", TWO, {"shards_per_gpu": 2}, "ends_jobs"),
        ("gpu:tesla_t4:1", "", {"excluded": ()}, "needs_idle"),
        ("gpu:tesla_t4:2", TWO.replace("1,0", "0-1"), {}, "needs_idle"),
    ],
)
def test_what_a_change_does_to_jobs(node, gres, written, options, impact):
    result = plan(node(gres, written), facts(T4, T4), **options)
    assert (result["pending"], result["impact"]) == (True, impact)


@pytest.mark.parametrize(
    ("gres", "version", "waits"),
    [
        ("gpu:tesla_t4:2,shard:8", (23, 11), True),
        ("gpu:tesla_t4:2,shard:8", (23, 2), False),
        ("gpu:t4:2", (24, 11), False),
    ],
)
def test_only_losing_shares_on_a_newer_slurm_waits_for_job_records(node, monkeypatch, gres, version, waits):
    monkeypatch.setattr(FakeSlurm, "version", lambda _: version)
    assert plan(node(gres), facts(T4, T4), shards_per_gpu=0)["wait_for_job_purge"] is waits


@pytest.mark.parametrize(
    ("setup", "found", "options", "message"),
    [
        ({}, facts(T4), {"expected": 2}, "gpufleet_expected_gpus is 2"),
        ({"gres": "gpu:tesla_t4:2"}, facts(T4), {}, "one may be lost"),
        (
            {"gres": "gpu:3g.40gb:4", "lines": "AutoDetect=nvml # gpufleet gres v1 cards=2\n"},
            facts(A100),
            {},
            "be lost",
        ),
        ({}, facts(*[T4] * 5), {}, "/dev/nvidia4 does not exist"),
        ({}, facts(T4, A100, T4), {}, "would use the wrong card"),
        ({}, facts(T4), {"autodetect": "nvml"}, "AutoDetect=nvml: it does not find tesla_t4 /dev/nvidia0"),
        ({}, facts(T4), {"autodetect": "nvml", "types": {"*": "small"}}, "a part of tesla_t4"),
        ({"more": "SelectType=select/linear\n"}, facts(T4), {"shards_per_gpu": 2}, "needs SelectType"),
        ({"gres": "mps:100"}, facts(T4), {"shards_per_gpu": 2}, "slurm_gres_mps_per_gpu: 0"),
        ({"says": lambda file: echo(file).replace("tesla_t4", "(null)")}, facts(T4), {}, "does not find tesla_t4"),
        ({"says": lambda file: echo(file).replace("=4", "=3")}, facts(T4), {"shards_per_gpu": 4}, "3 of shard, not 4"),
        ({"says": lambda file: echo(file) and echo(file) + "error: Invalid GRES data"}, facts(T4), {}, "Invalid GRES"),
        ({"gres": "gpu:1"}, facts(T4, T4), {}, "offers 1, and Slurm's files do not tell which"),
        ({}, facts(T4, T4), {"excluded": {0}}, "jobs would use other cards"),
    ],
)
def test_refusals(node, setup, found, options, message):
    with pytest.raises(GpuFleetError, match=message):
        plan(node(**setup), found, **options)


def test_alternating_types_are_safe_where_devices_are_fenced(node):
    assert (
        plan(node(**FENCED), facts(T4, A100, T4), types={"*A100*": "a"})["settings"]["gres"] == "gpu:tesla_t4:2,gpu:a:1"
    )


def test_autodetect_is_used_only_where_it_finds_the_cards(node):
    def says(staged):
        return "slurmd: Gres Name=gpu Type=tesla_t4 Count=1 File=/dev/nvidia0" * ("=nvidia" in staged.read_text())

    assert lines(plan(node(says=says), facts(T4), "auto")) == ["AutoDetect=nvidia"]
    assert lines(plan(node(), facts(T4), "auto")) == ["Name=gpu Type=tesla_t4 File=/dev/nvidia0 Links=-1"]


def test_written_mig_lines_need_fencing_and_follow_the_drivers_table(node, tmp_path, monkeypatch):
    found = facts(A100)
    split(found["gpus"][0], "7g.80gb")
    (tmp_path / "minors").write_text("gpu0/gi1/access 70\ngpu0/gi1/ci0/access 71\n")
    monkeypatch.setattr(gres_plan, "MIG_MINORS", tmp_path / "minors")
    assert lines(plan(node(**FENCED), found))[0].endswith("cap70,/dev/nvidia-caps/nvidia-cap71")
    with pytest.raises(GpuFleetError, match="Written lines for MIG devices need"):
        plan(node(), found)


def test_the_mig_check_looks_only_at_policies_that_split(node):
    gres_plan.check_mig(node(), {"mig": False}, "mig")
    gres_plan.check_mig(node(**FENCED), {"mig": {"7g.80gb": 1}}, "mig")
    with pytest.raises(GpuFleetError, match="nothing to schedule"):
        gres_plan.check_mig(node(**FENCED), {"overrides": [{"mig": True}]}, "mig")


@pytest.mark.parametrize(
    ("setup", "written"),
    [
        ({"keys": "Boards=1 SocketsPerBoard=2 CoresPerSocket=16"}, True),
        ({"keys": "CPUs=64 CoresPerSocket=16 ThreadsPerCore=2"}, True),
        ({"keys": "CPUs=64"}, False),
        ({"keys": "Sockets=2 CoresPerSocket=16", "more": "SlurmdParameters=l3cache_as_socket\n"}, False),
    ],
)
def test_cores_need_slurm_conf_to_agree_with_the_hardware(node, setup, written):
    assert ("Cores=16-31" in lines(plan(node(**setup), facts(T4, affinity=["20"])))[0]) == written


def test_with_editing_off_gres_conf_never_contradicts_slurm_conf(node):
    new = plan(node("nic:1"), facts(T4), edit=False)
    assert (new["waiting"], new["pending"], len(new["plans"])) == (True, False, 1)
    assert new["settings"]["whole_gres"] == "nic:1,gpu:tesla_t4:1"
    assert plan(node("gpu:old:1"), facts(T4), edit=False)["plans"] == []
    assert plan(node("gpu:tesla_t4:1"), facts(T4), edit=False)["pending"]


def test_a_run_that_ended_before_its_reload_is_finished_by_the_next(node):
    made = node("gpu:tesla_t4:1", "Name=gpu Type=tesla_t4 File=/dev/nvidia0 Links=-1 # gpufleet gres v1 cards=1\n")
    assert not plan(made, facts(T4))["pending"]
    made.slurm.states["n1"] = NodeState("IDLE", "", "", "then")
    assert plan(made, facts(T4))["pending"]


def test_absent_leaves_the_sites_own_lines(node):
    assert plan(node("gpu:tesla_t4:2", TWO), None)["plans"] == []


def test_a_file_on_a_network_file_system_is_shared(node, tmp_path, monkeypatch):
    monkeypatch.setattr(local_node, "MOUNTS", tmp_path / "mounts")
    for kind, shared in (("ext4", False), ("nfs4", True)):
        (tmp_path / "mounts").write_text(f"root / ext4 rw 0 0\nserver:/slurm {tmp_path.resolve()} {kind} rw 0 0\n")
        assert node().shares_gres_conf == shared


def test_a_file_that_a_controller_serves_is_shared(node):
    assert node(more="SlurmctldParameters=idle_on_node_suspend,enable_configless\n").shares_gres_conf


@pytest.mark.parametrize(("alias", "kind"), [("a100", "a100_3g.39gb"), ("big", "3g.39gb")])
def test_with_autodetect_a_mig_type_is_a_part_of_slurms_own_name(node, alias, kind):
    found = facts(A100)
    split(found["gpus"][0], "3g.40gb")
    files = "/dev/nvidia0,/dev/nvidia-caps/nvidia-cap12,/dev/nvidia-caps/nvidia-cap13"
    said = f"GRES[gpu] Type:nvidia_a100_3g.39gb Count:1 File:{files}\nGres Name=gpu Type={kind} Count=1 File={files}"
    assert plan(node(says=lambda _: said), found, types={"*": alias})["settings"]["gres"] == f"gpu:{kind}:1"


def test_old_slurm_cannot_have_both_mig_and_shards_anywhere(node):
    made = node(more=FENCED["more"] + "GresTypes=gpu,shard\n", cgroup=FENCED["cgroup"])
    with pytest.raises(GpuFleetError, match="three GPUs"):
        gres_plan.check_mig(made, {"mig": {"7g.80gb": 1}}, "mig")
    made.slurm.release = (24, 11)
    gres_plan.check_mig(made, {"mig": {"7g.80gb": 1}}, "mig")
    with pytest.raises(GpuFleetError, match="three GPUs"):
        plan(node(more="NodeName=n2 Gres=gpu:7g.80gb:1\n"), facts(T4), shards_per_gpu=2)


@pytest.mark.parametrize(
    "usual",
    [
        "error: Node configuration differs from hardware: CPUs=8:64(hw) CoresPerSocket=4:16(hw)",
        "error: _nvml_get_mem_freqs: Failed to get supported memory frequencies for the GPU : Not Supported",
    ],
)
def test_an_error_that_our_lines_did_not_cause_does_not_count(node, usual):
    assert plan(node(says=lambda file: f"{echo(file)}slurmd: {usual}\n"), facts(T4))["settings"]["gres"]


def rewritten(node, result, before):
    """The node once the plan has been written over those lines."""
    made = node(result["settings"]["gres"], before)
    gres_conf.apply(made.gres_conf, gres_conf.grouped(result["plans"]), made.slurm_conf)
    return node(result["settings"]["gres"], made.gres_conf.main.content.decode())


@pytest.mark.parametrize(
    ("gres", "written", "found", "minors", "impact"),
    [
        ("gpu:tesla_t4:2", "Name=gpu Type=tesla_t4 File=/dev/nvidia[3,2]\n", facts(*[T4] * 4), "32", None),
        ("gpu:tesla_t4:2", "Name=gpu Type=tesla_t4 File=/dev/nvidia[3,2,1,0]\n", facts(*[T4] * 4), "32", "needs_idle"),
        ("gpu:tesla_t4:2", "AutoDetect=nvml\n", facts("NVIDIA T400", T4, T4), "10", None),
    ],
)
def test_cards_that_the_site_left_out_stay_out_until_it_asks(node, gres, written, found, minors, impact):
    result = plan(node(gres, written), found)
    assert "".join(re.findall(r"/dev/nvidia([0-9])", " ".join(lines(result)))) == minors
    assert (result["impact"], "slurm_gres_exclude" in result["warnings"][0]) == (impact, True)
    made = rewritten(node, result, written)
    assert not plan(made, found)["pending"]
    assert plan(made, found, excluded=())["impact"] == "needs_idle"


def test_an_excluded_card_has_no_line_and_no_column_and_may_be_sick(node):
    found = facts(T4, T4, T4)
    found["gpus"][2]["error"] = "is lost"
    assert lines(plan(node(), found, excluded={2}, expected=3)) == [
        "Name=gpu Type=tesla_t4 File=/dev/nvidia2 Links=-1,2",
        "Name=gpu Type=tesla_t4 File=/dev/nvidia1 Links=2,-1",
    ]
    assert plan(node("gpu:tesla_t4:2", TWO), facts(T4, T4), excluded={1})["impact"] == "ends_jobs"


@pytest.mark.parametrize(
    ("raw", "indices"), [("", None), ([], set()), (0, {0}), ("name:*t4", {1, 2}), ("0000:02:00.0, 0", {0, 2})]
)
def test_the_exclusion_selects_as_a_policy_does(raw, indices):
    assert excluded(raw, facts(A100, T4, T4)) == indices


def test_an_exclusion_that_matches_nothing_is_refused():
    with pytest.raises(GpuFleetError, match=r"slurm_gres_exclude.*'7' matches no GPU"):
        excluded([7], facts(T4))


def test_the_sites_flags_and_comments_stay(node):
    written = TWO.replace("\n", " Flags=nvidia_gpu_env # riser swapped, ticket 12\n")
    result = plan(node("gpu:tesla_t4:2", written), facts(T4, T4), links=False)
    kept = [
        f"Name=gpu Type=tesla_t4 File=/dev/nvidia{n} Flags=nvidia_gpu_env  # riser swapped, ticket 12" for n in "10"
    ]
    assert lines(result) == kept
    again = plan(rewritten(node, result, written), facts(T4, T4), links=False)
    assert (again["pending"], lines(again)) == (False, kept)
    assert (
        "Flags=no_gpu_env  # riser"
        in lines(plan(node("gpu:tesla_t4:2", written), facts(T4, T4), flags="no_gpu_env"))[0]
    )
