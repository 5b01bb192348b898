import datetime
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError, Invalid, UnknownVersion
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor import settings, setup
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.records import choose_kinds, choose_metrics
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.times import iso, window
from support import ROOT
from support.history import NOON, sample, write_history


def shown_window(begin, end, now=NOON):
    return [iso(moment)[5:19] for moment in window(begin, end, ("since", "until"), now)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("now", "03-01T13:00:00"),
        ("90m", "03-01T11:30:00"),
        ("-2h", "03-01T11:00:00"),
        (" 2 Hours ago ", "03-01T11:00:00"),
        ("1.5d", "02-28T01:00:00"),
        ("9:05", "03-01T09:05:00"),
        ("22:00", "02-28T22:00:00"),
        ("today", "03-01T00:00:00"),
        ("Yesterday 22:00:30", "02-28T22:00:30"),
        ("2026-02-01", "02-01T00:00:00"),
        ("2026-02-01 08:00", "02-01T08:00:00"),
        ("2026-02-01T08:00:00.250Z", "02-01T09:00:00"),
        ("2026-02-01T08:00-05:30", "02-01T14:30:00"),
        ("2026-02-01 08:00 UTC", "02-01T09:00:00"),
        (datetime.datetime(2026, 2, 1, 8), "02-01T08:00:00"),
        (NOON - 60, "03-01T12:59:00"),
        (f"@{NOON}", "03-01T13:00:00"),
    ],
)
def test_moments(text, expected):
    assert shown_window(text, None)[0] == expected


@pytest.mark.parametrize(
    ("begin", "end", "expected"),
    [
        (None, " ", ["02-28T13:00:00", "03-01T13:00:00"]),
        ("22:00", "06:00", ["02-28T22:00:00", "03-01T06:00:00"]),
        ("12:00", "14:00", ["03-01T12:00:00", "03-01T14:00:00"]),
        ("2026-02-01 22:00", "06:00", ["02-01T22:00:00", "02-02T06:00:00"]),
        ("2026-02-01", "2026-02-01", ["02-01T00:00:00", "02-01T23:59:59"]),
        (None, "2h", ["02-28T11:00:00", "03-01T11:00:00"]),
    ],
)
def test_windows(begin, end, expected):
    assert shown_window(begin, end) == expected


def test_the_night_that_summer_time_begins_is_an_hour_short():
    begin, end = window("22:00", "06:00", ("since", "until"), NOON + 28 * 86400)
    assert end - begin == 7 * 3600


@pytest.mark.parametrize(
    ("begin", "message"),
    [
        ("last tuesday", "since 'last tuesday' is not a time. Allowed"),
        (yaml.safe_load("22:00"), "unquoted 22:00"),
        ("2026-02-30", "day"),
        ("25:00", "hour must be"),
        ("2026-03-02", r"since \(2026-03-02.* is later than until"),
    ],
)
def test_bad_moments(begin, message):
    with pytest.raises(Invalid, match=message):
        shown_window(begin, None)


MOMENTS = st.from_regex(r"\A(\d{4}-\d\d-\d\d)?[T ]?(\d\d?:\d\d(Z|[+-]\d\d)?)?\Z|\A\d{1,30}[dw]\Z") | st.text(max_size=9)


@given(MOMENTS, MOMENTS)
def test_any_text_is_a_window_or_refused(begin, end):
    try:
        first, last = window(begin, end, ("since", "until"), NOON)
    except Invalid:
        return
    assert 0 <= first <= last
    assert iso(first)[:4] <= iso(last)[:4]


def test_settings_are_read_as_typed_and_stored_without_loss():
    parsed = settings.parse(
        {"interval": "2 min", "max_age": 7, "max_size": "1.5 GB", "directory": "/a b/%h/", "textfile_interval": " "}
    )
    assert parsed == settings.Settings(Path("/a b/%h"), 120, 7 * 86400, 1536 << 20, None, 60)
    assert settings.parse(parsed.stored()) == parsed


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("interval", 0),
        ("interval", "2h"),
        ("interval", True),
        ("max_age", "1h"),
        ("max_size", 1 << 30),
        ("max_size", "10 KB"),
        ("directory", "history"),
        ("directory", "/a\nb"),
        ("textfile_dir", True),
        ("textfile_dir", __file__),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_stored(key, value):
    with pytest.raises(Invalid, match=f"gpu_monitor_{key} .*Allowed"):
        setup.install({key: value}, check=False)
    assert not settings.STORED.path.exists()


def test_blank_answers_give_the_defaults_of_the_role(monkeypatch):
    role = ROOT / "roles/gpu_monitor"
    defaults = yaml.safe_load((role / "defaults/main.yml").read_text())
    options = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]["options"]
    assert defaults == {name: option["default"] for name, option in options.items()}
    given = {name.replace("gpu_monitor_", ""): value for name, value in defaults.items()}
    given["directory"] = given["directory"].replace("/var/lib/gpufleet", str(settings.STORED.path.parent))
    assert setup.install(given, check=False)["changed"]
    assert not setup.install(dict.fromkeys(given, ""), check=False)["changed"]


def test_moved_folders_are_reported(tmp_path):
    setup.install({"directory": str(write_history(tmp_path / "a", [[sample(NOON)]])), "textfile_dir": "/t"}, False)
    result = setup.install({"directory": str(tmp_path / "b"), "textfile_dir": False}, False)
    assert result["stale_textfile"] == "/t/gpufleet.prom"
    assert f"stays in {tmp_path}/a" in result["warnings"][0]


@pytest.mark.parametrize(("keep", "left"), [("false", ["site.gz"]), ("yes", ["2026-03-01.jsonl.gz", "site.gz"])])
def test_removal_takes_only_our_files(tmp_path, keep, left):
    folder = write_history(tmp_path / "shared", [[sample(NOON)]])
    for name in ("site.gz", "gpufleet.prom"):
        (folder / name).touch()
    setup.install({"directory": str(folder), "textfile_dir": str(folder)}, check=False)
    assert setup.uninstall(keep, check=True)["changed"]
    assert len(list(folder.iterdir())) == 3
    assert [setup.uninstall(keep, check=False)["changed"] for _ in range(2)] == [True, False]
    assert sorted(path.name for path in folder.iterdir()) == left


@pytest.mark.parametrize("work", [lambda: setup.install({}, False), lambda: setup.uninstall(False, False)])
def test_settings_of_a_newer_release_are_left_alone(work):
    setup.install({}, check=False)
    settings.STORED.path.write_text('{"version": 2}')
    with pytest.raises(UnknownVersion, match="version 2"):
        work()
    assert settings.STORED.path.read_text() == '{"version": 2}'


def test_an_unclear_answer_removes_no_history():
    with pytest.raises(GpuFleetError, match="gpu_monitor_keep_history is 'ture'"):
        setup.uninstall("ture", check=False)


def test_metrics_and_kinds():
    chosen = choose_metrics("Temp, utilization,gpu_util_percent", "--metrics")
    assert [metric.key for metric in chosen] == ["temperature_c", "gpu_util_percent", "memory_util_percent"]
    assert choose_kinds("events", "--kinds") == ["xid", "ecc", "process", "note", "job"]
    with pytest.raises(Invalid, match=r"--metrics is 'powr'\. Did you mean power"):
        choose_metrics("powr", "--metrics")
    with pytest.raises(Invalid, match="Allowed"):
        choose_metrics([], "metrics")
