"""Which cards Slurm's numbers stand for. The simulator's minors are 2, 3, 0, 1."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._job_hooks import allocation, offer
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.worker import with_nvml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm import local_node

BY_MINOR = "Name=gpu File=/dev/nvidia[0-3]\n"
ALTERNATING = "".join(f"Name=gpu Type={kind} File=/dev/nvidia{minor}\n" for kind, minor in zip("xyxy", "2301"))


def own():
    return with_nvml(NvmlOptions(), lambda nvml: [(one.index, one.shared) for one in allocation.own_gpus(nvml)])


@pytest.mark.parametrize(
    ("boards", "gres", "lines", "fenced", "numbers", "indices"),
    [
        ("a100 " * 4, "gpu:4", BY_MINOR, True, "0,3", [1, 2]),
        # Without a fence, CUDA takes the number as it stands.
        ("a100 " * 4, "gpu:4", BY_MINOR, False, "0,3", [0, 3]),
        ("a100 " * 4, "gpu:4", "AutoDetect=nvml\n", True, "0,3", [0, 3]),
        ("a100 " * 4, "gpu:4", "AutoDetect=nvidia\n", True, "0", [2]),
        ("a100 t4 a100 t4", "gpu:x:2,gpu:y:2", ALTERNATING, True, "1,2", [1, 2]),
        ("a100 t4 a100 t4", "gpu:x:2,gpu:y:2", ALTERNATING, True, "1", [2]),
        ("t4 a100 a100 a100", "gpu:3", "Name=gpu File=/dev/nvidia[0,1,3]\n", False, "0", [1]),
    ],
)
def test_numbers(make_host, slurm, boards, gres, lines, fenced, numbers, indices):
    slurm.offers(make_host(*boards.split()).activate(), gres, lines, fenced)
    slurm.job(gpus=numbers)
    assert own() == [(index, False) for index in indices]


def test_mig_devices_are_found_by_uuid_and_their_board_counts_once(make_host, slurm, monkeypatch):
    host = make_host("a100", "a100").activate()
    apply({"gpus": [0], "mig": {"3g.40gb": 2}}, NvmlOptions())
    slurm.offers(host, "gpu:3g.40gb:2,gpu:a100:1", "AutoDetect=nvml\n")
    slurm.job(gpus="0")
    assert own() == [(1, False)]
    slurm.job(gpus="1,2")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", ",".join(one["uuids"][0] for one in host.column("mig_instances")[0]))
    assert own() == [(0, True)]


@pytest.mark.parametrize(("line", "shared"), [("Count=8", [True, True]), ("Count=8 File=/dev/nvidia0", [False, True])])
def test_the_boards_with_shards_are_shared(make_host, slurm, line, shared):
    lines = f"Name=gpu File=/dev/nvidia[1,0]\nName=shard {line}\n"
    slurm.offers(make_host("t4", "t4").activate(), "gpu:2,shard:8", lines)
    slurm.job(gpus="0,1")
    assert own() == list(enumerate(shared))


def test_inside_the_jobs_cgroup_its_gpus_are_those_that_can_be_seen(make_host, slurm):
    host = make_host(*["a100"] * 4).activate()
    slurm.offers(host)
    slurm.job(gpus="2")
    slurm.run_in_job(host, 2)
    assert own() == [(2, False)]


def test_a_number_without_a_card_is_never_guessed(make_host, slurm):
    slurm.offers(make_host("t4", "t4").activate(), "gpu:2", "Name=gpu File=/dev/nvidia[0,7]\n", fenced=True)
    slurm.job(gpus="1")
    with pytest.raises(GpuFleetError, match="do not tell which card"):
        own()


def test_slurms_files_are_read_again_only_when_they_change(make_host, slurm, monkeypatch):
    host = make_host("t4").activate()
    slurm.offers(host)
    offer.load()
    with monkeypatch.context() as patch:
        patch.delattr(local_node, "LocalNode")
        assert offer.load().shared == []
    slurm.offers(host, "gpu:1,mps:100")
    assert offer.load().shared is None
