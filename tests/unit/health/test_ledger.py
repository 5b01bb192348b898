import json
import os
import subprocess

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.files import MAX_FILE_BYTES
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health import ledger, processes
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.identity import Identity
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.xid.cleared import clear_xids
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.xid.heard import enter_failures
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor import settings
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.journal import Journal
from support.health import log, xid

OFFENDER = [("repeat_offender", 1, "warn", "replace")]


def fall_off_the_bus(host, health, days):
    for _ in range(days):
        log(host, xid(79))
        host.fault("lost", gpu=1)
        health()
        health()
        host.clear_faults()
        host.reboot()


def swap(host, index):
    with host.edit() as node:
        node.gpus[index]["uuid"], node.gpus[index]["serial"] = f"GPU-{'a' * 8}-0000-0000-0000-{'b' * 12}", "999"


def test_a_card_that_falls_off_the_bus_every_day_does_not_look_healthy_in_the_morning(node, health):
    host = node("t4", "t4")
    health()
    fall_off_the_bus(host, health, 2)
    assert health().found == []
    fall_off_the_bus(host, health, 1)
    result = health()
    assert result.found == OFFENDER
    assert "failed 3 times in 7 days (limit 2): XID 79, lost" in result["findings"][0]["message"]
    assert health(gpus=0).found == health(max_fault_episodes=3).found == []
    with ledger.update() as book:
        book.boards[host.column("uuid")[1]]["events"][0]["time"] -= 8 * 86400
        book.boards[host.column("uuid")[1]]["events"][1]["time"] -= 8 * 86400
    assert health().found == []
    assert health(fault_episode_days=9).found == OFFENDER


def test_a_fault_that_returns_after_each_reset_counts_each_time(node, health):
    host = node("t4", "t4")
    for _ in range(3):
        log(host, xid(119))
        health()
        clear_xids()
    assert health().found == OFFENDER


def test_faults_that_are_not_the_boards_own_make_no_offender(node, health):
    host = node("h100", "h100")
    host.set(1, fabric_status=999, clock_event_reasons=0x88)
    health()
    assert ledger.load().boards[host.column("uuid")[1]]["events"] == []


def test_a_swapped_card_is_noted_and_starts_clean(node, health):
    host = node("t4", "t4")
    health()
    fall_off_the_bus(host, health, 3)
    old = host.snapshot()[1]
    swap(host, 1)
    assert health().found == []
    boards = ledger.load().boards
    assert not boards[old["uuid"]]["present"]
    assert boards[old["uuid"]]["events"][-1]["message"] == "It was replaced by 999."
    assert [event["message"] for event in boards[host.column("uuid")[1]]["events"]] == [f"It replaced {old['serial']}."]


def test_the_ledger_follows_a_card_to_another_slot(node):
    node()
    with ledger.update() as book:
        book.enter([Identity(0, "A", pci_bus_id="0000:01:00.0"), Identity(1, "B", pci_bus_id="0000:02:00.0")])
        book.add("A", ledger.REPAIR, "reset", "")
        book.note_link("A", 16)
        book.enter([Identity(0, "B", pci_bus_id="0000:01:00.0"), Identity(1, "A", pci_bus_id="0000:02:00.0")])
    board = ledger.load().boards["A"]
    assert [event["kind"] for event in board["events"]] == ["repair"]
    assert board["widest_link"] is None


@pytest.mark.parametrize("fault", [{"kind": "lost"}, {"kind": "lost", "code": 999}, {"kind": "dropped"}], ids=str)
def test_a_lost_gpu_is_named_by_serial_and_bus_id(node, health, fault):
    host = node("t4", "t4", "t4")
    health()
    host.fault(gpu=1, **fault)
    (finding,) = health()["findings"]
    assert finding["uuid"] == host.column("uuid")[1]
    assert f"serial {host.column('serial')[1]}, 0000:0f:00.0" in finding["message"]


def test_a_gpu_that_is_missing_after_a_reboot_is_named(node, health):
    host = node("t4", "t4", "t4")
    health()
    serial = host.column("serial")[1]
    with host.edit() as machine:
        del machine.state["gpus"][1]
    host.reboot()
    (finding,) = health(expected_gpus=3)["findings"]
    assert finding["serial"] == serial
    host.fault("lost", gpu=1)
    assert health()["findings"][0]["serial"] == host.column("serial")[1]


def start_job(host, gpu, job):
    process = subprocess.Popen(["sleep", "600"], env={**os.environ, "SLURM_JOB_ID": job})
    host._processes.append(process)
    host.add_job(process.pid, gpu, 1024, None)
    return process


def test_a_fault_keeps_the_jobs_that_were_on_the_gpu_and_blames_no_later_one(node, health):
    host = node("t4", "t4")
    victim = start_job(host, 1, "41")
    start_job(host, 0, "40")
    health()
    victim.kill()
    host.fault("lost", gpu=1)
    log(host, xid(79, text="pid='<unknown>', name=<unknown>, GPU has fallen off the bus."))
    assert f"On it: sleep (pid {victim.pid}, Slurm job 41)." in health()["findings"][0]["message"]
    host.clear_faults()
    start_job(host, 1, "42")
    assert health()["findings"][0]["processes"] == [{"pid": victim.pid, "name": "sleep", "job": "41"}]
    assert ledger.load().boards[host.column("uuid")[1]]["events"][0]["jobs"] == ["41"]


def test_an_xid_names_its_own_process_and_not_a_later_owner_of_the_pid(node, health):
    host = node("t4", "t4")
    later = start_job(host, 1, "42")
    log(host, xid(48, text=f"pid={later.pid}, name=train, An uncorrectable error"))
    assert health()["findings"][0]["processes"] == [{"pid": later.pid, "name": "train", "job": None}]


@pytest.mark.parametrize(
    "cgroup",
    [
        "0::/system.slice/slurmstepd.scope/job_77/step_0/user/task_0",
        "0::/system.slice/gpu01_slurmstepd.scope/job_77/step_batch",
        "5:devices:/slurm/uid_1000/job_77/step_0",
        "5:devices:/slurm_gpu01/uid_1000/job_77/step_0",
    ],
)
def test_slurms_cgroup_gives_the_job(monkeypatch, cgroup):
    monkeypatch.setattr(processes, "_read", lambda pid, name: cgroup if name == "cgroup" else "SLURM_JOB_ID=1\0")
    assert processes._job(1) == "77"


def test_an_xid_that_only_the_recorder_heard_outlasts_a_crash(node, health):
    host = node("t4", "t4")
    health()
    for _ in range(3):
        enter_failures([{"uuid": host.column("uuid")[index], "xid": code} for index, code in ((1, 79), (0, 31))])
        host.reboot()
    assert health().found == OFFENDER


@pytest.mark.parametrize("content", ["{", '{"version": 2}', '{"version": 1, "boards": {"A": {}}, "node_events": []}'])
def test_a_ledger_that_cannot_be_read_warns_once_and_stays(node, health, content):
    host = node("t4", "t4")
    host.state_dir.mkdir()
    ledger.LEDGER.path.write_text(content)
    log(host, xid(48))
    assert health().found == [("xid", 1, "fail", "reset"), ("records", None, "warn", "none")]
    assert ledger.LEDGER.path.read_text() == content


def test_a_healthy_node_writes_its_ledger_once(node, health):
    node("t4")
    health()
    written = ledger.LEDGER.path.stat()
    health()
    assert ledger.LEDGER.path.stat().st_ino == written.st_ino


@pytest.mark.parametrize("content", ["only boards", "a fault", "damage"])
def test_a_removal_takes_only_a_ledger_with_no_history(node, health, content):
    node("a100").set(0, remap_failed=content == "a fault")
    health()
    assert ledger.LEDGER.path.exists()
    if content == "damage":
        ledger.LEDGER.path.write_text("{")
    ledger.remove_if_blank()
    assert ledger.LEDGER.path.exists() == (content != "only boards")


def test_the_ledger_is_bounded_and_keeps_the_boards_that_are_present(node):
    node()
    with ledger.update() as book:
        book.enter([Identity(0, "first", pci_bus_id="0000:01:00.0")])
        for board in map(str, range(ledger.MAX_BOARDS + 5)):
            book.enter([Identity(1, board, pci_bus_id="0000:02:00.0")])
            for code in range(ledger.MAX_EVENTS + 5):
                book.add(board, ledger.FAULT, "xid", "x" * 10_000, code, ["12345678"] * 100)
                book.note_test(board, "pcie", "pass", "", code, "GB/s")
    boards = ledger.load().boards
    assert len(boards) == ledger.MAX_BOARDS
    assert "first" in boards
    assert boards[board]["tests"]["pcie"]["values"] == list(range(35, 55))
    assert ledger.LEDGER.path.stat().st_size < MAX_FILE_BYTES * 0.6


def test_the_command_shows_the_ledger_and_forgets_a_mended_boards_faults(node, health):
    host = node("t4", "t4")
    log(host, xid(79))
    health()
    assert "fault (xid): XID 79 (the GPU has fallen off the bus)" in host.gpufleet("ledger").stdout
    assert host.gpufleet("ledger", "--forget", "7").returncode == 3
    shown = json.loads(host.gpufleet("ledger", "--json", "--forget", host.column("serial")[1]).stdout)
    assert [board["events"] for board in shown["boards"].values()] == [[], []]


def test_an_episode_of_a_later_release_stops_no_check_and_stays(node, health):
    host = node("t4", "t4")
    health()
    episode = host.run_dir / "episode.json"
    episode.write_text('{"version": 2}')
    log(host, xid(48))
    assert health().found == [("xid", 1, "fail", "reset"), ("records", None, "warn", "none")]
    assert episode.read_text() == '{"version": 2}'


@pytest.mark.parametrize("gap", ["unreadable", "skipped"])
def test_a_check_that_missed_a_turn_blames_no_later_job(node, health, gap):
    host = node("t4", "t4")
    host.set(1, volatile_ecc_uncorrected=2)
    (first,) = health()["findings"]
    start_job(host, 1, "42")
    if gap == "unreadable":
        host.fault("fail", gpu=1, call="GetTotalEcc", code=999)
    health(skip_checks=[first["check"]] if gap == "skipped" else [])
    host.clear_faults()
    assert health()["findings"][0]["processes"] == []
    assert ledger.load().boards[host.column("uuid")[1]]["events"][0]["jobs"] == []


def test_the_recorder_does_not_call_a_damaged_ledger_written_after_a_harmless_xid(node, health, capfd):
    host = node("t4")
    health()
    ledger.LEDGER.path.write_text("{")
    journal = Journal(settings.parse({}), 1)
    for code in (79, 13):
        journal.list_xids([{"time": 5, "uuid": host.column("uuid")[0], "xid": code}])
    (line,) = capfd.readouterr().out.splitlines()
    assert "ledger.json is damaged" in line


@pytest.mark.parametrize(("test", "options"), [("compute", "--gpus 1 --tests compute"), ("peer", "--tests peer")])
def test_a_failed_test_names_a_command_that_can_pass(node, health, test, options):
    host = node("t4", "t4")
    health()
    with ledger.update() as book:
        book.note_test(host.column("uuid")[1], test, "fail", "Wrong words.")
    assert f"gpufleet diagnose {options}." in health()["findings"][0]["message"]
