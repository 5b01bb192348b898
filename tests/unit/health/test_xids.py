import csv
import json
import re

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.paths import boot_id
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.checks.xid import judge
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.findings import errors, headline
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.options import parse_options
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.xid.cleared import clear_xids, mark_xids
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.xid.recorded import XIDS, remember_xids
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.documents import NODE
from support import shared_data
from support.health import log, xid

FATAL_SXID = "nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Fatal, Link 48 LTSSM Fault Up"


def real_log(host, name):
    """A log as dmesg printed it, without its time stamps."""
    lines = shared_data("health", "kernel", name).read_text().splitlines()
    log(host, *(re.sub(r"^(\[.*?\] |kern .*?\+00:00 )", "", line) for line in lines))


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        *((code, None) for code in (13, 31, 43, 45, 68)),
        (48, ("fail", "reset")),
        (64, ("fail", "reset")),
        (79, ("fail", "reboot")),
        (119, ("fail", "reset")),
        (777, ("warn", "none")),
    ],
)
def test_xids_in_the_kernel_log(node, health, code, verdict):
    log(node("t4", "t4"), "usb 1-1: new device", xid(code))
    assert health().found == ([("xid", 1, *verdict)] if verdict else [])


@pytest.mark.parametrize("where", ["0000:0f:00", "PCI:0000:0F:00", "PCI:0000:0f:00 GPU-I:05", "PCI:00000000:0f:00.0"])
def test_forms_of_the_address(node, health, where):
    log(node("t4", "t4"), xid(48, where))
    assert health().found == [("xid", 1, "fail", "reset")]


def test_text_that_only_quotes_an_xid_is_none(node, health):
    log(
        node("t4", "t4"),
        f"audit: comm={xid(79)}",
        xid(13) + f" {xid(79)}",
        "nvidia-nvswitch0: SXid (PCI:0000:0f:00): 79",
    )
    assert health().found == []


def test_recorded_and_logged_xids_add_to_each_other_without_counting_twice(node, health):
    host = node("t4", "t4")
    first, second = host.column("uuid")
    log(host, xid(48), xid(48), xid(62))
    remember_xids([{"time": 1, "uuid": first, "xid": 79}, {"time": 2, "uuid": second, "xid": 48}])
    said = [row["summary"] for row in health()["findings"]]
    assert [(text.split()[1], text.rpartition(", ")[2]) for text in said] == [
        ("79", "once since boot."),
        ("48", "2 times since boot."),
        ("62", "once since boot."),
    ]


def test_without_a_kernel_log_the_recorder_serves_and_without_either_it_is_listed(node, health):
    host = node("t4")
    (host.folder / "kmsg").unlink()
    assert "Cannot read" in health().reason("xid")
    remember_xids([{"time": 1, "uuid": host.column("uuid")[0], "xid": 95}])
    result = health()
    assert (result.found, result.reason("xid")) == ([("xid", 0, "fail", "reset")], None)
    host.reboot()
    assert health().found == []


def test_the_xid_of_a_vanished_gpu_counts_for_the_node(node, health):
    log(node("t4", "t4"), xid(79, "PCI:0000:47:00"))
    result = health()
    assert result.found == [("xid", None, "fail", "reboot")]
    assert "0000:47:00" in result["findings"][0]["message"]
    assert health(gpus=[0]).found == []


def test_a_site_decides_which_xids_count(node, health):
    log(node("t4", "t4"), xid(31), xid(119))
    NODE.save({"health": {"ignore_xids": [119, 31]}})
    assert health().found == []
    (finding,) = health(fail_xids=[31])["findings"]
    assert (finding["severity"], "XID 31" in finding["message"]) == ("fail", True)


def test_cleared_xids_are_passed_over_and_later_ones_are_not(node, health):
    host = node("t4", "t4")
    uuid = host.column("uuid")[0]
    log(host, xid(48))
    remember_xids([{"time": 5, "uuid": uuid, "xid": 95}])
    clear_xids()
    assert health().found == []
    log(host, xid(48))
    remember_xids([{"time": 6, "uuid": uuid, "xid": 95}])
    assert [row[1] for row in health().found] == [0, 1]


def test_every_xid_gets_the_action_of_nvidias_catalogue():
    verdicts = {
        "IGNORE": None,
        "RESTART_APP": None,
        "RESET_GPU": ("fail", "reset"),
        "RESTART_BM": ("fail", "reboot"),
        "RESTART_VM": ("fail", "reboot"),
        "CONTACT_SUPPORT": ("warn", "none"),
    }
    rows = csv.DictReader(shared_data("health", "xid-actions.csv").read_text().splitlines())
    wanted = {int(row["xid"]): verdicts[row["immediate"]] for row in rows if row["immediate"] in verdicts}
    judged = {code: (problem := judge(code, (), parse_options({}))) and problem[:2] for code in wanted}
    assert len(wanted) > 140
    assert judged == {**wanted, 109: ("warn", "reset")}


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("xid13-xid43-application.log", []),
        ("xid119-gsp-timeout.log", [(119, "reset")]),
        ("xid79-sxid20034.log", [(79, "reboot"), (20034, "reboot")]),
        ("xid149-xid154-nvlink5.log", [(149, "reset")] * 2 + [(154, "reset")] * 4),
        ("imbue-single-lines.log", [(64, "reset")]),
    ],
)
def test_real_kernel_logs(node, health, name, found):
    real_log(node("t4"), name)
    findings = health()["findings"]
    assert [(finding["code"], finding["remedy"]) for finding in findings] == found
    assert all(finding["severity"] == "fail" for finding in findings)


def test_the_log_names_a_board_that_is_gone_even_while_the_driver_is_down(node, health):
    host = node("t4")
    real_log(host, "xid79-sxid20034.log")
    host.fault("unloaded")
    findings = health()["findings"]
    assert [finding["check"] for finding in findings] == ["xid", "sxid", "driver"]
    assert findings[0]["uuid"] == "GPU-b6c3b2be-c55b-d076-fa0e-d464e4c7e08b"
    assert headline(findings) == (
        "xid: GPU (serial 1653723052734, 0000:91:00.0): XID 79 (the GPU has fallen off the bus), once since boot. "
        "(and 2 more)"
    )
    assert headline(findings, 40) == "xid: GPU (serial 1653723... (and 2 more)"


@pytest.mark.parametrize(
    ("actions", "verdict"),
    [
        (["0x1 (GPU Reset Required)"], ("fail", "reset")),
        (["0x4 (Drain and Reset)", "0x2 (Node Reboot Required)"], ("fail", "reboot")),
        (["0x1 (GPU Reset Required)", "0x0 (None)"], None),
    ],
)
def test_xid_154_has_the_remedy_that_the_driver_last_named(node, health, actions, verdict):
    log(node("t4", "t4"), *(xid(154, text=f"GPU recovery action changed from 0x0 (None) to {one}") for one in actions))
    assert health().found == ([("xid", 1, *verdict)] if verdict else [])


@pytest.mark.parametrize(
    ("text", "severity"),
    [
        ("pid=7, name=a.out, RLW_SRC_TRACK Fatal   XC0 i0 Link 02", "fail"),
        ("RLW_SRC_TRACK Nonfatal XC0 i0 Link 02", "warn"),
        ("pid=7, name=x, Fatal XC0, RLW_SRC_TRACK Nonfatal XC0 i0 Link 02", "warn"),
    ],
)
def test_an_nvlink_event_fails_only_if_the_driver_calls_it_fatal(node, health, text, severity):
    log(node("t4", "t4"), xid(145, text=text))
    assert health()["status"] == severity


def test_an_sxid_fails_if_its_line_or_its_number_is_fatal(node, health):
    host = node("t4")
    log(host, "nvidia-nvswitch2: SXid (PCI:0000:85:00.0): 22003, Severity 1 Engine instance 00", FATAL_SXID)
    assert health().found == [("sxid", None, "fail", "reboot")] * 2
    assert health(ignore_xids=[20034, 22003]).found == []
    clear_xids()
    assert health().found == []


@pytest.mark.parametrize(
    "lines",
    [
        ["NVRM: GPU 0000:d8:00.0: RmInitAdapter failed! (0x23:0x65:1400)"],
        ["NVRM: GPU 0000:d8:00.0: GPU has fallen off the bus."],
        ["NVRM: GPU at 0000:d8:00.0 has fallen off the bus."],
        [
            r"NVRM: The NVIDIA GPU 0000:d8:00.0\x0aNVRM: (PCI ID: 10de:26b5) installed in this system has"
            r"\x0aNVRM: fallen off the bus and is not responding to commands."
        ],
        ["NVRM: The NVIDIA GPU 0000:d8:00.0", "NVRM: fallen off the bus and is not responding to commands."],
    ],
)
def test_a_loss_without_an_xid_fails_and_names_the_address(node, health, lines):
    log(node("t4", "t4"), *lines)
    result = health()
    assert result.found == [("lost", None, "fail", "reboot")]
    assert result["findings"][0]["pci_bus_id"] == "0000:d8:00.0"
    assert "0000:d8:00" in result["findings"][0]["message"]


def test_a_gpu_that_started_at_a_later_try_only_warns(node, health):
    log(node("t4", "t4"), "NVRM: GPU 0000:0f:00.0: RmInitAdapter failed! (0x23:0x65:1400)")
    assert health().found == [("lost", 1, "warn", "none")]


@pytest.mark.parametrize("name", ["recorder/xids.json", "cleared_xids.json", "misses.json", "last_reset.json"])
def test_a_damaged_record_warns_and_the_kernel_log_still_counts(node, health, name):
    host = node("t4", "t4")
    (host.run_dir / "recorder").mkdir(parents=True)
    (host.run_dir / name).write_text("{")
    (finding,) = health()["findings"]
    assert finding["check"] == "records"
    assert name in finding["message"]
    log(host, xid(48))
    assert health().found == [("xid", 1, "fail", "reset"), ("records", None, "warn", "none")]


def test_clearing_replaces_a_record_with_a_broken_entry(node, health):
    node("t4")
    XIDS.save({"xids": [{"xid": 79}]})
    assert health().found == [("records", None, "warn", "none")]
    clear_xids()
    assert health().found == []


def test_a_log_that_gives_an_error_is_no_pass(node, health):
    path = node("t4").folder / "kmsg"
    path.unlink()
    path.mkdir()
    assert [row["check"] for row in errors(health())] == ["xid", "sxid"]


def test_xids_from_before_a_remedy_are_left_out_and_cleared_only_on_request(node, health):
    host = node("t4", "t4")
    log(host, xid(48))
    mark_xids()
    assert health(after_mark=True).found == []
    assert health()["status"] == "fail"
    log(host, xid(62))
    assert [finding["code"] for finding in health(after_mark=True)["findings"]] == [62]
    clear_xids(marked_only=True)
    assert [finding["code"] for finding in health()["findings"]] == [62]


def test_what_was_cleared_under_the_first_release_covers_the_lines_that_it_did_not_read(node, health):
    host = node("t4", "t4")
    log(host, xid(79), FATAL_SXID, seconds=0.001)
    host.run_dir.mkdir()
    cleared = {"version": 1, "boot_id": boot_id(), "sequence": 0, "time": -1.0}
    (host.run_dir / "cleared_xids.json").write_text(json.dumps(cleared))
    assert health().found == []
    log(host, FATAL_SXID, seconds=10**9)
    assert health().found == [("sxid", None, "fail", "reboot")]


def test_a_cleared_xid_79_hides_no_later_loss(node, health):
    host = node("t4", "t4")
    fell_off = "NVRM: GPU 0000:0f:00.0: GPU has fallen off the bus."
    log(host, xid(79), fell_off)
    clear_xids()
    assert health().found == []
    log(host, fell_off)
    assert health().found == [("lost", 1, "fail", "reboot")]
