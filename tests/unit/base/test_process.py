import os
import signal

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.process import ProgramError, run_program
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.client import Slurm


def test_the_time_limit_holds_although_the_kill_does_not_end_the_wait(tmp_path):
    """A process that outlives the kill keeps the pipes open, as one that is stuck in the driver does."""
    slurmd = tmp_path / "sbin/slurmd"
    slurmd.parent.mkdir()
    slurmd.write_text(f"#!/bin/sh\nsetsid sleep 3600 &\necho $! >{tmp_path}/pid\nwait\n")
    slurmd.chmod(0o755)
    with pytest.raises(ProgramError, match="`slurmd -G` did not end within 2 seconds"):
        Slurm("/nowhere", str(tmp_path), seconds=2).attempt("slurmd", "-G")
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)


def test_a_failure_names_the_command_and_its_last_words():
    with pytest.raises(ProgramError, match=r"`sh -c .*` failed: no room$"):
        run_program(["/bin/sh", "-c", "echo no room >&2; exit 3"])


def test_variables_can_be_set_and_unset(monkeypatch):
    monkeypatch.setenv("GONE", "here")
    assert run_program(["sh", "-c", "echo $NEW ${GONE-unset}"], env={"NEW": "set", "GONE": None}) == "set unset\n"
