import fcntl
import os
import re
import stat
import time

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._genv import (
    backup,
    caller,
    hardware,
    report,
    state,
    upkeep,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._genv import folder as folders


def picture(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns, path.stat().st_mode) for path in folder.iterdir()}


def modes(folder):
    return stat.S_IMODE(folder.stat().st_mode), {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}


def prepare(folder, count, gid=None, write=True):
    outcome = upkeep.Outcome()
    upkeep.prepare(folder, gid, hardware.Hardware([16384] * count), outcome, write)
    return outcome


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    def answer(script):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    return answer


def test_reading_leaves_out_ended_environments_and_writes_nothing(folder, fill):
    fill(4, alice=[0, 1], bob=[3], ended=["alice"])
    before = picture(folder)
    now = state.read(folder)
    assert ([environment["eid"] for environment in now.environments], now.attached()) == (["bob"], [3])
    assert picture(folder) == before


def test_reading_where_genv_never_ran_creates_nothing(folder):
    assert state.read(folder) == state.State([], None)
    folder.mkdir()
    assert state.read(folder) == state.State([], None)
    assert not picture(folder)


def test_reading_waits_for_genvs_lock_but_not_for_ever(folder, fill, monkeypatch):
    fill(1)
    monkeypatch.setattr(folders, "LOCK_SECONDS", 0.1)
    with (folder / "genv.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(GpuFleetError, match=rf"genv\.lock has been locked .* by process {os.getpid()} "):
            state.read(folder)


@pytest.mark.parametrize(
    ("name", "damage", "says"),
    [
        ("envs.json", lambda text: text[:30], "not JSON"),
        ("envs.json", lambda text: "\ufeff" + text, "BOM"),
        ("envs.json", lambda text: "[]", "exactly the keys envs"),
        ("envs.json", lambda text: text.replace("1001", '"x"'), "uid cannot be 'x'"),
        ("devices.json", lambda text: text.replace('"index"', '"uuid": 1, "index"'), "exactly the keys index"),
        ("devices.json", lambda text: text.replace("16384mi", "lots"), "cannot read the size"),
    ],
)
def test_damaged_file_without_a_backup_is_named_and_survives_every_step(folder, fill, name, damage, says):
    fill(2, alice=[0], ended=["alice"])
    damaged = damage((folder / name).read_text())
    (folder / name).write_text(damaged)
    for step in (state.read, lambda path: prepare(path, 4), lambda path: upkeep.after_boot(path, 0, {})):
        with pytest.raises(GpuFleetError, match=f"{re.escape(str(folder / name))} is damaged.*{says}"):
            step(folder)
    outcome = upkeep.Outcome()
    upkeep.clear(folder, outcome, write=True)
    assert f"{name} is damaged" in outcome.warnings[0]
    assert (folder / name).read_text() == damaged


@pytest.mark.parametrize(("gid", "wanted"), [(None, (0o777, {0o666})), (os.getgid(), (0o2770, {0o660}))])
def test_new_folder_is_shared_whatever_the_umask(folder, gid, wanted):
    assert prepare(folder, 2, gid, write=False).changes
    assert not folder.exists()
    umask = os.umask(0o077)
    try:
        prepare(folder, 2, gid)
    finally:
        os.umask(umask)
    assert modes(folder) == wanted
    assert state.read(folder).memory_mib == [16384, 16384]
    assert not prepare(folder, 2, gid).changes


def test_sticky_folder_and_private_files_are_mended_with_their_content_kept(folder, fill):
    fill(2, alice=[1])
    folder.chmod(0o1777)
    (folder / "envs.json").chmod(0o644)
    prepare(folder, 2)
    assert modes(folder) == (0o777, {0o666})
    assert state.read(folder).attached("alice") == [1]


def test_folder_with_other_files_is_refused(folder):
    folder.mkdir(0o700)
    (folder / "thesis.tex").touch()
    with pytest.raises(GpuFleetError, match="other files than genv's"):
        prepare(folder, 2)
    assert modes(folder)[0] == 0o700


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_linked_state_file_is_not_followed(folder, tmp_path, link):
    private = tmp_path / "private"
    private.touch(0o600)
    folder.mkdir()
    link(private, folder / "envs.json")
    with pytest.raises(GpuFleetError, match=r"envs\.json is a link"):
        prepare(folder, 2)
    assert stat.S_IMODE(private.stat().st_mode) == 0o600


@pytest.mark.parametrize("count", [2, 8])
def test_list_follows_the_hardware_only_when_nothing_is_attached(folder, fill, count):
    fill(4, alice=[1])
    assert re.search(rf"lists 4 GPUs .* has {count} .* \[1\] are attached", prepare(folder, count).warnings[0])
    assert len(state.read(folder).devices) == 4
    fill(4, alice=[1], ended=["alice"])
    assert not prepare(folder, count).warnings
    assert len(state.read(folder).devices) == count


@pytest.mark.parametrize(("script", "says"), [("echo [N/A]", "genv needs numbers"), ("echo Lost; exit 15", "Lost")])
def test_list_is_kept_when_nvidia_smi_fails(folder, fill, nvidia_smi, script, says):
    fill(4)
    nvidia_smi(script)
    assert says in upkeep.after_boot(folder, 0, {}).warnings[0]
    assert len(state.read(folder).devices) == 4


@pytest.mark.parametrize(("booted_in", "attached"), [(60, []), (-60, [0])])
def test_reservation_of_an_earlier_boot_goes_although_its_pid_lives(folder, fill, nvidia_smi, booted_in, attached):
    fill(1, alice=[0])
    nvidia_smi("echo 16384, [N/A]")
    upkeep.after_boot(folder, time.time() + booted_in, {})
    assert state.read(folder).attached() == attached


@pytest.mark.parametrize(("ended", "kept"), [([], True), (["alice"], False)])
def test_removal_keeps_only_a_folder_in_use(folder, fill, ended, kept):
    fill(1, alice=[0], ended=ended)
    (folder / "devices").mkdir()
    (folder / "devices" / "0.lock").touch()
    upkeep.clear(folder, upkeep.Outcome(), write=True)
    assert folder.exists() is kept


def guard(folder, *eids):
    with backup.changing(folder, print) as now:
        now.guarded.update(eids)


@pytest.mark.parametrize("name", ["envs.json", "devices.json"])
@pytest.mark.parametrize("harm", [os.unlink, lambda path: path.write_text(""), lambda path: path.write_text('{"e')])
def test_lost_or_damaged_file_comes_back_from_the_backup(folder, fill, name, harm):
    fill(2, alice=[1])
    guard(folder)
    harm(folder / name)
    said = []
    with backup.changing(folder, said.append):
        pass
    assert name in said[0]
    assert state.read(folder).attached("alice") == [1]


def test_only_what_our_own_commands_made_is_put_back_after_a_reset(folder, fill):
    fill(3, alice=[1], library=[2])
    guard(folder, "alice")
    fill(3)
    assert backup.read(folder).attached() == [1]


def test_empty_file_of_an_earlier_release_stops_neither_the_boot_nor_a_user(folder, fill, nvidia_smi):
    fill(1, alice=[0])
    (folder / "envs.json").write_text("")
    assert backup.read(folder).environments == []
    nvidia_smi("echo 16384, [N/A]")
    assert not upkeep.after_boot(folder, time.time() + 60, {}).warnings
    assert state.read(folder).memory_mib == [16384]


def test_size_that_genv_cannot_read_is_taken_out(folder, fill):
    fill(1, alice=[0], gpu_memory="4G")
    guard(folder)
    assert "4G" not in (folder / "envs.json").read_text() + (folder / "devices.json").read_text()
    assert state.read(folder).attached("alice") == [0]


def test_backup_of_a_later_release_is_left_alone(folder, fill):
    fill(1, alice=[0])
    (folder / "gpufleet-backup.json").write_text('{"version": 2}')
    guard(folder, "alice")
    assert (folder / "gpufleet-backup.json").read_text() == '{"version": 2}'


def test_a_deleted_state_file_hides_no_holder_from_the_report_or_from_removal(folder, fill):
    fill(2, alice=[1])
    with backup.changing(folder, print):
        pass
    (folder / "envs.json").unlink()
    assert [one["devices"] for one in report.report(folder)["environments"]] == [[1]]
    outcome = upkeep.Outcome()
    upkeep.clear(folder, outcome, write=True)
    assert "live environments" in outcome.warnings[0]
    assert backup.read(folder).attached() == [1]


def test_a_users_time_zone_does_not_move_the_creation_of_an_environment(folder, fill, monkeypatch):
    fill(1)
    with monkeypatch.context() as users:
        users.setenv("GENV_TMPDIR", str(folder))
        users.setenv("TZ", "FAR-23")
        time.tzset()
        with caller.changing() as now:
            now.activate("train", 1001, "alice", os.getpid())
        kept = os.environ["TZ"]
    time.tzset()
    created = time.mktime(time.strptime(state.read(folder).environments[0]["creation"], state.TIME_FORMAT))
    assert abs(created - time.time()) < 3700  # The hour that summer time repeats is ambiguous.
    assert kept == "FAR-23"
