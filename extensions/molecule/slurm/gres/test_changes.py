"""One cluster through a series of changes. Each test starts from what the one before it left."""

import re

import yaml

from support import ROOT

TYPES = {"*A100*": "a100", "*V100*": "v100", "*T4*": "t4"}
OURS = "gpufleet: GPU configuration"
MIG = {"overrides": [{"gpus": [0], "mig": {"3g.40gb": 2}}]}


def failure(run, host):
    return run.result(run.tasks("failed", host)[-1], host)["msg"]


def status(run, host):
    return run.result("Set the result", host)["ansible_facts"]["slurm_gres_result"]["status"]


def test_a_new_type_needs_consent_and_a_lost_gpu_changes_nothing(site):
    before = site.files()
    site.sh("node1", "gpusim fault lost --gpu 1")
    run = site.play(ok=False, slurm_gres_types=TYPES, slurm_gres_drain_ok="false")
    site.sh("node1", "gpusim fault clear; gpusim reboot")

    assert "only written from healthy GPUs" in failure(run, "node1")
    assert "slurm_gres_drain_ok" in failure(run, "node2")
    assert site.files() == before
    assert [site.node(name)[1] for name in ("node1", "node2")] == ["IDLE", "IDLE"]


def test_shards_stay_while_a_newer_slurm_remembers_jobs_that_held_them(site):
    assert site.sh("controller", "squeue -h -t all -w node1")
    if "22.05" not in site.sh("controller", "scontrol --version"):
        options = {"slurm_gres_shards_per_gpu": 0, "slurm_gres_drain_ok": True, "slurm_gres_drain_timeout": 1}
        run = site.play("role.yml", "--limit=node1", **options)
        assert (status(run, "node1"), "MinJobAge" in run.output) == ("deferred", True)
        assert "shard" in site.node("node1")[0]
        site.sh("controller", "scontrol update nodename=node1 state=resume")
    for host in ("controller", "node1", "node2"):
        site.sh(host, "echo MinJobAge=2 >>/etc/slurm/slurm.conf")
    site.restart("controller", "node1", "node2")
    site.until('test -z "$(squeue -h -t all)"')


def test_a_busy_node_is_deferred_while_a_node_that_the_admin_drained_changes_and_stays_out(site):
    job = site.start_job("--gres=gpu:tesla_t4:1")
    site.sh("controller", "scontrol update nodename=node1 state=drain reason='new fan'")
    site.sh("node1", "/mnt/scenario/site/add-sockets")
    old = site.file("node2", "gres.conf")
    run = site.play(
        slurm_gres_types=TYPES, slurm_gres_shards_per_gpu=0, slurm_gres_drain_ok=True, slurm_gres_drain_timeout=1
    )

    assert (status(run, "node1"), status(run, "node2")) == ("changed", "deferred")
    assert site.runs(job)
    assert site.file("node2", "gres.conf") == old
    assert site.node("node2")[1:] == ("MIXED+DRAIN", "gpufleet: gres change")
    assert site.node("node1") == ("gpu:a100:4", "IDLE+DRAIN", "new fan")
    site.sh("controller", "scontrol update nodename=node1 state=resume")


def test_cores_cover_whole_sockets_in_slurms_numbering(site):
    assert re.findall(r"Cores=(\S+)", site.file("node1", "gres.conf")) == ["0-15", "0-15", "16-31", "16-31"]
    assert "Gres=gpu:a100:4(S:0-1)" in site.sh("controller", "scontrol show node node1")


def test_the_next_run_finishes_the_deferred_node_and_moves_to_one_shared_file(site):
    site.play(slurm_gres_types=TYPES, slurm_gres_shards_per_gpu=0, slurm_gres_drain_ok=True, slurm_gres_layout="shared")

    assert site.node("node2") == ("gpu:v100:2,gpu:t4:2", "IDLE", "")
    assert site.visible("--gres=gpu:t4:2") == ["2", "3"]
    (shared,) = {gres_conf for _, gres_conf in site.files().values()}
    assert [line.split()[0] for line in shared.splitlines()] == ["NodeName=node1"] * 4 + ["NodeName=node2"] * 4


def test_a_node_that_does_not_register_gets_its_old_files_back_and_the_other_keeps_the_new(site):
    # This slurmd reads another copy of the files than the admin believes.
    site.sh("node2", "cp -r /etc/slurm /etc/old; echo 'SLURMD_OPTIONS=\"-f /etc/old/slurm.conf\"' >/etc/default/slurmd")
    site.restart("node2")
    job = site.start_job("--gres=gpu:t4:1")
    run = site.play(ok=False, slurm_gres_types=TYPES, slurm_gres_mps_per_gpu=100)

    assert re.search("node2 did not register.*gres/mps count.*The old files are back", failure(run, "node2"))
    assert status(run, "node1") == "changed"
    for slurm_conf, gres_conf in site.files().values():
        assert re.findall(r"(?m)^NodeName=(\w+) .*mps", f"{slurm_conf}\n{gres_conf}") == ["node1", "node1"]
    assert site.node("node2") == ("gpu:v100:2,gpu:t4:2", "MIXED", "")
    assert site.runs(job)


def test_a_configless_node_changes_while_the_other_is_down(site):
    for host in ("controller", "node1"):
        site.sh(host, "echo SlurmctldParameters=enable_configless >>/etc/slurm/slurm.conf")
        site.sh(host, "echo RebootProgram=/bin/true >>/etc/slurm/slurm.conf")
    site.sh("node2", "rm -r /etc/slurm/*.conf; echo 'SLURMD_OPTIONS=\"--conf-server controller\"' >/etc/default/slurmd")
    site.sh("node2", "sed -i /ConditionPathExists/d /lib/systemd/system/slurmd.service; systemctl daemon-reload")
    site.restart("controller", "node2")
    before = site.file("controller", "gres.conf")
    run = site.play(ok=False, down="node1", slurm_gres_types=TYPES, slurm_gres_shards_per_gpu=2)

    assert run.tasks("unreachable", "node1")
    assert status(run, "node2") == "changed"
    after = site.file("controller", "gres.conf").splitlines()
    assert [line for line in after if "node1" in line] == [line for line in before.splitlines() if "node1" in line]
    assert site.file("node2", "gres.conf") == ""
    assert (
        site.sh("controller", "timeout 200 srun -w node2 --gres=shard:1 printenv SLURM_SHARDS_ON_NODE", "alice") == "1"
    )


def test_the_guides_play_gives_the_values_and_a_stale_copy_catches_up(site):
    values = yaml.safe_load(re.search(r"(?s)```yaml\n(- .*?)```", (ROOT / "docs/slurm.md").read_text())[1])
    sync = {"ansible.builtin.import_role": {"name": "gpufleet.nvidia.slurm_gres", "tasks_from": "sync"}}
    run = site.play([*values, {"hosts": "gpu", "become": True, "gather_facts": False, "tasks": [sync]}])

    said = run.result("Show what the template needs", "node2")["msg"]
    assert said == "NodeName=node2 Gres=gpu:v100:2,gpu:tesla_t4:2,shard:8"
    assert "gpu:t4:2,shard:8" in site.file("node1", "slurm.conf")


def test_mig_is_refused_where_slurm_cannot_schedule_it(site):
    # Slurm 22.05 cannot have MIG beside shards or MPS.
    for host in ("controller", "node1"):
        site.sh(host, r"sed -Ei '/Name=(shard|mps)/d; s/,(shard|mps)(:[0-9]+)?//g' /etc/slurm/*.conf")
    site.restart("controller", "node1", "node2")
    before = site.gpus("node1")
    run = site.play("configure.yml", "--limit=node1", ok=False, gpu_config_policy=MIG)

    assert "slurm-wlm-nvml-plugin" in failure(run, "node1")
    assert (site.gpus("node1"), site.node("node1")[1]) == (before, "IDLE")


def test_after_a_failed_mig_change_the_node_stays_drained(site):
    site.sh("node1", "umount /sys/devices/system/cpu; /mnt/scenario/site/add-nvml")
    site.sh("node1", "for gpu in 0 1 2 3; do gpusim set $gpu 'cpu_affinity=\"0\"'; done")
    site.sh("node1", "mv /proc/driver/nvidia-caps/mig-minors /tmp")
    run = site.play("configure.yml", "--limit=node1", ok=False, gpu_config_policy=MIG)

    assert "does not accept AutoDetect=nvml" in failure(run, "node1")
    assert len(site.gpus("node1")[0]["mig_instances"]) == 2
    assert site.node("node1")[1:] == ("IDLE+DRAIN", OURS)
    site.sh("node1", "mv /tmp/mig-minors /proc/driver/nvidia-caps")


def test_the_next_run_finishes_the_mig_change_and_jobs_get_mig_devices(site):
    site.play("configure.yml", "--limit=node1", gpu_config_policy=MIG)

    gres, state, _ = site.node("node1")
    kind = re.fullmatch(r"gpu:(a100_3g\.(?:39|40)gb):2", gres.replace("gpu:a100:3", "").strip(","))[1]
    assert ("gpu:a100:3" in gres, state) == (True, "IDLE")
    devices = site.visible(f"--gres=gpu:{kind}:2")
    assert len(set(devices)) == 2
    assert all(device.startswith("MIG-") for device in devices)
    assert "NodeName=node2 Name=gpu" in site.file("controller", "gres.conf")


def test_turning_mig_off_is_one_flow(site):
    site.play("configure.yml", "--limit=node1", gpu_config_policy={"mig": False})

    assert site.node("node1")[:2] == ("gpu:a100:4", "IDLE")
    assert not site.gpus("node1")[0]["mig"]
    assert "AutoDetect" not in site.file("node1", "gres.conf")


def test_ecc_waits_for_jobs_or_leaves_the_reboot_to_slurm(site):
    jobs = [site.start_job(f"-w {node}") for node in ("node1", "node2")]
    mode = "{{ 'reboot_asap' if inventory_hostname == 'node2' else 'wait' }}"
    run = site.play(
        "configure.yml", gpu_config_policy={"ecc": False}, slurm_gres_drain_mode=mode, slurm_gres_drain_timeout=1
    )

    assert all(map(site.runs, jobs))
    assert "Reboot" not in run.tasks("changed")
    assert site.node("node1")[1:] == ("MIXED+DRAIN", OURS)
    assert {"REBOOT_REQUESTED", "DRAIN"} <= set(site.node("node2")[1].split("+"))
    assert [{gpu["ecc_pending"] for gpu in site.gpus(node)} for node in ("node1", "node2")] == [{True}, {False}]
    site.sh("controller", "scontrol cancel_reboot node2")


def test_once_its_jobs_have_ended_the_deferred_node_reboots_and_is_resumed(site):
    run = site.play("configure.yml", "--limit=node1", gpu_config_policy={"ecc": False})

    assert "Reboot" in run.tasks("changed")
    assert {gpu["ecc"] for gpu in site.gpus("node1")} == {False}
    assert site.node("node1")[1:] == ("IDLE", "")
    assert len(site.visible("-w node1 --gres=gpu:2")) == 2


def test_absent_takes_our_gres_away(site):
    site.play(slurm_gres_state="absent", slurm_gres_drain_ok=True)

    assert [site.node(name)[:2] for name in ("node1", "node2")] == [("(null)", "IDLE")] * 2
    for slurm_conf, gres_conf in site.files().values():
        assert ("Gres=" in slurm_conf, gres_conf) == (False, "")
