import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.gpu import discover
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.worker import with_nvml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._topology.discover import discover_topology
from ansible_collections.gpufleet.nvidia.plugins.module_utils._topology.inputs import load
from ansible_collections.gpufleet.nvidia.plugins.module_utils._topology.matrix import parse
from support import shared_data

TWO = "GPU0 GPU1 NIC0 CPU Affinity NUMA Affinity\nGPU0 X NV4 PIX 0-7 0\nGPU1 NV4 X SYS 8-15 1\nNIC0 PIX SYS X\n"
SWITCH = "pci0000:00/0000:00:01.0/0000:01:00.0"


def topology(text=None):
    return with_nvml(NvmlOptions(), lambda nvml: discover_topology(nvml, discover(nvml), text))


def blind(host):
    for gpu in range(len(host.snapshot())):
        host.set(gpu, pcie_path=None, cpu_affinity=None, numa_affinity=None)
    return host.activate()


def plug(host, path, numa_node=0, nic=None):
    """Puts a PCI device into the host's sysfs, linked as the kernel links it."""
    root = host.folder / "sys"
    device = root / "devices" / path
    device.mkdir(parents=True)
    (device / "numa_node").write_text(f"{numa_node}\n")
    (device / "local_cpulist").write_text("16-31\n" if numa_node == 1 else "0-15\n")
    links = [root / "bus/pci/devices" / device.name, *([root / "class/infiniband" / nic / "device"] if nic else [])]
    for link in links:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(device)
    return device


def test_every_pcie_level(make_host):
    host = make_host(*["t4"] * 6).activate()
    for gpu, path in enumerate(([0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0], [0, 1, 0, 0], [1, 0, 0, 0])):
        host.set(gpu, pcie_path=path)
    assert topology()["links"][0] == ["X", "PIX", "PXB", "PHB", "NODE", "SYS"]
    assert host.writes() == []


@pytest.mark.parametrize(("board", "driver", "cell"), [("a100", "470", "NV12"), ("h100", "610", "NV18")])
def test_nvswitch_joins_every_pair(make_host, board, driver, cell):
    make_host(*[board] * 8, driver=driver).activate()
    assert topology()["links"] == [["X" if a == b else cell for b in range(8)] for a in range(8)]


def test_direct_nvlinks_read_as_on_a_published_dgx1(make_host):
    make_host(*["v100"] * 8).activate()
    assert topology()["links"] == parse(shared_data("topology", "dgx1-v100-tabs.txt").read_text())["links"]


def test_links_that_are_down_or_off_under_mig_do_not_count(make_host):
    make_host("a100", "a100", "a100").activate().set(1, volatile_nvlinks_down=[0, 7])
    apply({"gpus": [2], "mig": True}, NvmlOptions())
    assert topology()["links"][0] == ["X", "NV10", "NODE"]


def test_affinity_minor_memory_and_live_use(make_host):
    host = make_host("t4", "a100").activate()
    host.set(1, cpu_affinity="56-71,184-199", numa_affinity="1,10-17")
    pids = sorted(host.job(1, memory_mib=size).pid for size in (1000, 500))
    found = topology()
    assert found["gpus"][1] == {
        "index": 1,
        "cpu_affinity": "56-71,184-199",
        "numa_affinity": "1,10-17",
        "minor": 0,
        "memory_mib": 81920,
        "used_memory_mib": 1500,
        "pids": pids,
    }
    assert (found["nics"], found["nic_links"]) == ([], [[], []])
    leaf = load(found).query("/dev/nvidia0")
    assert (leaf.index, leaf.pids, leaf.used_memory_mib) == (1, pids, 1500)


@pytest.mark.parametrize("fault", ["lost", "dropped"])
def test_a_lost_gpu_is_left_out(make_host, fault):
    make_host("a100", "a100", "a100").activate().fault(fault, gpu=1)
    found = topology()
    assert ([gpu["index"] for gpu in found["gpus"]], found["links"]) == ([0, 2], [["X", "NV12"], ["NV12", "X"]])


def test_rdma_nics_come_from_sysfs(make_host):
    host = make_host("t4", "t4").activate()
    plug(host, f"{SWITCH}/0000:02:00.0/0000:07:00.0")
    plug(host, "pci0000:0e/0000:0e:01.0/0000:0f:00.0", numa_node=1)
    card = plug(host, f"{SWITCH}/0000:02:04.0/0000:08:00.0", nic="mlx5_0")
    (plug(host, f"{SWITCH}/0000:02:04.0/0000:08:00.2", nic="mlx5_20") / "physfn").symlink_to(card)
    plug(host, f"{SWITCH}/0000:02:08.0/0000:09:00.0/0000:0a:00.0/0000:0b:00.0", nic="mlx5_1")
    plug(host, "pci0000:00/0000:00:02.0/0000:0c:00.0", nic="mlx5_2")
    plug(host, "pci0000:80/0000:80:01.0/0000:81:00.0", numa_node=1, nic="mlx5_10")
    (host.folder / "sys/class/infiniband/rxe0").mkdir()
    found = topology()
    assert found["nics"] == ["mlx5_0", "mlx5_1", "mlx5_2", "mlx5_10"]
    assert found["nic_links"] == [["PIX", "PXB", "PHB", "SYS"], ["SYS", "SYS", "SYS", "NODE"]]


def test_where_nvml_cannot_tell_the_text_does_and_else_sysfs(make_host):
    host = blind(make_host("t4", "t4"))
    assert topology() is topology(" ") is None
    plug(host, f"{SWITCH}/0000:02:00.0/0000:07:00.0")
    plug(host, "pci0000:0e/0000:0e:01.0/0000:0f:00.0", numa_node=1)
    found = topology()
    assert (found["links"][0][1], found["gpus"][1]["cpu_affinity"], found["gpus"][1]["numa_affinity"]) == (
        "SYS",
        "16-31",
        "1",
    )
    found = topology(TWO)
    assert {**found, "gpus": None} == {**parse(TWO), "gpus": None}
    assert (found["gpus"][1]["cpu_affinity"], found["gpus"][1]["memory_mib"]) == ("8-15", 15360)


def test_nvml_outranks_the_text(make_host):
    make_host("t4", "t4").activate().set(1, cpu_affinity="3")
    found = topology(TWO)
    assert (found["links"][0][1], found["gpus"][1]["cpu_affinity"], found["nics"]) == ("PIX", "3", ["NIC0"])


def test_text_for_another_kind_of_node_is_refused_only_where_it_is_needed(make_host):
    host = make_host("t4", "t4", "t4").activate()
    assert topology(TWO) == topology()
    blind(host)
    with pytest.raises(Invalid, match="has the GPUs 0-1, but this node has 0-2"):
        topology(TWO)


def test_one_gpu_needs_no_links_and_no_gpu_has_no_topology(make_host):
    blind(make_host("t4"))
    assert topology()["links"] == [["X"]]
    make_host().activate()
    assert topology() is None
