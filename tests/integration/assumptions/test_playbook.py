import json

from support.ansible import NEWEST, OLDEST, run_playbook
from support.simulator import inventory

PLAYBOOK = "gpufleet.nvidia.check_assumptions"


def test_it_only_reads_by_default_and_saves_a_report_where_it_was_started(make_host, tmp_path):
    host = make_host("a100", "t4", python=OLDEST.node_python)
    variables = {"gpufleet_assumptions_write_ok": "false", "gpufleet_assumptions_disrupt_ok": None}
    run = run_playbook(tmp_path, PLAYBOOK, inventory=inventory(host), variables=variables, stack=OLDEST)
    text = (tmp_path / "gpufleet-report/assumptions-node1.json").read_text()
    assert host.writes() == []
    assert [gpu["name"] for gpu in json.loads(text)["gpus"]] == ["NVIDIA A100-SXM4-80GB", "Tesla T4"]
    assert "node1" not in text and "GPU-" not in text
    assert run.stats["gpufleet_check_assumptions"]["node1"]["holds"] > 15


def test_with_consent_a_setting_left_behind_fails_its_host_and_both_have_a_report(make_host, tmp_path):
    good, bad = (make_host("t4", python=NEWEST.node_python) for _ in range(2))
    bad.fault("fail", call="SetPowerManagementLimit", skip=1)
    variables = {"gpufleet_assumptions_write_ok": "yes", "gpufleet_assumptions_gpus": 0}
    variables["gpufleet_report_dir"] = str(tmp_path / "out")
    run = run_playbook(tmp_path, PLAYBOOK, inventory=inventory(good, bad), variables=variables, ok=False)
    assert good.writes() and run.tasks("failed", good.name) == []
    assert "is not back at 70" in run.result("Fail if the checks stopped early", bad.name)["msg"]
    assert len(list((tmp_path / "out").iterdir())) == 2
