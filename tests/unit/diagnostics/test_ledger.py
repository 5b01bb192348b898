"""What the diagnostics leave in the ledger, and what health makes of it."""

import json

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._health import ledger
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.run import examine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.documents import NODE
from support.diagnostics import diagnose, install_dcgmi
from support.engine import apply


def findings(**options):
    return [one for one in examine(NvmlOptions(), options)["findings"] if one["check"] == "diagnostics"]


def test_a_failure_is_a_health_finding_until_that_test_passes(make_host):
    host = make_host("a100", "a100").activate()
    host.fault("bad_memory", gpu=1)
    assert findings() == []
    diagnose(tests="memory")
    host.clear_faults()
    host.reboot()
    (finding,) = findings()
    assert finding["severity"] == "fail"
    assert finding["uuid"] == host.column("uuid")[1]
    assert finding["remedy"] == "reset"
    assert "gpufleet diagnose --gpus 1 --tests memory" in finding["message"]
    assert findings(gpus=0) == []
    assert diagnose(level="quick")["status"] == "pass"
    assert findings() == [finding]
    diagnose(gpus=1, tests="memory")
    assert findings() == []


def test_neither_a_test_that_did_not_run_nor_a_warning_ends_a_failure(make_host):
    host = make_host("h100").activate()
    host.fault("slow_pcie")
    diagnose(tests="pcie", floors={"pcie": 48})
    assert diagnose(tests="pcie")["status"] == "warn"
    host.fault("fail", call="cuInit", code=100)
    assert diagnose(tests="pcie")["status"] == "not_run"
    assert "below the site's floor of 48.0" in findings()[0]["message"]


def test_a_pass_of_the_other_engine_ends_no_failure(make_host):
    test = {"name": "memory", "results": [{"gpu_id": "0", "status": "Fail"}]}
    output = {"DCGM Diagnostic": {"test_categories": [{"category": "Hardware", "tests": [test]}]}}
    install_dcgmi(make_host("t4").activate(), json.dumps(output))
    diagnose(engine="dcgm", tests="memory")
    assert diagnose(tests="memory")["status"] == "pass"
    assert "dcgm:memory" in findings()[0]["message"]


def test_a_boards_figures_are_kept(make_host):
    host = make_host("h100").activate()
    diagnose(tests="pcie")
    host.set(0, pcie_speed=0.92)
    diagnose(tests="pcie")
    record = ledger.load().boards[host.column("uuid")[0]]["tests"]["pcie"]
    assert record["values"] == [54.8, 50.4]
    assert record["unit"] == "GB/s"


def test_a_lone_link_is_held_to_the_width_that_it_had(make_host):
    host = make_host("a100").activate()
    diagnose(tests="pcie")
    host.set(0, pcie_width=8)
    assert "x8, not the x16" in diagnose(tests="pcie")["findings"][0]["message"]


def test_the_width_that_is_stored_for_health_is_the_sites(make_host):
    make_host("t4").activate()
    NODE.save({"health": {"min_pcie_width": "16"}})
    assert diagnose(tests="pcie")["status"] == "fail"
    assert diagnose(tests="pcie", min_pcie_width=8)["status"] == "pass"


@pytest.mark.parametrize("content", ["{", '{"version": 99}'])
def test_a_ledger_that_cannot_be_read_is_left_alone_and_said(make_host, content):
    host = make_host("t4").activate()
    host.state_dir.mkdir()
    (host.state_dir / "ledger.json").write_text(content)
    diagnosis = diagnose(tests="pcie")
    assert diagnosis["status"] == "pass"
    assert "not in the ledger" in diagnosis["warnings"][0]
    assert (host.state_dir / "ledger.json").read_text() == content


def test_a_boards_usual_figure_holds_only_for_its_settings(make_host):
    host = make_host("h100").activate()

    def usual():
        (result,) = diagnose(tests="pcie")["results"]
        return result["usual"], result["settings"]

    assert usual() == (None, "700 W, ECC on")
    host.set(0, pcie_speed=0.92)
    assert usual() == (54.8, "700 W, ECC on")
    apply(persistence_mode=True, power_limit=500, locked_gpu_clocks=1200)
    assert usual() == (None, "500 W, ECC on, clock 1200-1200 MHz")
    assert usual()[0] == 50.4
