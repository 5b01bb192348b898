import csv
import io
import json
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor import chart, formats
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.info import history_info
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.records import KINDS, METRICS, choose_metrics
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.summary import Summary
from support.history import NOON, entry, reading, sample, uuid, write_history

HOSTILE = '=1,"\x1b[2J\n<script>'
RECORDS = [
    sample(NOON, temperature_c=None),
    sample(NOON + 10, 1, power_w=399.5, throttle=["power_cap", "sw_thermal"]),
    entry("xid", NOON + 11, 1, xid=31, gpu_instance=2, count=3),
    entry("ecc", NOON + 12, error="double_bit", count=1),
    entry("process", NOON + 13, pid=7, command=HOSTILE, uid=1001, seconds=5400, gpu_util_percent=97),
    {"time": NOON + 14, "kind": "note", "event": "stopped", "message": "The recorder stopped."},
]


def printed(printer, records=RECORDS, kinds=KINDS):
    out, metrics = io.StringIO(), choose_metrics("power_w,temperature,throttling", "")
    printer(out, formats.narrowed(records, kinds, metrics), kinds, metrics)
    return out.getvalue()


def test_table():
    assert printed(formats.table).splitlines() == [
        "TIME                GPU  POWER_W TEMP_C THROTTLE",
        "2026-03-01 13:00:00   0    100.0      - none",
        "2026-03-01 13:00:10   1    399.5     40 power_cap,sw_thermal",
        "2026-03-01 13:00:11   1  XID 31 in GPU instance 2, 3 times",
        "2026-03-01 13:00:12   0  double-bit ECC error",
        r'2026-03-01 13:00:13   0  process 7 (=1,"\x1b[2J\n<script>, uid 1001) ended after 1.5h, GPU 97%',
        "2026-03-01 13:00:14   -  The recorder stopped.",
    ]


def test_csv_has_a_column_for_each_field_and_no_formula():
    rows = list(csv.DictReader(io.StringIO(printed(formats.comma_separated))))
    assert [row["kind"] for row in rows] == [one["kind"] for one in RECORDS]
    assert (rows[0]["time"], rows[0]["temperature_c"]) == ("2026-03-01T13:00:00.000+01:00", "")
    assert (rows[1]["throttle"], rows[2]["xid"]) == ("power_cap sw_thermal", "31")
    assert rows[4]["command"] == r"""'=1,"\x1b[2J\n<script>"""
    only_samples = printed(formats.comma_separated, kinds=["sample"]).splitlines()
    assert (only_samples[0], len(only_samples)) == ("time,kind,index,uuid,power_w,temperature_c,throttle", 3)


@pytest.mark.parametrize("records", [RECORDS, []])
def test_json_is_one_document(records):
    assert json.loads(printed(formats.json_document, records)) == {"version": 1, "records": records}


@given(st.lists(st.tuples(st.integers(-(10**6), 10**6), st.integers(0, 700)), min_size=1), st.integers(2, 20))
def test_a_summary_is_bounded_and_exact_whatever_the_clock_does(readings, points):
    samples = (sample(NOON + at, power_w=watts) for at, watts in readings)
    track = Summary(samples, METRICS, points, 0).tracks[uuid(0)]
    watts = [watts for _, watts in readings]
    assert len(track.series()) <= points
    assert sum(bucket.samples for bucket in track.series()) == len(readings)
    expected = {"min": min(watts), "mean": round(sum(watts) / len(watts), 1), "max": max(watts)}
    assert track.whole().figures()["metrics"]["power_w"] == expected


def test_info_counts_what_its_lists_leave_out(tmp_path):
    samples = [sample(NOON + n, power_w=n, throttle=["power_cap"] * (n < 25)) for n in range(100)]
    xids = [entry("xid", NOON + n, 1, xid=13 if n else 79, count=2) for n in range(10)]
    folder = write_history(tmp_path / "history", [samples, xids])
    info = history_info(
        {"directory": folder, "since": "2026-03-01", "metrics": "power_w", "points": 4, "max_records": 3}
    )
    busy, failing = info["gpus"]
    assert (busy["name"], busy["samples"], busy["throttled_percent"]) == ("NVIDIA A100", 100, {"power_cap": 25})
    assert busy["metrics"] == {"power_w": {"min": 0, "mean": 49.5, "max": 99}}
    assert [point["metrics"]["power_w"]["max"] for point in busy["series"]] == [31, 63, 95, 99]
    assert (failing["xids"], failing["first"]) == ({"79": 2, "13": 18}, None)
    assert [event["at"][11:19] for event in info["events"]] == ["13:00:07", "13:00:08", "13:00:09"]
    assert info["left_out"] == {"events": 7, "processes": 0, "notes": 0, "jobs": 0}


def test_info_without_a_history_says_so():
    info = history_info({})
    assert (info["recorded"], info["gpus"]) == (False, [])
    assert "gpu_monitor" in info["warnings"][0]


@pytest.mark.parametrize("options", [{"points": 1}, {"points": 1001}, {"max_records": -1}, {"max_records": 1.5}])
def test_info_refuses_bad_bounds(options):
    with pytest.raises(Invalid, match=f"{next(iter(options))} .* Allowed"):
        history_info(options)


def page(tmp_path, records):
    stream = reading(write_history(tmp_path / "history", [records]))
    return chart.page(stream, Summary(stream, METRICS, chart.POINTS, chart.LISTED), METRICS, "<node>")


def test_the_chart_fetches_nothing_and_keeps_text_as_text(tmp_path):
    parser, tags, attributes = HTMLParser(), set(), set()
    parser.handle_starttag = lambda tag, found: (tags.add(tag), attributes.update(dict(found)))
    html = page(tmp_path, RECORDS)
    parser.feed(html)
    assert "svg" in tags
    assert not tags & {"script", "link", "node"}
    assert not attributes & {"src", "href"}
    assert "&lt;script&gt;" in html
    assert "<title>GPU 1: XID 31 in GPU instance 2, 3 times</title>" in html
    assert "<title>power_cap, sw_thermal</title>" in html


def test_the_chart_keeps_a_spike_and_a_gap_among_many_samples(tmp_path):
    moments = [*range(0, 20_000, 10), *range(30_000, 40_000, 10)]
    html = page(tmp_path, [sample(NOON + n, power_w=400 if n == 5000 else 100) for n in moments])
    band, mean = re.search(r'id="power_w".*?class="range" d="(.*?)".*?class="mean" d="(.*?)"', html).groups()
    assert mean.count("M") == 2
    assert mean.count(",") <= chart.POINTS
    top = float(re.search(r'd="M60,([\d.]+)H970"/><text[^>]*>400<', html)[1])
    assert [float(y) for y in re.findall(r",([\d.]+)", band)].count(top) == 1


def test_a_chart_without_samples_still_lists_events(tmp_path):
    html = page(tmp_path, RECORDS[2:])
    assert "No samples" in html
    assert "double-bit ECC error" in html
