"""Slurm's files in memory, GPU facts to plan from, and a reader of slurm.conf that shares no code with the editor."""

import re
import subprocess
from pathlib import Path

from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.client import Slurm
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.conf import nodes
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.conf.editor import Config

A100, T4 = "NVIDIA A100-SXM4-80GB", "Tesla T4"
TWO_SOCKETS = {"sockets": [{"id": 0, "cores": 16, "cpus": "0-15,32-47"}, {"id": 1, "cores": 16, "cpus": "16-31,48-63"}]}


def config(text, name="slurm.conf"):
    return Config(f"/etc/slurm/{name}", {f"/etc/slurm/{name}": text.encode()}.get)


def edited(text, desired_by_node):
    loaded = config(text)
    nodes.set_gres(loaded, desired_by_node)
    return loaded.main.content.decode()


def facts(*names, affinity=None, cpu=TWO_SOCKETS):
    """Minors run against the indices, and neighbours share two NVLinks."""
    count = len(names)
    gpus = [
        {"index": index, "name": name, "minor": count - 1 - index, "pci_bus_id": f"0000:{index:02x}:00.0"}
        for index, name in enumerate(names)
    ]
    links = [["X" if a == b else "NV2" if a // 2 == b // 2 else "SYS" for b in range(count)] for a in range(count)]
    near = [{"index": index, "cpu_affinity": cpus} for index, cpus in enumerate(affinity or [None] * count)]
    return {"error": None, "gpus": gpus, "cpu": cpu, "topology": {"gpus": near, "links": links}}


def split(gpu, *profiles):
    gpu["settings"] = {"mig": True}
    gpu["mig_devices"] = [
        {"profile": profile, "gpu_instance_id": number, "compute_instance_id": 0}
        for number, profile in enumerate(profiles, 1)
    ]


def _expand(text):
    for prefix, ranges in re.findall(r"(?=[^,])([^,\[]*)(?:\[(.*?)\])?", text):
        for piece in ranges.split(","):
            low, _, high = piece.partition("-")
            yield from (
                (prefix + str(n).zfill(len(low)) for n in range(int(low), int(high or low) + 1)) if low else [prefix]
            )


def read_nodes(text):
    """Each node's keys, with defaults filled in and lists shared out."""
    found, defaults = {}, {}
    for line in re.sub(r"\\[ \t]*\r?\n", "", re.sub(r"#[^\r\n]*", "", text)).splitlines():
        if line.lower().split("=")[0].strip() != "nodename":
            continue
        keys = {key.lower(): value.strip('"') for key, value in (pair.split("=", 1) for pair in line.split())}
        names = list(_expand(keys.pop("nodename")))
        if names[0].lower() == "default":
            defaults.update(keys)
            continue
        for place, name in enumerate(names):
            assert name not in found
            node = found[name] = {**defaults, **keys}
            node["gres"] = sorted(filter(None, node.get("gres", "").split(",")))
            for key in {"nodeaddr", "nodehostname", "port"} & set(node):
                values = list(_expand(node[key]))
                node[key] = values[place % len(values)]
    return found


class FakeSlurm(Slurm):
    """Stands in for Slurm's commands, for the states that the scenario's real ones are hard to bring into."""

    def __init__(self, conf="/etc/slurm/slurm.conf", prefix=None):
        super().__init__(conf, prefix)
        self.release = (22, 5)
        self.states = {}
        self.job_lists = [[]]
        self.slurmd_says = None
        self.unreadable = False
        self.orders = []

    def nodes(self, names):
        return {name: self.states[name] for name in names if name in self.states}

    def version(self):
        return self.release

    def jobs(self, name, ended=False):
        return self.job_lists.pop(0) if len(self.job_lists) > 1 else self.job_lists[0]

    def attempt(self, *command, conf=None):
        if command[0] == "slurmd":
            return subprocess.CompletedProcess(command, 0, "", self.slurmd_says(Path(conf).with_name("gres.conf")))
        if command[1] != "show":
            self.orders.append(" ".join(command[1:]))
        return subprocess.CompletedProcess(command, int(self.unreadable), "", "fatal")
