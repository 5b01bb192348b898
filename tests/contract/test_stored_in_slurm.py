"""Today's code on the drain reasons, marked lines and hooks' files that a release left in a Slurm cluster."""

import json
import re

from contract.node import module, role, show

SLURM_CONF, GRES_CONF = "/etc/slurm/slurm.conf", "/etc/slurm/gres.conf"
GRES = {"slurm_gres_types": {"*": "new"}, "slurm_gres_cores": False, "slurm_gres_drain_ok": True}
HOOKS = [role("slurm_nvgpufreq"), role("slurm_health")]


def test_a_node_left_drained_for_its_policy_returns(stored):
    node = stored("drained_for_policy")
    node.set_slurm(jobs=[])
    assert node.slurm["drained"]
    # The GPUs meet this policy, so only the stored record tells that something is left to do.
    consent = {"gpu_config_drain": "slurm", "gpu_config_drain_ok": True}
    run = node.playbook("gpufleet.nvidia.configure", gpu_config_policy={"ecc": True}, **consent)
    assert not node.slurm["drained"]
    assert run.stats["gpufleet_configure"]["node1"]["status"] in ("ok", "changed")


def test_a_node_left_drained_for_its_gres_gets_them_and_returns(stored):
    node = stored("drained_for_gres")
    node.set_slurm(jobs=[])
    assert node.slurm["drained"]
    run = node.playbook("gpufleet.nvidia.slurm", **GRES)
    assert not node.slurm["drained"]
    assert re.findall(r"Type=(\w+)", node.read(GRES_CONF)) == ["new", "new"]
    assert "Gres=gpu:new:2" in node.read(SLURM_CONF)
    published = run.stats["gpufleet_slurm"]["node1"]
    assert {"node": "node1", "gres": "gpu:new:2", "status": "changed"}.items() <= published.items()


def test_the_mark_in_gres_conf_remembers_a_card_that_has_gone(stored):
    node = stored("drained_for_gres", boards=["a100"])
    node.set_slurm(jobs=[], drained=False, reason="")
    # Only the mark on the line that is left still says that there were two.
    node.write(SLURM_CONF, node.read(SLURM_CONF).replace("gpu:old:2", "gpu:old:1"))
    marked = next(line for line in node.read(GRES_CONF).splitlines(keepends=True) if "/dev/nvidia0" in line)
    node.write(GRES_CONF, marked)
    run = node.play(role("slurm_gres"), ok=False, **GRES)
    assert "set gpufleet_expected_gpus: 1" in run.output
    assert node.read(GRES_CONF) == marked


def test_a_drain_for_a_fault_is_not_taken_for_one_of_a_change(stored, release):
    node = stored("drained_for_policy")
    for reason in json.loads((release / "fault_reasons.json").read_text()):
        node.set_slurm(jobs=[], drained=True, reason=reason)
        node.play(role("slurm_gres", "resume"), ok=None, gpu_config_policy={}, gpu_config_plan={"changes": []})
        assert node.slurm["drained"]
        assert node.slurm["reason"] == reason


def test_the_same_hooks_again_leave_slurm_alone(stored):
    node = stored("hooks")
    before = node.read(SLURM_CONF)
    node.play(*HOOKS, slurm_nvgpufreq_enabled=True, slurm_health_enabled=True, slurm_health_drain_on="warn")
    assert node.read(SLURM_CONF) == before
    assert node.slurm["orders"] == []


def test_removing_the_hooks_gives_the_site_its_slurm_conf_back(stored, release):
    node = stored("hooks")
    node.play(*HOOKS, slurm_nvgpufreq_state="absent", slurm_health_state="absent")
    assert node.read(SLURM_CONF) == (release / "site/slurm.conf").read_text()
    assert list(node.path("/etc/slurm").glob("gpufleet-*")) == []


def test_the_health_hook_keeps_its_options(stored):
    node = stored("hooks")
    node.as_slurmd("/etc/slurm/gpufleet-healthcheck")
    assert not node.slurm["drained"]
    # Drift is a warning, which drains only by the stored drain_on.
    node.write("/var/lib/gpufleet/policy.json", json.dumps({"version": 1, "policy": {"power_limit": 300}}))
    node.as_slurmd("/etc/slurm/gpufleet-healthcheck")
    assert node.slurm["drained"]
    assert node.slurm["reason"].startswith("gpufleet health")


def test_a_job_that_began_under_the_release_keeps_its_clocks_and_then_gives_them_back(stored):
    node = stored("hooks_during_job")
    node.play(module("gpu_config", persistence_mode=True, application_clocks={"memory": 1593, "graphics": 1005}))
    assert not [write for write in node.host.writes() if "ApplicationsClocks" in write["call"]]

    assert node.as_slurmd("/etc/slurm/gpufleet-epilog").returncode == 0
    run = node.play(module("gpu_facts"), show("ansible_facts.gpufleet.gpus"))
    gpus = run.result("ansible_facts.gpufleet.gpus")["msg"]
    assert [gpu["settings"]["application_clocks"] for gpu in gpus] == [{"memory": 1593, "graphics": 1200}] * 2
    assert not node.path("/run/nvgpufreq.run").exists()
    assert not node.slurm["drained"]


def test_the_prolog_tells_a_job_what_it_told_before(stored, release):
    node = stored("hooks")
    node.set_slurm(jobs=[7])
    assert node.as_slurmd("/etc/slurm/gpufleet-prolog").returncode == 0
    then = json.loads((release / "nodes/hooks_during_job/run/nvgpufreq.run").read_text())
    assert then.items() <= json.loads(node.read("/run/nvgpufreq.run")).items()
