"""What users type: spellings that mean the same, and mistakes."""

import pytest

from support.engine import apply, changed, refusal


@pytest.fixture
def host(make_host):
    host = make_host("a100", "a100", "t4").activate()
    apply(persistence_mode=True)
    return host


@pytest.mark.parametrize("limit", [300, "300", "300 W", "300w", 300.0, " 300 watts ", "60%"])
def test_spellings_of_a_power_limit(host, limit):
    assert apply(gpus=0, power_limit=limit)["changes"][0]["after"] == 300
    assert host.column("power_limit") == [300, 500, 70]


@pytest.mark.parametrize("value", [True, "yes", "true", "Enabled", "ON", 1])
def test_spellings_of_true(host, value):
    apply(accounting=value)
    assert host.column("accounting") == [True] * 3


@pytest.mark.parametrize("blank", [None, "", "  "])
def test_a_blank_setting_is_left_alone(host, blank):
    before = len(host.writes())
    assert not apply(power_limit=blank, ecc=blank, mig=blank, overrides=blank, api_restriction=blank)["changed"]
    assert len(host.writes()) == before


def test_spellings_of_a_selector(host):
    first, second, _ = host.snapshot()
    for selector, indices in [
        (0, [0]),
        ("0,1", [0, 1]),
        ([0, 1], [0, 1]),
        (["1", " 1 "], [1]),
        (second["uuid"].upper(), [1]),
        (second["uuid"].lower(), [1]),
        (["00000000:0F:00.0"], [1]),
        (["0000:0f:00.0", "07:00.0"], [0, 1]),
        (f"serial:{first['serial']}", [0]),
        ("name:*t4", [2]),
        ("0-1", [0, 1]),
        ("0, 1 - 2", [0, 1, 2]),
        (["GPU0", "gpu 2"], [0, 2]),
        ("0x0F:00.0", [1]),
        ("ALL", [0, 1, 2]),
        (None, [0, 1, 2]),
    ]:
        assert [index for index, _ in changed(apply(check=True, gpus=selector, power_limit="min"))] == indices, selector


def test_later_overrides_win_key_by_key_within_gpus(host):
    overrides = [
        {"gpus": "name:*A100*", "power_limit": 250, "accounting": True},
        {"gpus": [1, 2], "power_limit": "min"},
        {"gpus": "name:*H100*", "power_limit": 700},
    ]
    apply(gpus=[0, 1], power_limit=300, overrides=overrides)
    assert host.column("power_limit") == [250, 100, 70]
    assert host.column("accounting") == [True, True, False]


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ({"power_limit": 300}, ["GPU 2 (Tesla T4, GPU-", "power_limit 300 W is outside 60-70 W"]),
        ({"gpus": 0, "power_limit": 300000}, ["100-500 W", "not milliwatts: did you mean 300?"]),
        ({"gpus": 0, "power_limit": 2**32 + 200}, ["is outside 100-500 W"]),
        ({"power_limit": "lots"}, ["'lots'", "min, max, default"]),
        ({"power_limit": -5}, ["-5", "Allowed"]),
        ({"power_limit": True}, ["True", "Allowed"]),
        ({"power_limit": float("nan")}, ["nan", "Allowed"]),
        ({"gpus": 0, "application_clocks": "1410,1593"}, ["GPU 0", "look swapped", "Allowed: 1593"]),
        ({"gpus": 0, "application_clocks": "1593,1400"}, ["GPU 0", "nearest are 1380, 1395, 1410"]),
        ({"application_clocks": {"memory": 1593}}, ["whole MHz"]),
        ({"gpus": 0, "locked_gpu_clocks": "1410,1200"}, ["swapped", "210-1410 MHz"]),
        ({"gpus": 0, "locked_gpu_clocks": 5000}, ["outside 210-1410 MHz", "nearest"]),
        ({"compute_mode": "exclusive_thread"}, ["default, exclusive_process, prohibited"]),
        ({"ecc": "maybe"}, ["'maybe'", "true, false, default"]),
        ({"api_restriction": {"clocks": True}}, ["'clocks'", "application_clocks, auto_boost"]),
        ({"overrides": [{"gpus": 0, "power_limt": 1}]}, ["overrides[0]", "Did you mean power_limit?"]),
        ({"overrides": {"gpus": 0}}, ["a list of mappings"]),
        ({"overrides": [{}] * 10_001}, ["limit is 10000"]),
        ({"gpus": [], "ecc": False}, ["gpus is empty"]),
        ({"gpus": "", "ecc": False}, ["gpus is empty"]),
        ({"gpus": [0, 7], "ecc": False}, ["'7' matches no GPU", "GPU 2 (Tesla T4"]),
        ({"gpus": [4.0], "ecc": False}, ["quote it"]),
        ({"on_lost": "ignore"}, ["fail, skip"]),
        ({"mig": {"3g": 1}}, ["'3g'", "3g.40gb"]),
        ({"mig": {"3g.40gb": 1.5}}, ["1.5", "whole number"]),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(host, policy, words):
    before = len(host.writes())
    message = str(refusal(apply, accounting=True, **policy))
    for word in [*words, "Nothing was changed."]:
        assert word in message
    assert len(host.writes()) == before


@pytest.mark.parametrize(
    ("gpus", "cause"),
    [
        ("2-0", "runs backwards. Write 0-2"),
        ("0-3", "'3' matches no GPU"),
        (["0-9999"] * 9000, "limit of 10000"),
        ("name:T4", "Did you mean name:*T4*?"),
    ],
    ids=range(4),
)
def test_a_selector_that_cannot_be_met_says_why(host, gpus, cause):
    assert cause in str(refusal(apply, gpus=gpus, power_limit="min"))


@pytest.mark.parametrize("off", ["off", False, "Default"])
def test_a_clock_range_and_off(host, off):
    (locked,) = apply(gpus=0, locked_gpu_clocks="1200-1410")["changes"]
    assert locked["after"] == {"min": 1200, "max": 1410}
    assert apply(gpus=0, locked_gpu_clocks=off)["changes"][0]["after"] == "default"


def test_compute_mode_by_its_number(host):
    assert apply(gpus=0, compute_mode=3)["changes"][0]["after"] == "exclusive_process"
    assert "Allowed: default" in str(refusal(apply, compute_mode=1))


@pytest.mark.parametrize("layout", [["3g.40gb", "3G.40GB"], "3g.40gb, 3g.40gb"])
def test_a_mig_layout_as_a_list(host, layout):
    apply(gpus=0, mig=layout)
    assert not apply(gpus=0, mig={"3g.40gb": 2})["changed"]


def test_default_clocks_are_no_change_where_the_driver_has_none(make_host):
    host = make_host("h100", driver="590").activate()
    result = apply(persistence_mode=True, application_clocks="default", locked_memory_clocks="off")
    assert (changed(result), result["unsupported"]) == ([(0, "persistence_mode")], [])
    assert "not supported" in str(refusal(apply, application_clocks="max"))
    assert host.column("persistence") == [True]


def test_a_mig_override_ends_what_mig_rules_out(host):
    policy = {"accounting": True, "compute_mode": "exclusive_process", "overrides": [{"gpus": 0, "mig": ["7g.80gb"]}]}
    apply(**policy)
    assert host.column("accounting") == [False, True, True]
    assert not apply(**policy)["changed"]
    assert "rules out" in str(refusal(apply, gpus=1, mig=True, accounting=True))


@pytest.mark.parametrize(
    ("gpus", "warning"),
    [
        ("name:A100", "Did you mean name:*A100*?"),
        ("name:T4*", "Did you mean name:*T4*?"),
        (None, "gpus is blank, so it applies to every GPU"),
        ("name:*H100*", None),
        ("name:*A10", None),
        ("name:NVIDIA A100", None),
    ],
)
def test_an_override_that_selects_something_else_than_was_meant_warns(host, gpus, warning):
    warnings = apply(check=True, overrides=[{"gpus": gpus, "power_limit": "min"}])["warnings"]
    assert [warning in text for text in warnings] == ([True] if warning else [])
