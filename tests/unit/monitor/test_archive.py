import contextlib
import gzip
import json
import os
import resource
import time
import tracemalloc

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.xid import recorded
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor import archive
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.archive import Archive
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.dayfile import day_files, member
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.settings import Settings
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.times import Window, iso
from support.history import NOON, entry, identity, reading, sample, uuid, write_history

DAY = 86400


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOON)
    return tmp_path / "history"


def seconds(folder):
    return [one["time"] - NOON for one in reading(folder)]


def as_zcat_reads(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


@contextlib.contextmanager
def files_limited_to(size):
    """The kernel then writes what fits and refuses the rest, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_each_utc_day_is_a_gzip_file_that_stands_alone(folder):
    history = Archive(Settings(folder))
    history.preamble = [identity(0)]
    umask = os.umask(0o077)
    history.append([sample(NOON + DAY / 2 - 1), sample(NOON + DAY / 2)])
    os.umask(umask)
    assert [path.name for path in day_files(folder)] == ["2026-03-01.jsonl.gz", "2026-03-02.jsonl.gz"]
    for path in day_files(folder):
        assert [one["kind"] for one in as_zcat_reads(path)] == ["header", "gpu", "sample"]
        assert path.stat().st_mode & 0o777 == 0o644


def test_a_crash_at_any_byte_loses_only_the_last_write(folder):
    (path,) = day_files(write_history(folder, [[sample(NOON + 1)]]))
    sound, last = path.read_bytes(), member([sample(NOON + 2)])
    for tail in [*(last[:length] for length in range(len(last))), bytes(4096)]:
        path.write_bytes(sound + tail)
        torn = reading(folder)
        assert [one["time"] for one in torn] == [NOON + 1]
        assert not torn.warnings
        if len(tail) % 16 == 0:
            Archive(Settings(folder)).append([sample(NOON + 3)])
            assert [one["time"] for one in as_zcat_reads(path)[3:]] == [NOON + 1, NOON + 3]


def test_a_start_on_a_later_day_repairs_the_file_of_the_crash(folder):
    (path,) = day_files(write_history(folder, [[sample(NOON - DAY)], [sample(NOON - DAY + 1)]]))
    path.write_bytes(path.read_bytes()[:-9])
    Archive(Settings(folder)).repair()
    assert as_zcat_reads(path)[-1]["time"] == NOON - DAY


def test_damage_in_the_middle_costs_one_write_and_is_reported(folder):
    (path,) = day_files(write_history(folder, [[sample(NOON + n)] for n in range(3)]))
    content = bytearray(path.read_bytes())
    content[content.index(member([sample(NOON + 1)])) + 40] ^= 1
    path.write_bytes(content)
    Archive(Settings(folder)).append([sample(NOON + 3)])
    damaged = reading(folder)
    assert [one["time"] - NOON for one in damaged] == [0, 2, 3]
    assert f"Records are missing from {iso(NOON)} to {iso(NOON + 2)}." in damaged.warnings[0]


def test_a_full_disk_leaves_the_file_whole_and_loses_nothing_once_there_is_room(folder):
    history = Archive(Settings(folder))
    history.append([sample(NOON)])
    (path,) = day_files(folder)
    before = path.read_bytes()
    with files_limited_to(len(before) + 20):
        history.append([sample(NOON + 1)])
        history.append([entry("xid", NOON + 2, xid=79)])
    assert path.read_bytes() == before
    assert f"Cannot write {path}" in history.trouble
    history.append([sample(NOON + 3)])
    assert seconds(folder) == [0, 1, 2, 3]
    assert history.trouble is None


def test_a_long_outage_drops_old_samples_before_any_event(folder, monkeypatch):
    monkeypatch.setattr(archive, "BACKLOG_BYTES", 1000)
    history = Archive(Settings(folder))
    with files_limited_to(0):
        history.append([entry("xid", NOON, xid=79)])
        for n in range(1, 50):
            history.append([sample(NOON + n)])
    history.append([])
    kept = seconds(folder)
    assert (kept[0], kept[-1]) == (0, 49)
    assert kept[1] > 40


def test_old_days_go_and_other_files_stay(folder):
    write_history(folder, [[sample(NOON - days * DAY)] for days in (4, 3, 2, 1)])
    (folder / "2020-01-01.notes").touch()
    Archive(Settings(folder, max_age=2 * DAY)).append([sample(NOON)])
    assert seconds(folder) == [-2 * DAY, -DAY, 0]
    assert (folder / "2020-01-01.notes").exists()


def test_the_size_limit_takes_old_days_then_samples_and_never_is_passed(folder):
    write_history(folder, [[sample(NOON - days * DAY)] for days in (2, 1)])
    history, days = Archive(Settings(folder, max_size=4000)), []
    for n in range(40):
        history.append([sample(NOON + n)])
        assert sum(path.stat().st_size for path in day_files(folder)) <= 4000
        days.append([path.name[8:10] for path in day_files(folder)])
    assert days[0] == ["27", "28", "01"]
    assert "27" not in days[-1]
    assert "size limit" in history.trouble
    history.append([entry("xid", NOON + 99, xid=79)])
    assert seconds(folder)[-1] == 99
    assert 39 not in seconds(folder)


def test_a_file_removed_by_hand_is_begun_again(folder):
    history = Archive(Settings(folder))
    history.append([sample(NOON)])
    day_files(folder)[0].unlink()
    history.append([sample(NOON + 1)])
    assert [one["kind"] for one in as_zcat_reads(day_files(folder)[0])] == ["header", "sample"]


def test_reading_keeps_to_the_window_although_the_clock_was_set_back(folder):
    write_history(folder, [[sample(NOON + n)] for n in (-DAY, 0, 10, 99, 5, 20, DAY)])
    assert [one["time"] - NOON for one in reading(folder, Window(NOON + 5, NOON + 20))] == [10, 5, 20]


@pytest.mark.parametrize("selector", [1, uuid(1).upper(), "01:00.0", "serial:1321", "name:*t4*"])
def test_gpus_are_chosen_as_they_were(folder, selector):
    note = {"time": NOON, "kind": "note", "event": "stopped"}
    write_history(folder, [[sample(NOON), identity(1, "Tesla T4"), sample(NOON, 1), note]])
    chosen = reading(folder, gpus=selector)
    assert [one.get("index") for one in chosen] == [1, None]
    chosen.check_selection("gpus")


def test_a_selector_that_matches_nothing_is_an_error(folder):
    chosen = reading(write_history(folder, [[sample(NOON)]]), gpus="0,7")
    list(chosen)
    with pytest.raises(GpuFleetError, match="'7' matches no GPU in this history"):
        chosen.check_selection("gpus")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(member([{"time": NOON, "kind": "header", "version": 2}])), "format version 2"),
        (lambda path: path.write_bytes(b"not gzip"), "8 bytes are damaged"),
        (lambda path: (path.unlink(), path.mkdir()), "Cannot read"),
    ],
)
def test_a_day_that_cannot_be_read_is_named_and_the_next_one_follows(folder, damage, cause):
    damage(day_files(write_history(folder, [[sample(NOON)], [sample(NOON + DAY)]]))[0])
    history = reading(folder)
    assert [one["time"] for one in history] == [NOON + DAY]
    (warning,) = history.warnings
    assert cause in warning
    assert "missing from the start of 2026-03-01 (UTC) to the end of that day" in warning


def test_an_earlier_day_that_is_cut_off_says_from_when(folder):
    path = day_files(write_history(folder, [[sample(NOON)], [sample(NOON + 1)], [sample(NOON + DAY)]]))[0]
    path.write_bytes(path.read_bytes()[:-9])
    history = reading(folder)
    assert [one["time"] for one in history] == [NOON, NOON + DAY]
    assert f"missing from {iso(NOON)} to the end of that day" in history.warnings[0]


def test_a_file_that_was_edited_and_compressed_again_reads(folder):
    folder.mkdir()
    odd = ["", "not json", "[]", '{"time": NaN, "kind": "xid"}', json.dumps(sample(NOON, power_w="hot"))]
    text = "\ufeff" + "\r\n".join([json.dumps(sample(NOON)), *odd, json.dumps(sample(NOON + 1))])
    (folder / "2026-03-01.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    (folder / "2026-03-02.jsonl.gz").write_text(text)
    edited = reading(folder)
    assert [one["time"] - NOON for one in edited] == [0, 1]
    assert "4 lines are not records" in edited.warnings[0]
    assert "not gzip" in edited.warnings[1]


@pytest.mark.parametrize(("per_member", "small"), [(8, 1000), (10**9, 10_000)])
def test_memory_does_not_grow_with_the_file(folder, per_member, small):
    def peak(count):
        records = [sample(NOON + n / 1000, n % 8, power_w=n * 1.37 % 400) for n in range(count)]
        batches = [records[start : start + per_member] for start in range(0, count, per_member)]
        stream = reading(write_history(folder / str(count), batches))
        tracemalloc.start()
        assert sum(1 for _ in stream) == count
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(4 * small) < 1.6 * peak(small)


def test_this_boots_xids():
    assert recorded.recorded_xids() is None
    recorded.remember_xids([])
    assert recorded.recorded_xids() == []
    recorded.remember_xids([entry("xid", 1, xid=79)])
    recorded.remember_xids([entry("xid", 2 + n, xid=13) for n in range(1000)])
    kept = recorded.recorded_xids()
    assert kept[0] == {"time": 1, "uuid": uuid(0), "xid": 79}
    assert (len(kept), kept[-1]["time"]) == (1 + recorded.KEPT_OF_EACH, 1001)
    recorded.XIDS.path.write_text(json.dumps({"version": 1, "boot_id": "an earlier one", "xids": kept}))
    assert recorded.recorded_xids() is None
