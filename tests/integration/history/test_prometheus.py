"""The textfile and the alert rules, with Debian's node_exporter and promtool."""

import re
import socket
import subprocess
import urllib.request

import pytest
import yaml

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base import maintenance_record
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.run import examine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor import textfile
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.settings import Settings
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.documents import POLICY
from support import CACHE, ROOT, require
from support.health import log, xid
from support.history import Recorder, until

RULES = ROOT / "roles/gpu_monitor/files/gpufleet.rules.yml"


def program(name):
    path = CACHE / "prometheus/usr/bin" / name
    require(path.exists(), f"Debian's {name} (make setup)")
    return str(path)


def promtool(*args, text=None):
    done = subprocess.run(
        [program("promtool"), *map(str, args)], input=text, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def host(make_host):
    return make_host("a100", "a100").activate()


@pytest.fixture
def scrape(host, tmp_path):
    """Our series as node_exporter serves them from tmp_path."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    options = ["--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={tmp_path}"]
    host.start(
        program("prometheus-node-exporter"), f"--web.listen-address={address}", *options, stderr=subprocess.DEVNULL
    )

    def fetch():
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://{address}/metrics"
            ) as reply:
                return reply.read().decode()
        except OSError:
            return None

    def series():
        text = until(fetch)
        assert "\nnode_textfile_scrape_error 0\n" in text
        return {name: float(value) for name, value in re.findall(r"^(gpufleet_.*) (\S+)$", text, re.MULTILINE)}

    return series


def assert_alerts(tmp_path, series, minutes, expected, fresh=True):
    """Has Prometheus's engine run the rules on series that stay as they were scraped."""
    stamp = "0+60x2000" if fresh else "0+0x2000"
    inputs = [
        {"series": name, "values": stamp if "timestamp" in name else f"{value}+0x2000"}
        for name, value in series.items()
    ]
    check = {
        "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": f"{minutes}m",
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in expected],
    }
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_a_healthy_node_is_quiet_and_a_sick_one_raises_its_alerts(host, scrape, tmp_path):
    promtool("check", "rules", "--lint-fatal", RULES)
    policy = {"persistence_mode": True, "power_limit": 300}
    apply(policy, NvmlOptions())
    POLICY.save({"policy": policy})
    Recorder(host, "--textfile-dir", tmp_path, "--textfile-interval", "0.2")
    healthy = until(scrape)
    assert (healthy["gpufleet_health_status"], healthy["gpufleet_drifted_settings"]) == (0, 0)
    assert_alerts(tmp_path, healthy, 1500, [])
    assert_alerts(tmp_path, healthy, 10, ["GpuRecorderSilent"], fresh=False)

    apply({"gpus": 1, "power_limit": 250, "ecc": False}, NvmlOptions())
    POLICY.save({"policy": {**policy, "overrides": [{"gpus": 1, "ecc": False}, {"gpus": 0, "power_limit": 9}]}})
    host.set(0, volatile_ecc_uncorrected=1)
    first, second = host.column("uuid")
    failure = f'gpufleet_health_findings{{check="ecc_double_bit",remedy="reset",severity="fail",uuid="{first}"}}'
    sick = until(lambda: failure in (series := scrape()) and series["gpufleet_policy_misses"] and series)
    assert sick["gpufleet_health_status"] == 2
    assert sick[f'gpufleet_drift{{setting="power_limit",uuid="{second}"}}'] == 1
    promtool("check", "metrics", text=(tmp_path / "gpufleet.prom").read_text())
    assert_alerts(tmp_path, sick, 1, [])
    assert_alerts(tmp_path, sick, 3, ["GpuHealthFailed"])
    slower = ["GpuHealthWarning", "GpuSettingDrifted", "GpuPolicyCannotBeMet", "GpuRebootRequired"]
    assert_alerts(tmp_path, sick, 1500, ["GpuHealthFailed", *slower])


def test_the_newer_checks_have_alerts_of_their_own(host, scrape, tmp_path):
    for _ in range(3):
        log(host, xid(79))
        examine(NvmlOptions())
        host.reboot()
    examine(NvmlOptions())
    host.set(0, volatile_pcie_errors={"fatal": 1})
    health = examine(NvmlOptions(), {"expected_model": "H100"})
    textfile.write(Settings(tmp_path, textfile_dir=tmp_path), textfile.State(health), history_ok=True)
    series = scrape()
    assert series[f'gpufleet_board_faults{{uuid="{host.column("uuid")[1]}"}}'] == 3
    promtool("check", "metrics", text=(tmp_path / "gpufleet.prom").read_text())
    assert_alerts(tmp_path, series, 1500, ["GpuRepeatOffender", "GpuLinkDegraded", "GpuNotAsExpected"])

    host.reboot()
    host.set(0, refusals={"GetTotalEccErrors": 999})
    health = examine(NvmlOptions(), {"gpus": 0})
    textfile.write(Settings(tmp_path, textfile_dir=tmp_path), textfile.State(health), history_ok=True)
    assert_alerts(tmp_path, scrape(), 61, ["GpuHealthWarning", "GpuCheckCannotBeMade"])


def test_a_forgotten_pause_and_a_full_disk_raise_alerts(scrape, tmp_path):
    textfile.write(Settings(tmp_path, textfile_dir=tmp_path), textfile.PAUSED, history_ok=False)
    assert "gpufleet_health_status" not in scrape()
    assert_alerts(tmp_path, scrape(), 60, ["GpuHistoryNotWritten"])
    assert_alerts(tmp_path, scrape(), 121, ["GpuHistoryNotWritten", "GpuRecorderLeftPaused"])


def test_a_node_that_stays_out_of_service_raises_an_alert(scrape, tmp_path):
    maintenance_record.save(maintenance_record.Record(phase="quarantined"))
    textfile.write(Settings(tmp_path, textfile_dir=tmp_path), textfile.State(), history_ok=True)
    assert_alerts(tmp_path, scrape(), 1500, ["GpuNodeOutOfService"])


def test_equal_findings_and_odd_text_do_not_break_the_scrape(scrape, tmp_path):
    finding = {"check": "xid", "severity": "fail", "remedy": "none", "uuid": 'a"\\\n'}
    state = textfile.State({"status": "fail", "findings": [finding, finding], "not_checked": []})
    textfile.write(Settings(tmp_path, textfile_dir=tmp_path), state, history_ok=True)
    assert scrape()[r'gpufleet_health_findings{check="xid",remedy="none",severity="fail",uuid="a\"\\\n"}'] == 2


@pytest.mark.parametrize(("running", "alerts"), [(True, []), (False, ["GenvServiceDown"])])
def test_a_genv_service_that_is_down_raises_an_alert(scrape, tmp_path, monkeypatch, running, alerts):
    monkeypatch.setattr(textfile.services, "running", lambda: {"enforce": running, "monitor": True})
    textfile.write(Settings(tmp_path, textfile_dir=tmp_path), textfile.State(), history_ok=True)
    assert_alerts(tmp_path, scrape(), 20, alerts)
