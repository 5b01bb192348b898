"""Capture files as users save them, given to the gpusim command."""

import gzip
import json
import textwrap

import pytest

from gpusim.capture import captured_state
from gpusim.cli import main
from gpusim.errors import SimulatorError
from support import shared_data
from support.captures import CAPTURES, CUT_OFF, capture


@pytest.fixture
def read(tmp_path):
    def state(content):
        (tmp_path / "saved").write_bytes(content.encode() if isinstance(content, str) else content)
        return captured_state(str(tmp_path / "saved"), "host", True)

    return state


def test_every_capture_is_known_to_the_tests():
    folder = shared_data("captures")
    found = {str(path.relative_to(folder)) for path in folder.glob("*/*") if path.name != "LICENSE"}
    assert found == {*CAPTURES.values(), CUT_OFF}


@pytest.mark.parametrize("name", ["a10", "t4"])
@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda text: "\ufeff" + text.replace("\n", "\r\n"), id="windows"),
        pytest.param(lambda text: f"$ nvidia-smi -q\n{text}\n$ exit\n", id="terminal"),
        pytest.param(lambda text: textwrap.indent(text, "    "), id="indented"),
        pytest.param(lambda text: text.replace("\n", " \n\n"), id="blank lines"),
        pytest.param(lambda text: text.replace("    ", "\t"), id="tabs"),
        pytest.param(lambda text: text.replace("Enabled", "ENABLED").replace("N/A", "[n/a]"), id="letter case"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, name, save):
    text = capture(name).read_text()
    assert read(save(text)) == read(text)


@pytest.mark.parametrize("name", ["h100-braked", "gb200"])
def test_a_file_that_is_cut_anywhere_before_its_last_value_is_refused(read, name):
    text = capture(name).read_text()
    last = text.lower().rindex("processes")
    between_gpus = text.rindex("\nGPU 0" if name == "h100-braked" else "<gpu id")
    for end in (*range(900, last, last // 23), between_gpus, last):
        with pytest.raises(SimulatorError, match="cut off"):
            read(text[:end])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: "", "describes no GPU"),
        (lambda text: "NVIDIA-SMI has failed because it couldn't communicate with the driver.", "describes no GPU"),
        (lambda text: text.encode("utf-16"), "UTF-16"),
        (lambda text: gzip.compress(text.encode()), "compressed"),
        (lambda text: text + " " * (16 << 20), "up to 16 MiB"),
        (lambda text: text.replace("</uuid>", "</id>"), r"XML is damaged: mismatched tag: line \d\d"),
        (lambda text: text.replace("60.00 W", "sixty"), "GPU 0: gpu_power_readings/min_power_limit is 'sixty'"),
        (lambda text: text.replace("60.00 W", "80.00 W"), "70 W, is outside its range of 80-70 W"),
        (lambda text: text.replace(">Default<", ">Shared<"), "compute_mode is 'Shared'. Allowed: default"),
    ],
)
def test_a_bad_file_gets_its_cause_named(read, spoil, message):
    with pytest.raises(SimulatorError, match=message):
        read(spoil(capture("t4").read_text()))


def test_masked_identities_are_made_up_so_that_each_gpu_has_its_own(read):
    text = capture("gb200").read_text().replace("<uuid>GPU-", "<uuid>x").replace(">1</minor", ">0</minor")
    state = read(text)
    assert len({gpu["uuid"] for gpu in state["gpus"]}) == 4
    assert [gpu["minor"] for gpu in state["gpus"]] == [0, 1, 2, 3]
    assert "Missing or repeated UUIDs are made up." in state["notes"]


def test_fleet_lists_what_a_capture_lacks(tmp_path, capsys):
    assert main(["fleet", str(tmp_path), f"old=@{capture('a10')}", f"part=@{capture('a100-mig')}", "new=t4"]) == 0
    output, notes = capsys.readouterr()
    assert "old: GPU 0: from the built-in rtx3090: the supported clocks, clock locks" in notes
    assert "part: The machine has 4 GPUs, and the capture only 1." in notes
    hosts = json.loads(output)["gpu"]["hosts"]
    assert [name for name in hosts if "simulator_notes" in hosts[name]] == ["old", "part"]


@pytest.mark.parametrize(("file", "cause"), [(CUT_OFF, "It is cut off"), ("absent.xml", "No such file")])
def test_one_bad_capture_leaves_no_host_behind(tmp_path, capsys, file, cause):
    path = shared_data("captures") / file
    assert main(["fleet", str(tmp_path / "lab"), "good=t4", f"bad=@{path}"]) == 2
    message = capsys.readouterr().err
    assert str(path) in message
    assert cause in message
    assert not (tmp_path / "lab").exists()
