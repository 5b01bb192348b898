"""The ladder, and which GPUs go into one reset."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._repair.ladder import History, Limits, choose
from ansible_collections.gpufleet.nvidia.plugins.module_utils._repair.reset_rules import NoReset, Wiring, groups

VOLTA, AMPERE, HOPPER = 5, 7, 9


def fault(remedy, board="a", code=None):
    return {"remedy": remedy, "uuid": board, "code": code}


def attempts(text, board="a"):
    return [{"time": 0, "remedy": remedy, "boards": [board]} for remedy in text.split()]


@pytest.mark.parametrize(
    ("remedy", "earlier", "tried", "expected"),
    [
        ("reset", "", "", "reset"),
        ("reset", "", "reset", "reboot"),
        ("reset", "", "reset reboot", "power_cycle"),
        ("reset", "", "reset reboot power_cycle", "quarantine"),
        ("reset", "reset reboot", "", "reset"),
        ("reset", "reset reset", "", "reboot"),
        ("reset", "reboot reboot", "", "quarantine"),
        ("reboot", "", "", "reboot"),
        ("reboot", "reboot", "", "reboot"),
        ("reboot", "reboot", "reboot", "quarantine"),
        ("reboot", "reboot power_cycle", "", "quarantine"),
        ("replace", "", "", "quarantine"),
        ("none", "", "", "none"),
        ("none", "reboot reboot", "reset", "none"),
    ],
)
def test_the_ladder(remedy, earlier, tried, expected):
    history = History(attempts(tried), attempts(f"{earlier} {tried}"))
    choice = choose([fault(remedy)], history, Limits(has_power_cycle=True))
    assert (choice.remedy, choice.needs_swap) == (expected, expected == "quarantine")


def test_another_boards_past_does_not_count_but_a_case_has_one_reboot():
    others = attempts("reboot reboot", "b")
    assert choose([fault("reboot")], History((), others), Limits()).remedy == "reboot"
    assert choose([fault("reboot")], History(others[:1], others), Limits()).remedy == "quarantine"


def test_a_fault_of_no_board_awaits_no_swap():
    tried = attempts("reboot", None)
    choice = choose([fault("reboot", None)], History(tried, tried), Limits())
    assert (choice.remedy, choice.needs_swap) == ("quarantine", False)


@pytest.mark.parametrize(
    ("remedies", "expected", "boards"),
    [("none reset", "reset", "b"), ("reset reboot none", "reboot", "ab"), ("reboot replace", "quarantine", "b")],
)
def test_the_gravest_fault_sets_the_remedy(remedies, expected, boards):
    choice = choose([fault(remedy, board) for remedy, board in zip(remedies.split(), "abc")], History(), Limits())
    assert (choice.remedy, "".join(one["uuid"] for one in choice.faults)) == (expected, boards)


def machine(architecture, linked=True, on_switch=False):
    return [*(Wiring(name, 0, architecture, linked, on_switch) for name in "abc"), Wiring("t", 0, 6)]


@pytest.mark.parametrize(
    ("gpus", "manager_runs", "expected"),
    [
        (machine(VOLTA, linked=False), False, "a b"),
        (machine(VOLTA), False, "abc"),
        (machine(VOLTA, on_switch=True), False, "abct"),
        (machine(AMPERE), False, "a b"),
        (machine(AMPERE, on_switch=True), True, "a b"),
        (machine(AMPERE, on_switch=True), False, "abct"),
        (machine(HOPPER, on_switch=True), False, "a b"),
    ],
)
def test_gpus_are_reset_together_where_their_links_ask_for_it(gpus, manager_runs, expected):
    assert ["".join(gpu.uuid for gpu in group) for group in groups(gpus, ["a", "b"], manager_runs)] == expected.split()


@pytest.mark.parametrize(
    ("gpus", "why"),
    [
        (machine(VOLTA, on_switch=True), "fabric manager"),
        ([Wiring("a", 0, answers=False)], "does not answer"),
        ([Wiring("b", 0)], "does not list"),
    ],
)
def test_a_reset_that_cannot_be_had_says_why(gpus, why):
    with pytest.raises(NoReset, match=why):
        groups(gpus, ["a"], True)
