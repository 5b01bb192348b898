import os
import stat
import struct

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.edits import Edits, File
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import FileError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.files import write_atomically
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.conf import editor, nodes

ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
ANYONE = 0xFFFFFFFF
# As `setfacl -m u:1234:r` leaves a file of mode 640: owner, that user, group, mask and others.
ONE_MORE_READER = struct.pack("<I", 2) + b"".join(
    struct.pack("<HHI", *entry)
    for entry in [(1, 6, ANYONE), (2, 4, 1234), (4, 4, ANYONE), (16, 4, ANYONE), (32, 0, ANYONE)]
)


def metadata(path):
    found = os.stat(path)
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return {"owner": (found.st_uid, found.st_gid), "mode": stat.S_IMODE(found.st_mode), **attributes}


def test_slurm_conf_and_its_backup_keep_owner_mode_acl_and_attributes(tmp_path):
    path = tmp_path / "slurm.conf"
    path.write_text("NodeName=n1\n")
    if os.geteuid() == 0:
        os.chown(path, 64030, 64030)
    os.setxattr(path, ACL, ONE_MORE_READER)
    os.setxattr(path, "user.site", b"ours")
    before = metadata(path)
    config = editor.Config(str(path))
    nodes.set_gres(config, {"n1": "gpu:2"})
    backups = editor.save(config.changed)
    assert "Gres=gpu:2" in path.read_text()
    assert metadata(path) == before
    assert metadata(backups[str(path)]) == before


def test_a_replaced_file_does_not_gain_its_folders_default_acl(tmp_path):
    path = tmp_path / "secret"
    write_atomically(path, b"old", 0o640)
    os.setxattr(tmp_path, DEFAULT_ACL, ONE_MORE_READER)
    write_atomically(path, b"new")
    assert ACL not in os.listxattr(path)


def test_edits_are_made_all_or_not_at_all(tmp_path):
    changed, removed, added = (tmp_path / name for name in ("changed", "removed", "added"))
    write_atomically(changed, b"old", 0o600)
    write_atomically(removed, b"kept", 0o750)
    before = {path: (path.read_bytes(), metadata(path)) for path in tmp_path.iterdir()}
    wanted = {changed: File(b"new", 0o644), removed: None, added: File(b"new")}
    with pytest.raises(FileError, match="/proc/no-such-folder"):
        Edits({**wanted, tmp_path / "/proc/no-such-folder/file": File(b"")}).apply()
    assert {path: (path.read_bytes(), metadata(path)) for path in tmp_path.iterdir()} == before


def test_check_mode_names_what_differs_and_writes_nothing(tmp_path):
    same, other_mode = tmp_path / "same", tmp_path / "other_mode"
    for path in (same, other_mode):
        write_atomically(path, b"text", 0o600)
    wanted = {same: File(b"text"), other_mode: File(b"text", 0o755), tmp_path / "absent": None}
    assert Edits(wanted).apply(check=True) == [other_mode]
    assert metadata(other_mode)["mode"] == 0o600


def test_only_our_own_folders_go_with_their_last_file(tmp_path):
    ours, theirs = tmp_path / "lib/gpufleet/spank/file", tmp_path / "site/file"
    Edits({ours: File(b""), theirs: File(b"")}).apply()
    Edits({ours: None, theirs: None}).apply()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["lib", "site"]


def test_a_file_that_its_owner_replaces_keeps_its_group(tmp_path, monkeypatch):
    group = 64030 if os.geteuid() == 0 else os.getgroups()[-1]
    path = tmp_path / "slurm.conf"
    path.write_text("old")
    os.chown(path, -1, group)
    monkeypatch.setattr(os, "geteuid", lambda: 5001)
    write_atomically(path, b"new")
    assert path.stat().st_gid == group
