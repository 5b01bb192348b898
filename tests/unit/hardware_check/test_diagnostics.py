import json

from ansible_collections.gpufleet.nvidia.plugins.module_utils._hardware_check import report
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions


def diagnostics(write):
    found = report.run(NvmlOptions(), None, write, False, load=True)["report"]
    return {row["gpu"]: row for row in found["checks"] if row["check"] == "diagnostics"}


def test_the_quick_diagnostics_run_on_idle_gpus_and_name_no_process(make_host):
    make_host("a100", "t4").activate().job(1)
    rows = diagnostics(write=False)
    assert rows[0]["verdict"] == "holds"
    assert [one["test"] for one in rows[0]["observed"]] == ["software", "context"]
    assert rows[1]["verdict"] == "skipped"
    assert "sleep" not in json.dumps(rows)


def test_with_consent_the_figures_are_reported_and_kept_out_of_the_ledger(make_host):
    host = make_host("a100").activate()
    host.fault("slow_pcie")
    rows = diagnostics(write=True)
    assert rows[0]["verdict"] == "differs"
    assert [one["value"] for one in rows[0]["observed"] if one["status"] == "warn"] == [13.7]
    assert not (host.state_dir / "ledger.json").exists()
