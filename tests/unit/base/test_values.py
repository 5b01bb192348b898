import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid, mark_unchanged_on_error
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.values import parse_choice, parse_whole_number


@pytest.mark.parametrize(("value", "expected"), [(5, 5), (" 5 ", 5), (5.0, 5), ("5 s", 5), ("", 7), (None, 7)])
def test_a_whole_number_as_people_type_it(value, expected):
    assert parse_whole_number(value, "wait", 1, 10, default=7, unit="s") == expected


@pytest.mark.parametrize("value", [0, 11, 2.5, "five", True, [5], None])
def test_any_other_number_is_named_with_what_is_allowed(value):
    with pytest.raises(Invalid) as caught:
        parse_whole_number(value, "wait", 1, 10)
    assert str(caught.value) == f"wait is {value!r}. Allowed: a whole number from 1 to 10."


def test_a_choice_comes_back_in_its_own_spelling():
    assert parse_choice(" VM_Passthrough", "workload", ["container", "vm-passthrough"]) == "vm-passthrough"


def test_nothing_was_changed_is_said_once():
    with pytest.raises(Invalid) as caught, mark_unchanged_on_error(), mark_unchanged_on_error():
        parse_choice("skipp", "on_lost", ["fail", "skip"])
    assert str(caught.value) == "on_lost is 'skipp'. Did you mean skip? Allowed: fail, skip. Nothing was changed."
