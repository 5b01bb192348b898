"""gres.conf edits, and writing both files on a host."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.conf import gres_conf
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.conf.gres_conf import Plan
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.gres.write import write_gres
from support import shared_data
from support.slurm import FakeSlurm, config

LINE = "Name=gpu Type=t4 File=/dev/nvidia0"
OURS = f"{LINE}  # gpufleet gres v1 cards=1\n"
SLURM_CONF = "GresTypes=gpu\nNodeName=n[1-3] Gres=gpu:2\nNodeName=cpu1\n"


def plan(nodes, shared=True, gres="gpu:t4:1", lines=(LINE,)):
    return Plan(nodes, gres, lines, 1, shared)


def applied(text, *plans):
    loaded = config(text, "gres.conf")
    gres_conf.apply(loaded, plans, config(SLURM_CONF))
    after = (loaded.main.content or b"").decode()
    assert not gres_conf.apply(config(after, "gres.conf"), plans, config(SLURM_CONF))
    return after


def test_a_nodes_own_file_keeps_its_other_gres():
    others = "# site\nName=nvgpufreq Count=1\nName=shard Count=8\n"
    assert applied(f"AutoDetect=nvml\nname=GPU file=/dev/nvidia[0-1]\n{others}", plan("n1", False)) == others + OURS


def test_a_shared_file_keeps_the_other_nodes():
    before = "NodeName=n[1-3] Name=gpu File=/dev/nvidia[0-1] # old\r\nNodeName=n[1-3] Name=nvgpufreq Count=1\r\n"
    assert applied(before, plan("n2")) == before.replace("1-3", "1,3", 1) + f"NodeName=n2 {OURS}".replace("\n", "\r\n")


def test_a_line_for_all_nodes_is_narrowed_to_those_that_need_it():
    after = applied("Name=gpu File=/dev/nvidia[0-1]\n", plan("n1"))
    assert after == f"NodeName=n[2-3] Name=gpu File=/dev/nvidia[0-1]\nNodeName=n1 {OURS}"


def test_the_sites_autodetect_stays_for_the_others():
    after = applied("AutoDetect=nvml\n", plan("n1"))
    assert [line.partition("  #")[0] for line in after.splitlines()] == [
        "AutoDetect=nvml",
        "NodeName=n1 AutoDetect=off",
        f"NodeName=n1 {LINE}",
    ]


def test_like_nodes_share_lines_which_a_limited_run_leaves_alone():
    plans = gres_conf.grouped([plan(name)._asdict() for name in ("n3", "n1", "n2")])
    text = applied("", *plans)
    assert text == f"NodeName=n[1-3] {OURS}"
    assert applied(text, plan("n2")) == text
    assert applied(text, plan("n2", gres="gpu:0", lines=())) == f"NodeName=n[1,3] {OURS}"


def test_a_public_shared_file_loses_only_the_planned_node():
    before = shared_data("slurm", "pcluster-gpu-gres.conf").read_text()
    node = "gpu-dy-gpu-p3dn24xlarge-10"
    assert applied(before, plan(node)) == before.replace("[1-10]", "[1-9]") + f"NodeName={node} {OURS}"


def test_a_newer_format_and_two_hosts_for_one_node_are_refused():
    with pytest.raises(GpuFleetError, match="format version 2"):
        applied(OURS.replace("v1", "v2"), plan("n1", False))
    with pytest.raises(GpuFleetError, match="both Slurm's node n1"):
        gres_conf.grouped([plan("n1")._asdict()] * 2)


@pytest.fixture
def write(tmp_path):
    (tmp_path / "slurm.conf").write_text(SLURM_CONF)
    slurm = FakeSlurm(str(tmp_path / "slurm.conf"))

    def run(*plans, leader=None, edit=True, restore=None, check=False):
        return write_gres(slurm, plans, leader=leader, edit=edit, restore=restore or {}, check=check)

    run.slurm = slurm
    run.files = lambda: {path.name: path.read_text() for path in tmp_path.glob("*.conf")}
    return run


def test_a_roll_back_restores_every_byte_and_removes_a_new_file(write):
    first = write(plan("n1"))
    assert set(write.files()) == {"slurm.conf", "gres.conf"}
    write(restore=first["backups"])
    assert write.files() == {"slurm.conf": SLURM_CONF}


def test_a_roll_back_keeps_the_good_nodes(write):
    write(plan("n1"), restore=write(plan("n[1-2]"))["backups"])
    assert write.files()["gres.conf"] == f"NodeName=n1 {OURS}"
    assert "NodeName=n1 Gres=gpu:t4:1\nNodeName=n[2-3] Gres=gpu:2\n" in write.files()["slurm.conf"]


def test_a_controller_gets_no_lines_of_a_nodes_own_file(write):
    assert write(plan("n1", False))["gres"] == {"n1": "gpu:t4:1", "n[2-3]": "gpu:2", "cpu1": ""}
    assert set(write.files()) == {"slurm.conf"}


def test_a_copy_follows_the_controller(write):
    write(leader={"n1": "gpu:t4:1,shard:4", "n2": "gpu:2", "n3,cpu1,unknown": ""})
    assert write.files()["slurm.conf"] == (
        "GresTypes=gpu,shard\nNodeName=n1 Gres=gpu:t4:1,shard:4\nNodeName=n2 Gres=gpu:2\nNodeName=n3\nNodeName=cpu1\n"
    )


def test_check_mode_editing_off_and_a_file_that_slurm_refuses_leave_slurm_conf(write):
    assert write(plan("n1"), check=True)["changed"]
    write.slurm.unreadable = True
    with pytest.raises(GpuFleetError, match="Slurm cannot read the edited"):
        write(plan("n1"))
    assert write.files() == {"slurm.conf": SLURM_CONF}
    write(plan("n1"), edit=False)
    assert write.files() == {"slurm.conf": SLURM_CONF, "gres.conf": f"NodeName=n1 {OURS}"}
