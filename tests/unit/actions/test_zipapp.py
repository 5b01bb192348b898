import os
import subprocess
import time
import zipfile

import pytest

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._actions.zipapp import build
from support.ansible import OLDEST
from support.engine import roll_out


@pytest.fixture
def command(tmp_path):
    (tmp_path / "gpufleet").write_bytes(build())
    return tmp_path / "gpufleet"


def test_the_archive_has_no_trace_of_when_or_where_it_was_built(command):
    entries = zipfile.ZipFile(command).infolist()
    assert {(entry.date_time, entry.compress_type) for entry in entries} == {((1980, 1, 1, 0, 0, 0), 0)}
    assert [entry.filename for entry in entries] == sorted(entry.filename for entry in entries)
    assert all(entry.filename.endswith(".py") for entry in entries)


@pytest.mark.parametrize("closed", ["", "<&-", "<&- >&- 2>&-"])
def test_it_runs_on_a_bare_python_whatever_streams_are_closed(make_host, command, closed):
    host = make_host("t4", python=OLDEST.node_python).activate()
    roll_out({"persistence_mode": True, "power_limit": 60})
    host.reboot()
    subprocess.run(["sh", "-c", f'"$@" {closed}', "-", host.python, "-I", command, "apply"], check=True)
    assert host.column("power_limit") == [60]


def test_replacing_the_file_does_not_break_a_process_that_runs_from_it(make_host, command):
    host = make_host("t4").activate()
    roll_out({"persistence_mode": True})
    host.fault("fail", call="nvmlInit", code=9, times=1000)
    process = host.start(host.python, "-I", command, "apply", "--wait", "120")
    while host.read().state["faults"][0]["times"] == 1000:
        assert process.poll() is None
        time.sleep(0.05)
    command.with_name("new").write_bytes(b"another release")
    os.replace(command.with_name("new"), command)
    host.clear_faults()  # Each try is a new worker, which imports pynvml anew.
    assert process.wait(120) == 0
