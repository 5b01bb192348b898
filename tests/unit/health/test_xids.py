import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils import _store
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.xids import clear_xids
from ansible_collections.gpufleet.nvidia.plugins.module_utils._history.events import remember_xids

SECOND_GPU = "PCI:0000:0f:00"


def log(host, *messages):
    """Appends records as /dev/kmsg gives them."""
    path = host.folder / "kmsg"
    start = len(path.read_text().splitlines())
    with path.open("a") as file:
        file.writelines(f"4,{start + at},8415231,-;{message}\n" for at, message in enumerate(messages))


def xid(code, where=SECOND_GPU):
    return f"NVRM: Xid ({where}): {code}, pid=4711, name=python3, Ch 00000008"


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        *((code, None) for code in (13, 31, 43, 45, 68)),
        (48, ("fail", "reset")),
        (64, ("fail", "replace")),
        (79, ("fail", "reboot")),
        (94, ("warn", "none")),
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
    said = [row["message"].partition("): ")[2] for row in health()["findings"]]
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
    _store.NODE.save({"health": {"ignore_xids": [119, 31]}})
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
