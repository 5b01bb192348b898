"""The cluster as converge leaves it, with the hooks in place."""

import re
from pathlib import Path

import yaml

SCENARIO = Path(__file__).parents[1]


def test_a_job_gets_cards_of_the_type_it_asks_for(site):
    boards = [gpu["board"] for gpu in site.gpus("node2")]
    for kind, board in (("v100", "v100"), ("tesla_t4", "t4")):
        assert [boards[int(index)] for index in site.visible(f"--gres=gpu:{kind}:2")] == [board, board]
    assert site.visible("--gres=gpu:a100:4") == ["0", "1", "2", "3"]
    assert site.sh("node2", "cat /var/log/site-prolog.log")


def test_device_files_go_by_minor_and_unsure_cores_are_left_out(site):
    minors = [gpu["minor"] for gpu in site.gpus("node2")]
    text = site.file("node2", "gres.conf")
    assert minors != sorted(minors)
    assert re.findall(r"File=/dev/nvidia(\d+)", text) == list(map(str, minors))
    assert "Cores=" not in text


def test_every_host_has_the_same_slurm_conf_with_the_sites_lines(site):
    (text,) = {slurm_conf for slurm_conf, _ in site.files().values()}
    original = (SCENARIO / "site/slurm.conf").read_text().splitlines()
    assert {line for line in original if not re.match("NodeName=node|Prolog|Epilog", line)} <= set(text.splitlines())


def test_a_node_that_declares_fewer_cores_than_it_has_gets_its_lines(site):
    """The site's config_overrides, which its invented cores need, would hide the error that 24.11 logs about them."""
    edits = "/config_overrides/d; s/Sockets=2 CoresPerSocket=16 ThreadsPerCore=2/CPUs=1/"
    site.sh("node1", f"cp -rT /etc/slurm /tmp/few; sed -i '{edits}' /tmp/few/slurm.conf")
    said = site.sh("node1", "slurmd -V; slurmd -G -f /tmp/few/slurm.conf 2>&1")
    assert re.search(r" 22\.05\.|error: .*differs from hardware.*Core", said)
    values = {"ansible.builtin.import_role": {"name": "gpufleet.nvidia.slurm_gres", "tasks_from": "values"}}
    show = {"name": "Show", "ansible.builtin.debug": {"msg": "{{ slurm_gres_values.gres }}"}}
    play = {"hosts": "node1", "become": True, "gather_facts": False, "tasks": [values, show]}
    assert site.play([play], slurm_gres_conf="/tmp/few/slurm.conf").result("Show")["msg"] == "gpu:a100:4"


def test_a_running_job_outlives_the_playbook_adding_a_gres_type(site):
    job = site.start_job("--gres=gpu:a100:2")
    hooks = yaml.safe_load((SCENARIO / "hooks/vars.yml").read_text())
    run = site.play("gpufleet.nvidia.slurm", slurm_gres_shards_per_gpu=4, **hooks)

    published = {"node": "node1", "gres": "gpu:a100:4,shard:16", "status": "changed", "out_of_service": None}
    assert published.items() <= run.stats["gpufleet_slurm"]["node1"].items()
    assert site.runs(job)
    gres, state, _ = site.node("node1")
    assert ("nvgpufreq:1" in gres, state) == (True, "MIXED")
    assert site.visible("-w node1 --gres=shard:2") in (["2"], ["3"])
