"""What needs no cluster."""

import re
import shutil
import subprocess
import tarfile

import pytest
import yaml

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._operator.operations import Controller, run_operation
from support import ROOT
from support.ansible import OLDEST, run_playbook
from support.operator import FAULTS, program


def fault(name):
    return yaml.safe_load((FAULTS / f"{name}.yml").read_text())["settings"]["values"]


@pytest.fixture
def render(charts, tmp_path):
    def render(check=False, **settings):
        common = {"state": "rendered", "output_dir": str(tmp_path / "out"), "kubeconfig": str(tmp_path / "none")}
        settings = {**common, "chart": charts["v26.7.0"], "helm": program("helm"), **settings}
        return run_operation({"operation": "apply", "settings": settings}, check, Controller(None, print, set))

    return render


def test_the_folder_follows_the_variables(render, tmp_path):
    out = tmp_path / "out"
    settings = {"sharing_profiles": {"two": {"mps": 2}}, "nodes": {"gpu-1": {"sharing": "two"}}}
    assert render(check=True, **settings)["changed"] and not out.exists()
    assert render(**settings)["summary"]["files"] == sorted(path.name for path in out.iterdir())
    (tmp_path / "kubectl").symlink_to(shutil.which("echo"))
    said = subprocess.run([out / "label-nodes.sh"], env={"PATH": tmp_path}, capture_output=True, text=True, check=True)
    assert said.stdout == "label --overwrite node gpu-1 nvidia.com/device-plugin.config=two\n"

    file = out / "20-config.yaml"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    (out / "70-ours.yaml").write_text("kind: Secret")
    assert not render(**settings)["changed"]
    assert render()["changes"][-2:] == [f"remove {file}", f"remove {out}/label-nodes.sh"]
    assert (out / "70-ours.yaml").exists()
    file.write_text("mine")
    assert "the role did not write it" in render(**settings)["msg"]
    assert file.read_text() == "mine"


def test_a_file_of_a_newer_format_is_left_alone(render, tmp_path):
    render()
    file = tmp_path / "out/60-dashboard.yaml"
    newer = file.read_text().replace("(format 1)", "(format 2)")
    file.write_text(newer)
    assert "has a newer format" in render(dashboard=False)["msg"]
    assert file.read_text() == newer


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"drivr": {"enabled": False}}, "Did you mean driver?"),
        ({"driver.enabled": False}, "nested mappings"),
        ({"daemonsets": {"anotations": {}}}, "Did you mean daemonsets.annotations?"),
        ({"driver": False}, "Allowed: a mapping"),
        ({"nfd": {"enabled": "false"}}, "without quotes"),
        ({"dcgmExporter": {"config": {"nmae": "x"}}}, "Did you mean dcgmExporter.config.name?"),
        ({"node-feature-discovery": {"wroker": {}}}, "Did you mean node-feature-discovery.worker?"),
        ({"node-feature-discovery": {"worker": {"config": {"any": 1}}}, "daemonsets": {"annotations": {"a": "b"}}}, ""),
        (fault("operator-valid-key-refused"), ""),
        ({"node-feature-discovery": {"master": {"podDisruptionBudget": {"maxUnavailable": 1}}}}, ""),
        ({"logLevel": "debug"}, ""),
        ({"logLevel": "debug", "logLevl": "debug"}, "gpu_operator_values: unknown key logLevl."),
    ],
)
def test_values_are_held_against_the_chart(render, values, message):
    result = render(values=values)
    assert message in result.get("msg", "") and bool(message) == result.get("failed", False)


def test_every_problem_is_told_at_once_and_only_a_slip_gets_a_hint(render):
    values = {**fault("operator-retired-key-hint"), "dcgmExporter": {"serviceMonitor": {"intervall": "5s"}}}
    lines = render(values={**values, "mig": {"strategy": "all"}})["msg"].splitlines()
    assert lines[0] == "gpu_operator_values has 4 problems:"
    assert sorted(lines[1:5]) == [
        "- mig.strategy is 'all'. Allowed: 'none', 'single', 'mixed'.",
        "- unknown key cdi.default.",
        "- unknown key dcgmExporter.serviceMonitor.intervall. Did you mean dcgmExporter.serviceMonitor.interval?",
        "- unknown key operator.defaultRuntime.",
    ]


def test_a_chart_may_be_a_folder_but_not_any_file(render, charts, tmp_path):
    with tarfile.open(charts["v26.7.0"]) as archive:
        archive.extractall(tmp_path, filter="data")
    assert render(chart=str(tmp_path / "gpu-operator"))["changed"]
    assert "is not the archive of a Helm chart" in render(chart=str(tmp_path / "gpu-operator/values.yaml"))["msg"]
    assert "does not exist" in render(chart=str(tmp_path / "none.tgz"))["msg"]


def test_the_guides_examples_are_accepted(render):
    blocks = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/gpu-operator.md").read_text(), re.S))
    examples = [block for block in blocks if all(key.startswith("gpu_operator_") for key in block)]
    assert len(examples) >= 5
    for example in examples:
        settings = {key[len("gpu_operator_") :]: value for key, value in example.items()}
        result = render(**{key: settings[key] for key in settings.keys() - {"chart_repo", "output_dir"}})
        assert not result.get("failed") and not result["warnings"], result


def test_playbook_without_kubernetes_core(charts, tmp_path):
    variables = {
        "gpu_operator_state": "rendered",
        "gpu_operator_output_dir": str(tmp_path / "out"),
        "gpu_operator_chart": charts["v26.7.0"],
        "gpu_operator_helm": program("helm", "helm-3"),
        "gpu_operator_kubeconfig": str(tmp_path / "none"),
        "gpu_operator_timeout": "",
        "gpu_operator_presets": None,
        "gpu_operator_dashbord": False,
    }
    options = {"stack": OLDEST, "env": {"ANSIBLE_COLLECTIONS_PATH": f"{ROOT}/playbooks/collections"}}
    run = run_playbook(tmp_path, "gpufleet.nvidia.gpu_operator", "--diff", variables=variables, **options)
    assert "50-cluster-policy.yaml" in run.stats["gpufleet_gpu_operator"]["localhost"]["files"]
    assert "+kind: ClusterPolicy" in run.output and "gpu_operator_dashboard?" in run.output
    variables["gpu_operator_state"] = "present"
    run = run_playbook(tmp_path, "gpufleet.nvidia.gpu_operator", variables=variables, ok=False, **options)
    assert "ansible-galaxy collection install" in run.output
