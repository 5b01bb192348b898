"""Each host's repairs, and the boards that fail most."""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._audit.host import blank_row
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.durations import DAY
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health import ledger
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._audit import page, report
from support.audit import audited
from support.repair import CONSENT, Repairer


def test_repairs_and_failures_show_for_thirty_days(make_host, tmp_path, monkeypatch):
    site = Repairer(make_host("t4", "t4"), tmp_path, monkeypatch, gpufleet_verify="health")
    first, second = site.host.column("serial")
    for gpu in (0, 1, 0):
        site.host.fault("xid", gpu, code=119, cured_by="reset")
        site.repair(**CONSENT)

    built = report.build({"node1": audited(site.host)["row"]}, {})
    repairs = built["hosts"]["node1"]["repairs"]
    assert sorted((one["remedy"], one["serial"]) for one in repairs) == sorted(
        ("reset", s) for s in (first, second, first)
    )
    assert [(one["serial"], one["failures"], one["repairs"]) for one in built["worst_boards"]] == [
        (first, 2, 2),
        (second, 1, 1),
    ]
    html = " ".join(page.render(built).split())
    assert "3 in 30 days: " in html
    assert f"{first}</code> (Tesla T4) in node1: 2 failures and 2 repairs. The last was xid 119" in html

    with ledger.update() as book:
        for event in (event for board in book.boards.values() for event in board["events"]):
            event["time"] -= 31 * DAY
    row = audited(site.host)["row"]
    assert (row["repairs"], row["failed_boards"]) == ([], [])


def test_a_boards_failures_follow_it_to_another_host_and_end_when_it_leaves():
    def board(uuid, present):
        counts = {"failures": 2, "repairs": 1, "last": "lost", "last_time": "2026-01-01T00:00:00Z"}
        return {"uuid": uuid, "serial": None, "name": None, "present": present, **counts}

    rows = {
        "old": {**blank_row("ok"), "failed_boards": [board("moved", False), board("returned", False)]},
        "new": {**blank_row("ok"), "failed_boards": [board("moved", True)]},
    }
    assert [(one["uuid"], one["host"], one["failures"]) for one in report.build(rows, {})["worst_boards"]] == [
        ("moved", "new", 4)
    ]
