import pytest

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout import summary
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.configure import Configure
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.health import Health

FLEET = [f"gpu{number:04}" for number in range(1, 1001)]


def too_high(name):
    return f"GPU 0 (Tesla T4, GPU-5f1c2a3b-0000-4000-8000-{name[-4:]:0>12}): 300 W is too high on {name}."


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ("gpu03 gpu01 gpu02 gpu10", "gpu[01-03,10]"),
        ("n9 n10 head", "head, n[9-10]"),
        ("gpu1.dc1.example gpu2.dc1.example", "gpu[1-2].dc1.example"),
        ("r1n1 r1n2 r2n1 r2n2 r2n3", "r1n[1-2], r2n[1-3]"),
        ("10.0.0.1 10.0.0.2", "10.0.0.[1-2]"),
        ("", ""),
    ],
)
def test_names_are_folded(names, folded):
    assert summary.fold(names.split()) == folded


def test_a_list_that_does_not_fold_is_cut_and_counted():
    folded = summary.fold(FLEET[::2])
    assert len(folded) < 450
    assert folded.endswith("... (500 hosts)")


def test_one_error_on_many_hosts_is_told_once(start):
    run = start(Configure, FLEET)
    for name in FLEET:
        run.judge(name, "plan", {"failed_when_result": False, "msg": too_high(name)})
    assert run.lines() == [
        "Configured 0 of 1000 hosts. Settings changed: 0. Reboots: 0.",
        "Failed: gpu[0001-1000]",
        "    GPU 0 (Tesla T4): 300 W is too high on HOST.",
        "Next: mend what is named above, and run gpufleet.nvidia.configure again.",
    ]


def test_the_error_of_a_single_host_keeps_its_particulars():
    messages = {"a1": "No driver.", "a2": "No driver.", "gpu0001": too_high("gpu0001")}
    assert summary.by_message(messages) == ["a[1-2]: No driver.", f"gpu0001: {too_high('gpu0001')}"]


def test_a_message_does_not_repeat_its_heading():
    rows = {"a": {"status": "quarantined", "message": "Quarantined: It is bad."}}
    assert summary.by_status(rows, name_steps=False) == ["Quarantined: a", "    It is bad."]


def test_a_thousand_different_errors_fit_a_screen():
    lines = summary.section("Failed", {name: f"Error {number}." for number, name in enumerate(FLEET)})
    assert len(lines) == summary.MOST_KINDS + 2
    assert "gpu[0009-1000]: other reasons" in lines[-1]


def test_health_tells_each_kind_of_finding_once_and_shows_an_open_record(start):
    run = start(Health, ["n1", "n2", "n3", "n4"])
    for name in ("n1", "n2"):
        finding = {"check": "row_remapping", "severity": "fail", "message": f"{name} is bad.", "remedy": "replace"}
        run.judge(name, "health", {"failed": True, "status": "fail", "findings": [finding], "not_checked": []})
    record = {"owner": "maintain", "phase": "deferred", "since": "2026-01-01T00:00:00Z", "reason": "", "why": "Jobs."}
    run.judge("n3", "health", {"status": "pass", "findings": [], "not_checked": [], "out_of_service": record})
    run.judge("n4", "health", {"unreachable": True, "msg": "No route."})
    assert run.lines()[:7] == [
        "Of 4 hosts, 1 pass, 0 warn and 2 fail.",
        "Fail row_remapping: n[1-2]",
        "    For example, n1: n1 is bad. Remedy: replace.",
        "Unreachable: n4",
        "    No route.",
        "Out of service: n3",
        "    deferred, taken out by maintain since 2026-01-01T00:00:00Z: Jobs.",
    ]
    assert run.report()["stats"]["gpufleet_health_status"]["n3"]["out_of_service"] == record
