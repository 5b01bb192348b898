import json
import re
import subprocess

import pytest
import tomllib
import yaml

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base import edits
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import FileError, GpuFleetError
from support import ROOT
from support.ansible import OLDEST, run_playbook

DAEMON = {"log-driver": "local", "default-runtime": "crun", "runtimes": {"crun": {"path": "/usr/bin/crun"}}}


def daemon(site):
    return json.loads(site.paths["docker_config"].read_bytes())


@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
@pytest.mark.parametrize("text", [None, json.dumps(DAEMON, indent="\t").replace("\n", "\r\n") + "\r\n"])
def test_docker_gains_the_runtime_and_loses_it_without_a_trace(site, text):
    if text:
        site.write("docker_config", text)
    before = site.files()
    site.run("docker", default_runtime=True)
    assert daemon(site)["runtimes"]["nvidia"]["path"] == "nvidia-container-runtime"
    assert daemon(site)["default-runtime"] == "nvidia"
    assert not site.run("docker", default_runtime=True)["changed"]
    site.run()
    assert site.files() == before


def test_cdi_keeps_dockers_other_features_and_follows_the_gpus(site, gpu):
    site.write("docker_config", '\ufeff{"features": {"buildkit": true}}')
    site.run("cdi", "docker", "containerd")
    assert daemon(site)["features"] == {"buildkit": True, "cdi": True}
    assert site.cri()["enable_cdi"]
    subprocess.run(["dockerd", "--validate", "--config-file", site.paths["docker_config"]], check=True)
    (site.root / "dev/nvidia1").touch()
    assert site.run("cdi", "docker", "containerd")["files"] == [str(gpu)]
    site.run(state="absent")
    assert daemon(site) == {"features": {"buildkit": True}}
    assert not gpu.exists()


def test_without_a_driver_cdi_fails_before_any_runtime_changes(site, gpu):
    (site.root / "dev/nvidia0").unlink()
    before = site.files()
    with pytest.raises(GpuFleetError, match="CDI needs a working NVIDIA driver"):
        site.run("docker", "cdi")
    assert site.files() == before


def test_the_sites_own_entry_for_the_runtime_stays(site):
    site.write("docker_config", '{"runtimes":{"nvidia":{"path":"/opt/runtime","runtimeArgs":["--debug"]}}}')
    assert not site.run("docker")["changed"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('{"log-drivr": "local"}', {}, r"--validate.*docker/daemon.json.*log-drivr"),
        ('{"debug": true,}', {}, "not valid JSON"),
        ('{"runtimes": []}', {}, "runtimes in .* must be a JSON object"),
        ("{}", {"runtimes": "docker, contianerd"}, "Did you mean containerd"),
        ("{}", {"default_runtime": "nvidia"}, "Allowed: true or false"),
        ("{}", {"docker_config": "daemon.json"}, "must be an absolute path"),
    ],
)
def test_bad_input_changes_no_runtime(site, text, options, message):
    site.write("docker_config", text)
    before = site.files()
    with pytest.raises(GpuFleetError, match=message):
        site.run("containerd", "docker", **options)
    assert site.files() == before


def test_a_failed_write_takes_back_the_other_runtimes_files(site, monkeypatch):
    def write(path, content, mode, real=edits.write_atomically):
        if path.name == "daemon.json":
            raise FileError("No space left on device.")
        real(path, content, mode)

    site.write("containerd_config", "version = 2\n")
    site.start("containerd")
    before = site.files()
    monkeypatch.setattr(edits, "write_atomically", write)
    with pytest.raises(GpuFleetError, match="files are as they were"):
        site.run("containerd", "docker", restart=True)
    assert site.files() == before
    assert site.starts("containerd") == 1


def test_a_runtime_that_is_not_installed_is_an_error_except_in_check_mode(site, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    assert site.run("docker", check=True)["changed"]
    with pytest.raises(GpuFleetError, match="dockerd is not on the PATH"):
        site.run("docker", state="examined")


def test_crio_inherits_from_a_default_runtime_in_another_drop_in(site):
    text = '[crio.runtime]\ndefault_runtime = "crun"\n[crio.runtime.runtimes.crun]\nmonitor_path = "/site/conmon"\n'
    site.write("crio_drop_in", text, "10-crio.conf")
    before = site.files()
    site.run("cri-o", default_runtime=True)
    assert tomllib.loads(site.paths["crio_drop_in"].read_text())["crio"]["runtime"] == {
        "default_runtime": "nvidia",
        "runtimes": {
            "nvidia": {
                "monitor_path": "/site/conmon",
                "runtime_path": "/usr/bin/nvidia-container-runtime",
                "runtime_type": "oci",
            }
        },
    }
    assert not site.run("crio")["changed"]
    later = site.write("crio_drop_in", text, "site.conf")
    with pytest.raises(GpuFleetError, match="overrides default_runtime"):
        site.run("crio", default_runtime=True)
    later.unlink()
    site.run(state="absent")
    assert site.files() == before


def test_a_restart_waits_for_consent_and_happens_once(site):
    site.start("docker")
    for _ in range(2):
        assert site.run("docker", "containerd")["restart_required"] == ["docker.service"]
    assert site.run("docker", "containerd", restart=True, check=True)["changed"]
    assert site.starts("docker") == 1
    assert site.run("docker", "containerd", restart=True)["restarted"] == ["docker.service"]
    assert not site.run("docker", "containerd", restart=True)["changed"]
    assert site.starts("docker") == 2
    assert not (site.root / "units/containerd.service").exists(), "a stopped runtime stays stopped"


def test_a_restart_by_hand_counts(site):
    site.start("docker")
    site.run("docker")
    site.start("docker")
    assert not site.run("docker", restart=True)["changed"]


def test_a_runtime_that_does_not_start_gets_its_old_file_back(site):
    path = site.write("docker_config", json.dumps(DAEMON))
    before = site.files()
    site.start("docker")
    (site.root / "units/refuse").write_text(str(path))
    with pytest.raises(GpuFleetError, match="Its files were put back, and it runs again"):
        site.run("docker", restart=True)
    assert {name: text for name, text in site.files().items() if "run" not in name.parts} == before
    assert site.starts("docker") == 2


def test_the_guides_example_runs_on_the_oldest_ansible_and_python(site, tmp_path):
    """In check mode, because the role would otherwise install packages on this machine."""
    guide = (ROOT / "docs/container-toolkit.md").read_text()
    play = yaml.safe_load(re.search(r"```yaml\n(.*?)```", guide, re.DOTALL)[1])
    host = {"ansible_connection": "local", "ansible_become": False, "ansible_python_interpreter": OLDEST.node_python}
    variables = {f"container_toolkit_{option}": str(path) for option, path in site.paths.items()}
    variables["container_toolkit_manage_repository"] = "false"
    inventory = {"gpu": {"hosts": {"node": host}}}
    run = run_playbook(tmp_path, play, "--check", "--diff", inventory=inventory, variables=variables, stack=OLDEST)
    assert "Pin: version 1.20.0-1" in run.output
    assert '"default-runtime": "nvidia"' in run.output
    assert site.files() == {}
