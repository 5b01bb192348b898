"""Options, floors, blame and verdicts, as pure functions."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._diagnostics import answers, floors, peers
from ansible_collections.gpufleet.nvidia.plugins.module_utils._diagnostics.request import parse_request
from ansible_collections.gpufleet.nvidia.plugins.module_utils._diagnostics.results import Outcome, worst

H100 = floors.Clocks(sm=1980, top_sm=1980, memory=2619)


def test_options_are_read_as_people_type_them():
    request = parse_request(
        {"level": " Long ", "tests": "Stress, memory-bandwidth", "duration": "2h", "floors": ["PCIe=48,peer=300"]}
    )
    assert request.tests == ("memory_bandwidth", "stress")
    assert request.duration == 7200
    assert request.floors == {"pcie": 48, "peer": 300}


def test_blank_options_mean_quick():
    assert parse_request({"level": "", "tests": [], "engine": None, "floors": {}}).tests == ("software", "context")


@pytest.mark.parametrize(
    "options, words",
    [
        ({"level": "medum"}, "Did you mean medium?"),
        ({"level": 2}, "Allowed: quick, medium, long"),
        ({"tests": ["memory", "ram"]}, "'ram'"),
        ({"tests": ","}, "names no test"),
        ({"engine": "nvvs"}, "Allowed: builtin, dcgm"),
        ({"duration": 0}, "duration"),
        ({"duration": "30d"}, "7d"),
        ({"gpus": ""}, "selects no GPU"),
        ({"floors": {"memory": 3}}, "A key of floors"),
        ({"floors": "pcie"}, "a number of GB/s"),
        ({"floors": {"pcie": -1}}, "a number of GB/s"),
        ({"min_pcie_width": 64}, "from 0 to 32"),
        ({"engine": "dcgm", "floors": {"pcie": 1}}, "its own thresholds"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(Invalid) as refused:
        parse_request(options)
    assert words in str(refused.value)


@pytest.mark.parametrize(
    "found, status",
    [([], "not_run"), (["pass", "warn"], "warn"), (["warn", "not_run"], "not_run"), (["not_run", "fail"], "fail")],
)
def test_what_did_not_run_is_never_a_pass_or_a_mere_warning(found, status):
    assert worst(found) == status


@pytest.mark.parametrize("generation, sound, nominal", [(3, 13.1, 15.8), (4, 24, 31.5), (5, 52, 63)])
def test_the_pcie_floor_lies_between_a_sound_link_and_the_best_halved_one(generation, sound, nominal):
    assert nominal / 2 < 16 * floors.pcie_lane(generation, H100) < sound


def test_there_is_no_floor_where_the_driver_tells_too_little():
    unknown = floors.Clocks(None, None, None)
    assert floors.pcie_lane(None, H100) is None
    assert floors.memory_bandwidth(None, H100, 1) is None
    assert floors.compute(132, (9, 0), unknown) is None
    assert floors.peer(0, (9, 0), H100) is None
    assert floors.judged_pcie(Outcome(value=1, floor=2, pcie_width=0), None, None, 0).status == "pass"


def test_a_low_clock_lowers_the_floors():
    slow = H100._replace(sm=345)
    assert floors.compute(132, (9, 0), slow) == pytest.approx(floors.compute(132, (9, 0), H100) * 345 / 1980)
    assert floors.memory_bandwidth(5120, slow, 1) < floors.memory_bandwidth(5120, H100, 1) / 3


def test_the_sites_floor_replaces_ours_also_when_it_is_lower():
    slow = Outcome(value=12, floor=2.2, pcie_width=16)
    assert floors.judged_pcie(slow, None, 16, 16).status == "fail"
    assert floors.judged_pcie(slow, 10, 16, 16).status == "pass"


def test_min_pcie_width_excuses_a_narrow_slot():
    narrow = Outcome(value=27, floor=2.2, pcie_width=8)
    assert floors.judged_pcie(narrow, None, None, 16).status == "warn"
    assert floors.judged_pcie(narrow, None, 8, 16).status == "pass"


@pytest.mark.parametrize(
    "bad, blamed",
    [
        ([], set()),
        ([(0, 1), (1, 0)], {0, 1}),
        ([(2, 0), (2, 1), (3, 2)], {2}),
        ([(0, 1), (0, 2), (0, 3), (4, 5)], {0, 4, 5}),
    ],
)
def test_bad_pairs_are_blamed_on_the_gpu_that_they_share(bad, blamed):
    assert peers.suspects(bad) == blamed


def test_the_patterns_put_both_values_into_every_bit():
    for position in (0, 1 << 33):
        words = [pattern.word(position) for pattern in answers.MEMORY_PATTERNS[4:6]]
        assert words[0] ^ words[1] == answers.ALL_BITS
