import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._topology.graph import render
from ansible_collections.gpufleet.nvidia.plugins.module_utils._topology.inputs import load
from ansible_collections.gpufleet.nvidia.plugins.module_utils._topology.matrix import parse
from ansible_collections.gpufleet.nvidia.plugins.module_utils._topology.tree import ordering
from support.topology import SIX, matrix_text, pcie


def tree_of(text=SIX, occupied=None, **columns):
    topology = parse(text)
    for gpu in topology["gpus"]:
        gpu.update({"memory_mib": 1024, **{key: values[gpu["index"]] for key, values in columns.items()}})
    return load(topology, occupied)


def in_order(tree, *names):
    return [leaf.index for leaf in sorted(tree.leaves, key=ordering(*names))]


@pytest.mark.parametrize("text", [SIX, "GPU0\nGPU0 x", matrix_text(40, pcie)], ids=["six", "one", "forty"])
@pytest.mark.parametrize("cores", [50, 100])
def test_any_share_makes_a_gpu_unavailable(text, cores):
    tree = tree_of(text)
    tree.query(0).mark_occupied(cores)
    assert tree.root.available == len(tree.leaves) - 1


def test_shares_add_up_and_overbooking_changes_nothing():
    gpu = tree_of().query(0)
    gpu.mark_occupied(70, 512)
    for cores, memory in ((70, 0), (10, 513), (100, 0)):
        with pytest.raises(Invalid, match=r"GPU0 would be overbooked .* 30 cores and 512 MiB left"):
            gpu.mark_occupied(cores, memory)
    gpu.mark_occupied(30, 256)
    assert gpu.free_cores == 0
    assert gpu.free_memory_mib == 256


def test_a_whole_gpu_takes_all_its_memory():
    assert tree_of(occupied=[3]).root.free_memory_mib == 5 * 1024


def test_device_files_are_looked_up_by_minor_not_index():
    tree = tree_of(minor=[5, 4, 3, 2, 1, 0])
    assert [tree.query(name).index for name in ("/dev/nvidia1", "GPU1", "1", 1)] == [4, 1, 1, 1]
    with pytest.raises(Invalid, match="no GPU '/dev/nvidia1'"):
        tree_of().query("/dev/nvidia1")


def test_orderings_ascend():
    assert in_order(tree_of(occupied=[5]), "free_cores", "minor") == [5, 0, 1, 2, 3, 4]
    tree = tree_of(
        occupied=[{"gpu": 4, "cores": 10, "memory_mib": 200}, {"gpu": 2, "cores": 20, "memory_mib": 100}],
        minor=[5, 4, 3, 2, 1, 0],
        used_memory_mib=[9, 0, 0, 5, 0, 0],
        pids=[[], [7, 8], [9], [], [], []],
    )
    assert in_order(tree, "minor") == [5, 4, 3, 2, 1, 0]
    assert in_order(tree, "available", "minor") == [4, 2, 5, 3, 1, 0]
    assert in_order(tree, "used_memory") == [1, 2, 4, 5, 3, 0]
    assert in_order(tree, "processes") == [0, 3, 4, 5, 2, 1]
    assert in_order(tree, "free_memory") == [2, 4, 0, 1, 3, 5]  # 824 and 924 MiB are both three blocks.


def test_graph_shows_groups_bookings_and_live_use():
    tree = tree_of(occupied=[3], pids=[[], [], [], [41, 42], [], []], used_memory_mib=[0, 0, 0, 300, 0, 0])
    idle = "pids: [], usedMemory: 0, totalMemory: 1024, allocatableCores: 100, allocatableMemory: 1024"
    pair = "aval: 2, pids: [], usedMemory: 0, totalMemory: 2048, allocatableCores: 200, allocatableMemory: 2048"
    busy = "pids: [41 42], usedMemory: 300, totalMemory"
    assert render(tree).splitlines() == [
        "ROOT:5",
        f"|---SYS (aval: 5, {busy}: 6144, allocatableCores: 500, allocatableMemory: 5120)",
        f"|   |---PIX ({pair})",
        f"|   |   |---GPU4 ({idle})",
        f"|   |   |---GPU5 ({idle})",
        f"|   |---PHB (aval: 3, {busy}: 4096, allocatableCores: 300, allocatableMemory: 3072)",
        f"|   |   |---PIX (aval: 1, {busy}: 2048, allocatableCores: 100, allocatableMemory: 1024)",
        f"|   |   |   |---GPU3 ({busy}: 1024, allocatableCores: 0, allocatableMemory: 0)",
        f"|   |   |   |---GPU2 ({idle})",
        f"|   |   |---PIX ({pair})",
        f"|   |   |   |---GPU0 ({idle})",
        f"|   |   |   |---GPU1 ({idle})",
    ]
    assert render(tree, "index").splitlines()[4].startswith("|   |   |   |---GPU0")


def test_links_that_form_no_tree_are_drawn_as_a_mesh():
    lines = render(tree_of(matrix_text(3, lambda a, b: "NV2" if a == 0 else "SYS"))).splitlines()
    assert lines[1].startswith("|---MESH (aval: 3")
    assert lines[3].endswith("links: [GPU0:NV2 GPU2:SYS])")
