import marshal
import os

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base import bytecode
from support import require


@pytest.fixture
def kept(tmp_path, monkeypatch):
    """The folder of the bytecode, on a node that has the gpufleet command."""
    require(os.geteuid() == 0, "root, for whom alone bytecode is kept")
    monkeypatch.setenv("GPUFLEET_RUN_DIR", str(tmp_path))
    monkeypatch.setattr(bytecode, "COMMAND", tmp_path / "gpufleet")
    bytecode.COMMAND.touch()
    return tmp_path / "bytecode"


def answer(source=b"answer = 1"):
    found = {}
    exec(bytecode.compiled(source, "one.py"), found)
    return found["answer"]


def replace(kept, content=None):
    """Puts other code in the place of what is kept, so that its use shows."""
    answer()
    (file,) = kept.iterdir()
    file.write_bytes(marshal.dumps(compile("answer = 2", "", "exec")) if content is None else content)


def test_what_is_kept_serves_the_same_source_only(kept):
    replace(kept)
    assert (answer(), answer(b"answer = 3")) == (2, 3)


@pytest.mark.parametrize("content", [b"", b"\xff", marshal.dumps(7)])
def test_a_damaged_file_is_compiled_again(kept, content):
    replace(kept, content)
    assert answer() == 1


@pytest.mark.parametrize(
    "expose",
    [lambda kept: kept.chmod(0o777), lambda kept: os.chown(kept, 1000, 0), lambda kept: kept.parent.chmod(0o775)],
)
def test_a_folder_that_others_can_write_is_not_used(kept, expose):
    replace(kept)
    expose(kept)
    assert (answer(), answer(b"answer = 3")) == (1, 3)
    assert len(list(kept.iterdir())) == 1


def test_a_node_without_the_command_keeps_nothing(kept):
    bytecode.COMMAND.unlink()
    assert answer() == 1
    assert not kept.exists()


def test_a_folder_that_cannot_be_made_is_no_error(kept):
    kept.touch()
    assert answer() == 1
