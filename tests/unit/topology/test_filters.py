import itertools
import random

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.gpufleet.nvidia.plugins.filter import place_requests as placing
from ansible_collections.gpufleet.nvidia.plugins.filter.pick_gpus import pick_gpus
from ansible_collections.gpufleet.nvidia.plugins.filter.place_requests import place_requests
from ansible_collections.gpufleet.nvidia.plugins.filter.topology import topology
from ansible_collections.gpufleet.nvidia.plugins.filter.topology_graph import topology_graph
from support import shared_data
from support.topology import SIX, matrix_text, pcie

T = topology(SIX, memory_mib=1024)
SCORES = {"PIX": 50, "PXB": 40, "PHB": 30, "NODE": 20, "SYS": 10, "NV1": 100, "NV2": 200}


@pytest.mark.parametrize(
    ("policy", "count", "occupied", "wanted"),
    [
        ("link", 3, [], [0, 1, 2]),
        ("link", 2, [2], [0, 1]),
        ("fragment", 2, [], [4, 5]),
        ("fragment", 1, [4], [5]),
        ("link", 1, [0], [1]),
        ("link", 3, [0, 2], [1, 4, 5]),
        ("fragment", 2, [0, 2], [4, 5]),
        ("fragment", 5, [], [0, 1, 2, 3, 4]),
        ("link", 6, [1], []),
        ("fragment", 7, [], []),
        ("link", 0, [], []),
        ("Fragment", "1", "GPU4, 4", [5]),
        ("", 2.0, "", [0, 1]),
        ("link", 2, 0, [2, 3]),
        ("link", 2, range(3), [4, 5]),
    ],
)
def test_picks_on_three_switches(policy, count, occupied, wanted):
    assert pick_gpus(T, count, policy, occupied) == wanted


def test_fragment_on_one_gpu():
    assert pick_gpus(topology("GPU0\nGPU0 x"), 1, "fragment") == [0]


def test_fragment_takes_a_lone_gpu_before_it_breaks_up_a_pair():
    assert pick_gpus(topology(matrix_text(3, pcie)), 1, "fragment") == [2]


def test_equal_links_are_told_apart_by_cpu_affinity():
    switch = topology(matrix_text(8, lambda a, b: "NV18", lambda index: "0-51" if index < 4 else "52-103"))
    assert pick_gpus(switch, 4, occupied=[0]) == pick_gpus(switch, 4, "fragment", [0]) == [4, 5, 6, 7]


def test_picks_on_a_published_nvlink_mesh():
    dgx = topology(shared_data("topology", "dgx1-v100-tabs.txt").read_text())
    assert place_requests(dgx, [{"cores": 200}] * 4) == [[0, 3], [1, 2], [4, 7], [5, 6]]
    assert place_requests(dgx, [{"cores": 400}] * 2) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert pick_gpus(dgx, 2, "fragment", [1, 3, 6, 7]) == pick_gpus(dgx, 2, "link", [1, 3, 6, 7]) == [0, 4]


@pytest.mark.parametrize("seed", range(30))
def test_link_agrees_with_trying_every_subset(seed):
    chance = random.Random(seed)
    total = 16 if seed == 0 else chance.randint(2, 10)
    kinds = chance.sample(sorted(SCORES), 3)
    cells = {pair: chance.choice(kinds) for pair in itertools.combinations(range(total), 2)}
    cpus = [chance.choice(["0-7", "8-15"]) for _ in range(total)]
    occupied = chance.sample(range(total), seed % 2)
    count = chance.randint(1, total - 1)

    def worth(subset):
        pairs = list(itertools.combinations(subset, 2))
        return sum(SCORES[cells[pair]] for pair in pairs), sum(cpus[a] == cpus[b] for a, b in pairs)

    best = max(itertools.combinations([gpu for gpu in range(total) if gpu not in occupied], count), key=worth)
    parsed = topology(matrix_text(total, lambda a, b: cells[a, b], cpus.__getitem__))
    assert pick_gpus(parsed, count, occupied=occupied) == list(best)


def test_bounded_search_finds_the_whole_socket_among_many_gpus():
    assert pick_gpus(topology(matrix_text(72, pcie)), 8, occupied=[0, 9, 18]) == list(range(24, 32))


def test_bounded_search_swaps_out_a_greedy_mistake():
    # Each of 0, 1, 2 and 3 has a lure with a better link, which is linked to nothing else.
    def lures(a, b):
        return "NV2" if b < 4 else "NV3" if a < 4 and b == a + 4 else "SYS"

    assert pick_gpus(topology(matrix_text(20, lures)), 4) == [0, 1, 2, 3]


def test_shares_go_to_the_fullest_gpu_that_has_room():
    assert place_requests(T, [{"cores": 50}, {"cores": 60}, {"cores": 40}, {"cores": 50}]) == [[0], [1], [1], [0]]
    assert place_requests(T, [{"cores": 60}], [{"gpu": 0, "cores": 50}]) == [[1]]


def test_memory_is_never_overbooked():
    requests = [{"cores": 10, "memory_mib": size} for size in (800, 800, 224, 1025)]
    assert place_requests(T, requests) == [[0], [1], [0], []]
    requests = [
        {"cores": 100, "memory_mib": 1025},
        {"cores": 200, "memory_mib": 2049},
        {"cores": 200, "memory_mib": 2048},
    ]
    assert place_requests(T, requests) == [[], [], [0, 1]]


def test_size_of_a_request_chooses_its_policy():
    requests = [{"cores": cores} for cores in (100, 200, 30, 300, 100, 100, 100, 70)]
    assert place_requests(T, requests) == [[4], [0, 1], [2], [], [5], [3], [], [2]]


def test_unknown_memory_is_not_passed_over_in_silence(monkeypatch):
    warnings = []
    monkeypatch.setattr(placing.Display(), "warning", warnings.append)
    assert place_requests(T, [{"cores": 50, "memory_mib": 9}]) == [[0]]
    assert not warnings
    assert place_requests(topology(SIX), [{"cores": 50, "memory_mib": 9}]) == [[0]]
    assert "counted only cores" in warnings[0]


def test_indices_need_not_be_consecutive():
    gappy = {"gpus": [{"index": index} for index in (0, 2, 3)], "links": topology(matrix_text(3, pcie))["links"]}
    assert pick_gpus(gappy, 2) == [0, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: topology("GPU0 GPU1\nGPU0 X PIX"), "at line 2"),
        (lambda: topology(SIX, memory_mib="80G"), "memory_mib is '80G'"),
        (lambda: pick_gpus(None, 1), "topology is null"),
        (lambda: pick_gpus(SIX, 1), "through the filter gpufleet.nvidia.topology"),
        (lambda: pick_gpus({**T, "links": T["links"][:5]}, 1), "6 lists of 6 cells"),
        (lambda: pick_gpus({**T, "links": [["X"] * 6] * 6}, 1), "GPU0 to GPU1 by 'X'"),
        (lambda: pick_gpus({**T, "gpus": [{"index": 1}] * 6}, 1), "two GPUs with the index 1"),
        (lambda: pick_gpus(T), "count of GPUs is None"),
        (lambda: pick_gpus(T, -1), "count of GPUs is -1"),
        (lambda: pick_gpus(T, 1.5), "whole number"),
        (lambda: pick_gpus(T, True), "whole number"),
        (lambda: pick_gpus(T, 1, "share"), "Allowed: link, fragment. For a share"),
        (lambda: pick_gpus(T, 1, occupied=[6]), "no GPU 6. Its indices are: 0, 1, 2, 3, 4, 5"),
        (lambda: pick_gpus(T, 1, occupied=[{"gpu": 0, "cores": 70}] * 2), "overbooked"),
        (lambda: place_requests(T, [{"cores": 150}]), "multiple of 100"),
        (lambda: place_requests(T, [{"cores": 0}]), r"requests\[0\].cores is 0"),
        (lambda: place_requests(T, [{"cores": 5, "memory": 1}]), "Did you mean memory_mib"),
        (lambda: place_requests(T, [50]), "must be a mapping"),
        (lambda: place_requests(T, itertools.repeat({"cores": 1})), "limit of 10000"),
        (lambda: topology_graph(T, order=["size"]), "Allowed: level"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(AnsibleFilterError, match=message):
        call()
