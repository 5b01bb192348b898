"""Reading the records of jobs: with the recorder's history, through replay, and as the playbook's report."""

import csv
import io
import json

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._cli.main import main
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.info import history_info
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.job_info import job_info
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.times import Window
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._jobs import report
from support.history import NOON, entry, sample, write_history
from support.jobs import job_record

TEXT = "=1+1 <b>\x1b[2J"


@pytest.fixture
def node(tmp_path, monkeypatch):
    def make(*records, history=(), name="node"):
        monkeypatch.setenv("GPUFLEET_STATE_DIR", str(tmp_path / name))
        for folder, entries in (("jobs", records), ("history", history)):
            if entries:
                write_history(tmp_path / name / folder, [sorted(entries, key=lambda one: one["time"])])

    return make


def samples(start, end, index=0, **fields):
    return [sample(NOON + at, index, **fields) for at in range(start, end, 10)]


def replay(capfd, *args, status=0):
    assert main(["replay", *args]) == status
    out, err = capfd.readouterr()
    return err if status else out


def test_the_recorder_adds_utilisation_memory_and_xids_of_the_jobs_time_alone(node):
    history = [
        *samples(-100, 0, gpu_util_percent=0, memory_used_mib=70000),
        *samples(5, 1000, gpu_util_percent=80, memory_used_mib=100, throttle=["hw_slowdown"]),
        *samples(5, 1000, 1, gpu_util_percent=5),
        *(entry("xid", NOON + at, xid=code) for at, code in ((-5, 13), (500, 31))),
    ]
    node(job_record(7), history=history)
    (job,) = history_info({"job": 7})["jobs"]
    assert (job["gpu_util_percent"], job["max_memory_mib"], job["xids"]) == (80, 100, [31])
    assert (job["joules"], job["estimated"], job["throttled_s"]["hw_slowdown"]) == (300_000, False, 1000)


@pytest.mark.parametrize(("end", "joules", "use"), [(1000, 100_000, 80), (500, None, None)])
def test_samples_give_a_marked_estimate_only_if_they_cover_the_job(node, end, joules, use):
    node(job_record(7, watts=None), history=samples(5, end, gpu_util_percent=80))
    (job,) = history_info({"job": "7"})["jobs"]
    assert (job["joules"], job["estimated"], job["gpu_util_percent"]) == (joules, bool(joules), use)


def test_replay_shows_each_attempts_gpus_and_time(node, capfd):
    attempts = [job_record(7, 0, 0, 25), job_record(7, 1, 100, 15, attempt=1), job_record(8, 1, 0, 50)]
    node(*attempts, history=[*samples(-20, 200), *samples(-20, 200, 1)])
    shown = json.loads(replay(capfd, "--job", "7", "--format", "json"))["records"]
    assert [(one["kind"], one["index"], one["time"] - NOON) for one in shown] == [
        *(("sample", 0, at) for at in (0, 10, 20)),
        ("job", 0, 25),
        *(("sample", 1, at) for at in (100, 110)),
        ("job", 1, 115),
    ]
    assert [job["job"] for job in history_info({"since": NOON, "until": NOON + 60})["jobs"]] == ["7", "8"]


def test_every_format_works_without_the_recorder_and_keeps_text_as_text(node, capfd):
    node(job_record(7, account=TEXT, throttled_s={"sw_thermal": 120}, xids=[31]))
    table, rows, page = (replay(capfd, "--job", "7", "--format", form) for form in ("table", "csv", "html"))
    assert "ended after 16.7m, 83.3 Wh, sw_thermal for 2m, XID 31" in table
    (row,) = csv.DictReader(io.StringIO(rows))
    assert (row["account"], row["joules"], row["throttled_s"]) == ("'=1+1 <b>\\x1b[2J", "300000", "sw_thermal=120")
    assert "&lt;b&gt;" in page and "<b>" not in page and "\x1b" not in table + page


@pytest.mark.parametrize(
    ("job", "message"), [("9", "no record of job 9"), ("7_2", "sacct -nXj 7_2"), ("../7", "digits"), ("", "digits")]
)
def test_replay_refuses_a_job_that_it_does_not_have(node, capfd, job, message):
    node(job_record(7))
    assert message in replay(capfd, "--job", job, status=3)


def test_a_node_where_the_job_did_not_run_answers_with_nothing(node):
    node(job_record(7), history=samples(0, 100))
    found = history_info({"job": 9})
    assert (found["gpus"], found["jobs"], found["since"], found["warnings"]) == ([], [], None, [])


def test_a_damaged_record_is_told_and_costs_no_other(node):
    node(job_record(7), job_record(8, throttled_s="much"))
    info = job_info(None, Window(NOON, NOON + 5000))
    assert ([usage.job for usage in info["usages"]], len(info["problems"])) == (["7"], 1)


# The board draws 100 J before the second job comes, 600 J under both, and 300 J after the first has gone.
SHARING = [
    job_record(1, 0, 0, 20, shared=True, joules=700, counter_mj=5_000_000),
    job_record(2, 0, 10, 20, shared=True, joules=900, counter_mj=5_100_000, user="bob"),
]


def test_a_shared_board_counts_once_also_across_two_reports(node):
    node(*SHARING)
    whole = job_info(None, Window(NOON, NOON + 99))["usages"]
    assert [(one.joules, one.gpu_seconds) for one in whole] == [pytest.approx((400, 15)), pytest.approx((600, 15))]
    parts = [job_info(None, Window(NOON + low, NOON + high))["usages"] for low, high in ((0, 25), (26, 99))]
    assert parts == [whole[:1], whole[1:]]


def run_report(node, tmp_path, question, **records_by_host):
    results = {}
    for host, records in records_by_host.items():
        node(*records, name=host)
        info = job_info(question.job or None, Window(question.begin, question.end))
        results[host] = {"data": json.dumps(info), "problems": info["problems"]}
    return report.write(question, results, tmp_path)


def rows_of(path, *keys):
    return [tuple(row[key] for key in keys) for row in csv.DictReader(io.StringIO(path.read_text()))]


@pytest.mark.parametrize(
    ("odd", "why"),
    [
        ({"throttled_s": {"sw_thermal": 300}}, "sw_thermal for 5m, 30% against 0%"),
        ({"throttled_s": {"power_cap": 300}}, "power_cap for 5m, 30% against 0%"),
        ({"limit_w": 250}, "power limit 250 W against 400"),
        ({"mean_sm_clock_mhz": 900}, "mean clock 900 MHz against 1410"),
        ({"xids": [94]}, "XID 94"),
        ({"throttled_s": {"sw_thermal": 20}}, ""),
        ({"throttled_s": {"power_cap": 300}, "watts": 60}, ""),
        ({"limit_w": 70, "name": "Tesla T4"}, ""),
    ],
)
def test_the_slow_gpu_of_a_job_stands_out(node, tmp_path, odd, why):
    usual = {"mean_sm_clock_mhz": 1410, "gpu_util_percent": 90}
    hosts = {"n1": [job_record(7, **usual), job_record(8, 1)], "n2": [job_record(7, 1, **{**usual, **odd})]}
    lines = run_report(node, tmp_path, report.parse_question(7, "", None), **hosts)
    assert lines[0].startswith("Job 7 (alice, physics) had 2 GPUs on 2 hosts: 0.56 GPU hours")
    assert lines[1] == (f"Stands out: n2 GPU 1: {why}." if why else "No GPU stands out.")
    assert rows_of(tmp_path / "job-7.csv", "host", "slow")[0] == ("n2" if why else "n1", why)
    assert (tmp_path / "job-7.html").read_text().count('class="slow"') == bool(why)


def test_tables_by_job_user_and_account(node, tmp_path):
    hosts = {
        "n1": [*SHARING, job_record(7, 1, account=TEXT)],
        "n2": [job_record(7, account=TEXT), job_record(9, 1, watts=None, user="carol"), job_record(10, start=9000)],
    }
    lines = run_report(node, tmp_path, report.parse_question("", NOON, NOON + 5000), **hosts)
    assert "at least 167 Wh (unknown for 1 of 5 GPUs, shared for 2 of 5 GPUs)" in lines[0]
    assert rows_of(tmp_path / "jobs.csv", "job", "hosts", "joules") == [
        ("7", "n[1-2]", "600000.0"),
        ("2", "n1", "600.0"),
        ("1", "n1", "400.0"),
        ("9", "n2", ""),
    ]
    users = rows_of(tmp_path / "users.csv", "user", "jobs", "joules")
    assert users == [("alice", "2", "600400.0"), ("bob", "1", "600.0"), ("carol", "1", "")]
    assert rows_of(tmp_path / "accounts.csv", "account") == [("'=1+1 <b>\\x1b[2J",), ("physics",)]
    page = (tmp_path / "jobs.html").read_text()
    assert "=1+1 &lt;b&gt;" in page and "<b>" not in page


def test_a_job_that_no_host_has_is_an_error(node, tmp_path):
    with pytest.raises(Invalid, match="No host has a record of job 9"):
        run_report(node, tmp_path, report.parse_question("9", None, None), n1=[job_record(7)])
