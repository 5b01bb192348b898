import json
import os

import pytest


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "genv"


@pytest.fixture
def fill(folder):
    """Writes a state: `fill(4, alice=[0, 1])`. Environments named in `ended` have no live process."""

    def write(count, ended=(), gpu_memory=None, **attached):
        time = "24/12/2026 09:30:00"
        envs = [
            {
                "eid": eid,
                "uid": 1001,
                "creation": time,
                "username": eid,
                "config": {"name": None, "gpu_memory": gpu_memory, "gpus": None},
                "pids": [2**22 + 1 if eid in ended else os.getpid()],
                "kernel_ids": [],
            }
            for eid in attached
        ]
        devices = [
            {
                "index": index,
                "total_memory": "16384mi",
                "attachments": [
                    {"eid": eid, "gpu_memory": gpu_memory, "time": time} for eid in attached if index in attached[eid]
                ],
            }
            for index in range(count)
        ]
        folder.mkdir(exist_ok=True)
        (folder / "genv.lock").touch()
        (folder / "envs.json").write_text(json.dumps({"envs": envs}))
        (folder / "devices.json").write_text(json.dumps({"devices": devices}))

    return write
