"""The example inventory after site: through a reboot, an audit and the removal. The checks run in order."""

import json
import re

import yaml

from support import ROOT
from support.guests import Guest, play, reboot, wait_until

CONTROLLER, LOGIN, NODE1, NODE2, WORKSTATION = GUESTS = [
    Guest(name) for name in ("controller", "login", "node1", "node2", "workstation")
]
GPU_HOSTS = [NODE1, NODE2, WORKSTATION]
SURVEY = (ROOT / "extensions/molecule/site/survey").read_text()
SITE_CONF = (ROOT / "extensions/molecule/slurm/site/slurm.conf").read_text().strip()
# What systemd, Slurm, SSH, the simulator and Ansible write as they run.
THEIRS = re.compile(
    r"/var/log/|/var/lib/(systemd|slurm|munge|gpusim|sudo)/|/var/cache/ldconfig/|/(root|home/admin)/\.ansible"
    r"|/run/(systemd|sudo|user|log|munge|sshd|slurm|dbus|host|credentials)|(/var)?/tmp/systemd-private-"
)
SLURM_CONF_AND_BACKUPS = re.compile(r"/etc/slurm/(slurm\.conf|(slurm|gres)\.conf\.[0-9]{4}-[^/]*~)")
ECC_OFF = """from gpusim.machine import Machine
with Machine().edit() as node:
    node.gpus[0]["ecc"].update(current=False, pending=False)
"""


def run(tmp_path, playbook, *args, **options):
    example = ("--inventory", str(ROOT / "examples/inventory"))
    return play(tmp_path, f"gpufleet.nvidia.{playbook}", *example, *args, gpufleet_batch="100%", **options)


def nodes():
    return CONTROLLER.run("sinfo --noheader --Node --format='%N %t %G'", status=None).splitlines()


def serves_jobs():
    wait_until(lambda: [line.split()[1:2] for line in nodes()] == [["idle"]] * 2)
    job = "timeout 120 srun --chdir=/ --nodes=2 --gres=gpu:a100:2 printenv CUDA_VISIBLE_DEVICES"
    assert [len(line.split(",")) for line in LOGIN.run(job).splitlines()] == [2, 2]


def test_the_node_that_needed_a_reboot_is_in_service_with_the_other():
    assert NODE2.column("ecc") == [True] * 4
    assert ["nvgpufreq" in line for line in nodes()] == [True, False]
    assert len({guest.run("cat /etc/slurm/slurm.conf") for guest in (CONTROLLER, LOGIN, NODE1, NODE2)}) == 1
    assert "gpufleet" in CONTROLLER.run("scontrol show config | grep HealthCheckProgram")
    serves_jobs()


def test_each_host_has_the_roles_of_its_groups():
    probe = "ls /usr/local/bin /etc/systemd/system | grep -Ex 'genv|gpufleet|gpufleet-(apply|record).service' || true"
    found = {guest.name: guest.run(probe).replace("gpufleet-", "").split() for guest in GUESTS}
    assert {name: sorted(files) for name, files in found.items()} == {
        "controller": [],
        "login": [],
        "node1": ["apply.service", "gpufleet", "record.service"],
        "node2": ["apply.service", "gpufleet", "record.service"],
        "workstation": ["apply.service", "genv", "gpufleet"],
    }


def test_after_a_reboot_the_audit_is_clean(tmp_path):
    reboot(*GPU_HOSTS)
    assert [guest.column("power_limit") for guest in GPU_HOSTS] == [[350] * 4, [350] * 4, [315] * 2]
    assert [guest.run("systemctl list-units --failed --quiet 'gpufleet*'") for guest in GPU_HOSTS] == [""] * 3
    serves_jobs()
    run(tmp_path, "audit", gpufleet_audit_strict=True, gpufleet_report_dir=str(tmp_path))
    report = json.loads((tmp_path / "report.json").read_text())["hosts"]
    assert [(row["status"], row["health"]["status"]) for row in report.values()] == [("ok", "pass")] * 3


def test_a_drained_node_is_resumed_only_when_healthy_and_the_others_do_not_change(tmp_path):
    NODE2.run(f"PYTHONPATH=/opt/gpusim python3 -Bc '{ECC_OFF}'; gpusim set 0 remap_failed=true")
    consent = {"gpufleet_drain_ok": True, "gpufleet_reboot_ok": True}
    sick = run(tmp_path, "site", "--limit", "node2", ok=False, **consent)
    row = sick.stats["gpufleet_site"]["node2"]
    assert (row["status"], row["out_of_service"]["phase"]) == ("quarantined", "quarantined")
    assert "could not be remapped" in row["message"]
    assert NODE2.column("ecc") == [True] * 4
    assert nodes()[1].split()[1].startswith("drain")

    NODE2.run("gpusim set 0 remap_failed=false")
    again = run(tmp_path, "site", **consent)
    assert {one["host"] for one in again.events if one["status"] == "changed"} == {"node2"}
    assert {name: row["status"] for name, row in again.stats["gpufleet_site"].items()} == dict.fromkeys(
        ["login", "node1", "node2", "workstation"], "ok"
    )
    serves_jobs()


def test_remove_leaves_nothing_of_ours(tmp_path):
    run(tmp_path, "remove", gpufleet_drain_ok=True)
    # Only the ledger of the board that had a fault stays.
    NODE2.run("cd /var/lib; rm gpufleet/ledger.json; rmdir gpufleet")
    for guest in GUESTS:
        guest.run(f"set -- after\n{SURVEY}")
        lines = guest.run("cd /var/lib/survey; LC_ALL=C comm -3 before after | sed 's/^\\t//'").splitlines()
        paths = {line.partition("\t")[0] for line in lines}
        assert {
            path for path in paths if not THEIRS.match(path) and not SLURM_CONF_AND_BACKUPS.fullmatch(path)
        } == set(), guest.name
        assert not [path for path in paths if "gpufleet" in path], guest.name
        assert guest.run("systemctl list-units --all --quiet 'gpufleet*'") == ""
    # Only one node had nvgpufreq, which split their line.
    split = SITE_CONF.replace("node[1-2] State=UNKNOWN", "node1 State=UNKNOWN\nNodeName=node2 State=UNKNOWN")
    for guest in (CONTROLLER, LOGIN, NODE1, NODE2):
        assert guest.run("cat /etc/slurm/slurm.conf") == f"{split}\nGresTypes=gpu", guest.name
    wait_until(lambda: nodes() == ["node1 idle (null)", "node2 idle (null)"])
    assert len(LOGIN.run("timeout 120 srun --chdir=/ --nodes=2 hostname").split()) == 2


def test_the_simulator_guides_play(tmp_path):
    plays = yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/simulator.md").read_text())[1])
    play(tmp_path, plays, "--inventory", str(ROOT / "examples/inventory"), "--limit", WORKSTATION.name)
    assert WORKSTATION.column("board") == ["h100", "h100", "t4"]
