import errno
import fcntl
import os

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Busy
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.locks import flock
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.conf import editor


def test_a_second_editor_of_slurm_conf_is_kept_out(tmp_path):
    other = os.open(tmp_path, os.O_RDONLY)
    with editor.locked(tmp_path / "slurm.conf", []), pytest.raises(Busy, match="lslocks"):
        flock(other, tmp_path, 0)
    flock(other, tmp_path, 0)
    os.close(other)


def test_a_file_system_that_cannot_lock_gives_a_warning(tmp_path, monkeypatch):
    def refuse_as_nfs_does(descriptor, operation):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", refuse_as_nfs_does)
    warnings = []
    with editor.locked(tmp_path / "slurm.conf", warnings):
        (warning,) = warnings
    assert f"Cannot lock {tmp_path}: No locks available" in warning
