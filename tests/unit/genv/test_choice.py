import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._genv import boards, pick, state

# NVLink bridges join 0 with 3, and 1 with 2.
BRIDGED = {
    "gpus": [{"index": index} for index in range(4)],
    "links": [["X" if a == b else "NV4" if a + b == 3 else "SYS" for b in range(4)] for a in range(4)],
}


def machine(topology=BRIDGED, busy=(), unusable=()):
    found = [boards.Board(gpu, gpu not in unusable, 16384, {7: 1} if gpu in busy else {}) for gpu in range(4)]
    return pick.Machine(found, topology)


@pytest.mark.parametrize(
    ("found", "attached", "chosen"),
    [
        (machine(), {}, [0, 3]),
        (machine(), {"bob": [3]}, [1, 2]),
        (machine(busy=[0]), {}, [1, 2]),
        (machine(unusable=[3]), {}, [1, 2]),
        (machine(topology=None), {"bob": [0]}, [1, 2]),
    ],
)
def test_best_pair_of_the_free_gpus_is_chosen(folder, fill, found, attached, chosen):
    fill(4, **attached)
    assert pick.choose(found, state.read(folder), 2, None) == chosen


@pytest.mark.parametrize(("wanted", "chosen"), [("8gi", [0, 3]), ("9gi", [1, 2])])
def test_gpu_with_enough_memory_left_is_shared(folder, fill, wanted, chosen):
    fill(4, bob=[0], gpu_memory="8gi")
    assert pick.choose(machine(busy=[0]), state.read(folder), 2, wanted) == chosen


def test_refusal_says_what_holds_each_gpu(folder, fill):
    fill(3, bob=[0])
    with pytest.raises(GpuFleetError) as refusal:
        pick.choose(machine(busy=[0, 1], unusable=[2]), state.read(folder), 1, None)
    assert str(refusal.value) == (
        "Too few GPUs are free: 0 of 4, and 1 asked for. Attached: 0. Running a job outside genv: 1."
        " Lost or in MIG mode: 2. Not in genv's list: 3."
    )
