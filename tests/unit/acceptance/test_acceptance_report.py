"""The comparison of the fleet's figures, and the page."""

import html.parser

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._diagnostics.results import (
    Outcome,
    Row,
    Subject,
    not_run,
    summarize,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.check import Problem
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._acceptance import outliers, page, report

HEALTHY = {"findings": []}


def row(value, index=0, name="H100", settings="700 W", test="compute", usual=None, outcome=None):
    subject = Subject(index, f"GPU-{index}", name, f"16{index}", settings=settings)
    return Row(test, subject, outcome or Outcome(value=value), usual)


def host(*rows, engine="builtin", health=HEALTHY, stopped=None):
    return report.Answers({"engine": engine}, summarize(list(rows), []), health, stopped)


def found(tolerance=5, **hosts):
    built = report.build(hosts, tolerance)["hosts"]
    return [(name, one["index"], one["against"], one["below"]) for name in built for one in built[name]["outliers"]]


def test_the_one_card_that_is_8_percent_slower_stands_out():
    hosts = {"a": host(row(100), row(102, 1), row(97, 2)), "b": host(row(100), row(92, 1), row(120, 2))}
    assert found(**hosts) == [("b", 1, "like_boards", 8.0)]
    assert found(10, **hosts) == []
    assert report.build(hosts, 5)["status"] == "warn"


def test_one_of_two_boards_can_stand_out():
    assert found(a=host(row(100), row(92, 1))) == [("a", 1, "like_boards", 8.0)]


@pytest.mark.parametrize(
    "other", [host(row(50, name="A100")), host(row(50, settings="300 W")), host(row(50), engine="dcgm")]
)
def test_another_model_other_settings_or_the_other_engine_are_no_like(other):
    assert found(a=host(row(100), row(100, 1)), b=other) == []


def test_a_fleet_that_has_slowed_as_a_whole_shows_against_its_past():
    assert found(a=host(row(90, usual=100), row(90, 1, usual=92))) == [("a", 0, "own_past", 10.0)]


def test_the_share_of_memory_that_was_tested_is_no_speed():
    assert found(a=host(row(96, test="memory"), row(80, 1, test="memory"))) == []


LOST = summarize([row(None, outcome=Outcome(problems=(Problem("fail", "reboot", "It is lost."),)))], [])


@pytest.mark.parametrize(
    "answers, status, fleet",
    [
        (host(row(100)), "pass", "pass"),
        (host(row(None, outcome=not_run("No libcuda."))), "not_run", "incomplete"),
        (host(row(100), health=LOST), "fail", "fail"),
        (host(row(100), health={"unreachable": True, "msg": "No route."}), "unreachable", "incomplete"),
        (report.Answers({}, {"msg": "'9' matches no GPU."}, HEALTHY), "failed", "incomplete"),
        (report.Answers({}, {"skipped": True}, {}, ("deferred", "It has jobs.")), "deferred", "incomplete"),
        (host(row(100), stopped=("quarantined", "XID 79.")), "quarantined", "fail"),
    ],
)
def test_only_a_host_that_was_tested_whole_and_is_healthy_after_it_passes(answers, status, fleet):
    built = report.build({"a": host(row(100)), "b": answers}, 5)
    assert (built["hosts"]["b"]["status"], built["status"]) == (status, fleet)
    assert ("Every GPU passed." in page.render(built)) == (fleet == "pass")


def test_the_page_names_the_worst_outliers_in_the_plot_and_keeps_names_as_text():
    slow = {f"<i>{number}": host(row(90 - number)) for number in range(7)}
    text = page.render(report.build({**slow, **{f"n{number}": host(row(100)) for number in range(9)}}, 5))
    tags, parser = set(), html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(text)
    assert "svg" in tags
    assert not tags & {"i", "script"}
    assert "&lt;i&gt;6 GPU 0, \N{MINUS SIGN}16.0%" in text
    assert "And 2 more" in text
    assert text.count("below like boards") == 7


@pytest.mark.parametrize("value", [0.05, -5, 101, "lots", True])
def test_a_bad_tolerance_is_refused(value):
    with pytest.raises(Invalid, match="a percentage from 1 to 100"):
        outliers.parse_tolerance(value)
