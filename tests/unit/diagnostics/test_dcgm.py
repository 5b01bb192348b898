"""The engine dcgm. DCGM cannot be installed here, so a stand-in dcgmi prints real captures, or DCGM 3.3's layout."""

import json

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._diagnostics.dcgm_output import Unreadable, parse
from support import shared_data
from support.diagnostics import diagnose, install_dcgmi, results, statuses


def capture(name):
    return shared_data("health", "dcgm", name).read_text()


def version_3_3(**beside):
    def failure(gpu, severity, text):
        return {"gpu_id": gpu, "status": "Fail", "warnings": [{"warning": text, "error_severity": severity}]}

    passes = [{"gpu_id": str(gpu), "status": "Pass"} for gpu in range(3)]
    tests = {
        "Deployment": {"Denylist": [{"status": "Pass"}], "Persistence Mode": [failure(1, 5, "Persistence is off.")]},
        "Hardware": {"GPU Memory": [*passes[:2], None, failure("2", 2, "A memory mismatch.")]},
        "Integration": {"PCIe": [failure("0", 1, "Replays."), failure("1", 6, "NVLink errors."), passes[2]]},
    }
    categories = [
        {"category": category, "tests": [{"name": name, "results": found} for name, found in named.items()]}
        for category, named in tests.items()
    ]
    return {"DCGM GPU Diagnostic": {"test_categories": categories}, "version": "3.3.9", **beside}


def test_version_3_0_gives_our_names_and_its_figures(make_host):
    log = install_dcgmi(make_host("t4").activate(), capture("v3-diag-level3.json"))
    diagnosis = diagnose(engine="dcgm", level="long", duration="5m")
    assert diagnosis["status"] == "pass"
    assert [(one["test"], one["value"], one["unit"]) for one in diagnosis["results"]] == [
        ("software", None, None),
        ("pcie", 13.1, "GB/s"),
        ("memory", 97.3, "%"),
        ("memory_bandwidth", None, None),
        ("compute", 11103.0, "GFLOP/s"),
        ("stress", None, None),
        ("targeted_power", None, None),
    ]
    assert log.read_text() == "diag -j -r 3 -i 0 -p targeted_stress.test_duration=300\n"


@pytest.mark.parametrize(
    "name, level, exit_status, status",
    [
        ("v3-diag-level1.json", "quick", 0, "pass"),
        ("v3-diag-level2.json", "medium", 0, "pass"),
        ("v3-diag-level1.json", "medium", 0, "not_run"),
        ("v3-diag-level1.json", "quick", 226, "not_run"),
        ("v4-gb10-level1.json", "quick", 226, "warn"),
        ("v4-gb10-level2-plugins-allowed.json", "medium", 226, "warn"),
        ("v4-gb10-level2-plugins-gated.json", "medium", 226, "not_run"),
        ("v4-gb10-level2-partial-skip.json", "medium", 226, "not_run"),
        ("v3-nvvs-internal.txt", "quick", 0, "pass"),
        ("old-level1-fail.txt", "quick", 0, "not_run"),
        ("health-check.json", "quick", 0, "not_run"),
    ],
)
def test_a_setting_is_no_fault_and_a_skipped_test_no_pass(make_host, name, level, exit_status, status):
    install_dcgmi(make_host("t4").activate(), capture(name), exit_status)
    assert diagnose(engine="dcgm", level=level)["status"] == status


@pytest.mark.parametrize("wrap", [lambda run: run, lambda run: {"iterations": [run, run], "Overall Result": "Fail"}])
def test_every_gpus_result_is_read_with_its_severity(make_host, wrap):
    install_dcgmi(make_host("a100", "a100", "a100").activate(), json.dumps(wrap(version_3_3())), 205)
    diagnosis = diagnose(engine="dcgm", level="medium")
    assert statuses(diagnosis, "software") == ["pass", "warn", "pass"]
    assert statuses(diagnosis, "memory") == ["pass", "pass", "fail"]
    assert statuses(diagnosis, "pcie") == ["warn", "fail", "pass"]
    assert [(one["index"], one["remedy"]) for one in diagnosis["findings"][:2]] == [(1, "reset"), (2, "none")]


def test_a_failure_that_version_4_gives_to_no_gpu_is_the_nodes(make_host):
    output = json.loads(capture("v4-gb10-level2-plugins-allowed.json"))
    summary = output["DCGM Diagnostic"]["test_categories"][2]["tests"][0]["test_summary"]
    summary.update(status="Fail", warnings=[{"warning": "A switch is down.", "error_severity": 2}])
    install_dcgmi(make_host("t4").activate(), json.dumps(output), 205)
    finding = diagnose(engine="dcgm", level="medium")["findings"][0]
    assert (finding["index"], finding["severity"], finding["message"]) == (None, "fail", "A switch is down.")


def test_a_gpu_with_a_job_is_kept_from_dcgm(make_host):
    host = make_host("a100", "a100", "a100").activate()
    host.job(1)
    log = install_dcgmi(host, json.dumps(version_3_3()))
    diagnosis = diagnose(engine="dcgm", tests="memory,peer")
    assert log.read_text() == "diag -j -r memory,pcie -i 0,2\n"
    assert statuses(diagnosis, "memory") == ["pass", "not_run", "fail"]


def test_results_for_another_board_are_not_taken_as_this_ones(make_host):
    install_dcgmi(make_host("a100").activate(), json.dumps(version_3_3(**{"GPU Device Serials": {"0": "1234"}})))
    diagnosis = diagnose(engine="dcgm")
    assert diagnosis["status"] == "not_run"
    assert "numbers the GPUs otherwise" in diagnosis["results"][0]["message"]


def test_without_dcgm_nothing_has_run(make_host):
    make_host("t4").activate()
    (result,) = results(diagnose(engine="dcgm"), "software")
    assert result["status"] == "not_run"
    assert "Cannot run dcgmi" in result["message"]


def test_output_that_is_cut_off_anywhere_is_unreadable():
    text = capture("v4-gb10-level2-plugins-allowed.json").rstrip()
    for length in range(1, len(text)):
        with pytest.raises(Unreadable, match="cut off"):
            parse(text[:length])


@pytest.mark.parametrize(
    "text, words",
    [
        (" \n", "printed nothing"),
        ("Error: unable to establish a connection", "unable to establish"),
        ('{"DCGM Diagnostic": {"runtime_error": "Already running"}}', "could not run: Already running"),
        ('{"DCGM Diagnostic": {"test_categories": [{"tests": 3}]}}', "does not know"),
        ('{"DCGM Diagnostic": []}', "does not know"),
        ('{"a":' * 100_000, "cut off"),
    ],
    ids=lambda value: value[:20],
)
def test_output_without_a_verdict_gives_the_cause(text, words):
    with pytest.raises(Unreadable, match=words):
        parse(text)
