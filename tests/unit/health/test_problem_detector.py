"""`gpufleet health`, called as the shipped configuration of node-problem-detector calls it."""

import json

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base import maintenance_record as records
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.paths import COMMAND
from ansible_collections.gpufleet.nvidia.plugins.module_utils._cli.main import main
from support import ROOT

CONFIG = json.loads((ROOT / "roles/gpu_repair/files/node-problem-detector.json").read_text())


@pytest.fixture
def node(make_host):
    return make_host("t4", "t4").activate()


@pytest.fixture
def plugin(capsys):
    def run(*more):
        (rule,) = CONFIG["rules"]
        assert rule["path"] == str(COMMAND)
        status = main([*rule["args"], *more])
        (line,) = capsys.readouterr().out.splitlines()
        assert len(line) <= CONFIG["pluginConfig"]["max_output_length"]
        return status, line

    return run


def test_a_warning_is_no_problem_and_a_fault_names_its_board(node, plugin):
    assert plugin("--expected-gpus", "1") == (0, "The GPUs are fit for jobs.")
    node.fault("xid", 1, code=79)
    status, line = plugin()
    assert (status, "XID 79" in line, node.column("serial")[1] in line) == (1, True, True)


def test_bad_options_are_unknown_and_no_fault(node, plugin):
    status, line = plugin("--expected-gpus", "many")
    assert (status, "expected_gpus" in line) == (2, True)


def test_it_keeps_quiet_while_the_operators_driver_is_away(node, plugin):
    operator = node.run_dir.parent / "nvidia"
    arguments = ("--library-path", str(operator / "driver"))
    (operator / "driver").mkdir(parents=True)
    assert plugin(*arguments)[0] == 2
    (operator / "validations").mkdir()
    (operator / "validations/.driver-ctr-ready").touch()
    assert "not ready" not in plugin(*arguments)[1]


def test_it_keeps_off_the_gpus_during_a_reset(node, plugin):
    node.fault("xid", 1, code=79)
    records.save(records.Record(clients_stopped=True))
    assert plugin() == (2, "The GPUs are under maintenance.")
