"""A node's view of the site's Slurm: its files, its own name in them, and what they say of it."""

from __future__ import annotations

import contextlib
import os
import re
import socket
from pathlib import Path
from typing import Sequence

from .._errors import Invalid
from . import gres, gres_conf, hostlist, nodes
from .conf import Config
from .control import CONFIGLESS_CACHE, Slurm

# The link under /run goes when slurmd stops.
CACHES = (CONFIGLESS_CACHE, "/var/spool/slurmd/conf-cache", "/var/lib/slurm/slurmd/conf-cache")
MOUNTS = "/proc/self/mounts"
_NETWORK_FILE_SYSTEM = re.compile(r"nfs4?|lustre|gpfs|ceph|beegfs|cifs|wekafs|panfs|fuse\.(glusterfs|ceph.*)")
_MIG_TYPE = re.compile(r"[0-9]g\.[0-9]+gb")


def gres_conf_beside(slurm_conf: Config) -> Config:
    return Config(os.path.join(slurm_conf.directory, "gres.conf"), missing_ok=True)


class Site:
    """`configless` is None to find out. `name` is the node's, if the admin gave it, and `fallbacks` are guesses."""

    def __init__(
        self,
        path: str,
        prefix: str | None,
        name: str | None,
        fallbacks: Sequence[str] = (),
        configless: bool | None = None,
    ) -> None:
        cached = next((file for file in (f"{cache}/slurm.conf" for cache in CACHES) if os.path.exists(file)), None)
        self.configless = bool(cached) and not os.path.exists(path) if configless is None else configless
        if self.configless and not cached:
            raise Invalid(f"This configless node has no copy of slurm.conf in {CONFIGLESS_CACHE}. Start slurmd first.")
        self.path = cached if cached and self.configless else path
        self.slurm = Slurm(self.path, prefix)
        self.slurm_conf = Config(self.path)
        known = nodes.by_name(self.slurm_conf)
        self.name = name or nodes.local_name(known, fallbacks) or socket.gethostname()
        if self.name not in known:
            error = nodes.unknown_node(self.name, self.slurm_conf, known)
            raise Invalid(f"{error} If this host has another NodeName, set slurm_gres_node_name.")
        self.definition = known[self.name]
        self.gres = gres.parse(self.definition.get("Gres"))
        self.gres_conf = gres_conf_beside(self.slurm_conf)
        self.lines = gres_conf.lines_for(self.gres_conf, self.name)

    @property
    def shares_gres_conf(self) -> bool:
        # A controller that is a node too has real files, which the configless nodes get.
        served = self.configless or "enable_configless" in self.slurm_conf.words("SlurmctldParameters")
        return served or gres_conf.serves_others(self.gres_conf, self.name) or self._on_network()

    def _on_network(self) -> bool:
        place = Path(os.path.realpath(self.gres_conf.path))
        kinds = {}
        with contextlib.suppress(OSError):
            mounts = (line.split() for line in Path(MOUNTS).read_text(errors="replace").splitlines())
            kinds = {Path(fields[1]): fields[2] for fields in mounts}
        return bool(_NETWORK_FILE_SYSTEM.fullmatch(next((kinds[up] for up in place.parents if up in kinds), "")))

    @property
    def sockets(self) -> tuple[int, int] | None:
        """Sockets and their cores as slurm.conf declares them. None where a socket may be something else to Slurm."""
        words = self.slurm_conf.words("SlurmdParameters") + (self.definition.get("Parameters") or "").lower().split(",")

        def amount(key: str) -> int:
            value = self.definition.get(key) or ""
            return int(value) if re.fullmatch(r"[0-9]{1,6}", value) else 0

        cores = amount("CoresPerSocket")
        sockets = amount("SocketsPerBoard") * (amount("Boards") or 1) or amount("Sockets")
        sockets = sockets or amount("CPUs") // ((cores or 1) * (amount("ThreadsPerCore") or 1))
        return (sockets, cores) if sockets and cores and not any("_as_socket" in word for word in words) else None

    @property
    def fences_devices(self) -> bool:
        """Whether a job can open only its own GPUs, so that their numbers in CUDA_VISIBLE_DEVICES do not matter."""
        cgroup = Config(os.path.join(self.slurm_conf.directory, "cgroup.conf"), missing_ok=True)
        return (
            any(plugin.endswith("cgroup") for plugin in self.slurm_conf.words("TaskPlugin"))
            and cgroup.words("ConstrainDevices") in (["yes"], ["true"], ["1"])
            and cgroup.words("CgroupPlugin") != ["disabled"]
        )

    @property
    def files(self) -> list[tuple[str, ...]]:
        """The device files of each GPU that gres.conf lists."""
        found: list[tuple[str, ...]] = []
        for line in self.lines:
            if (line.get("Name") or "").lower() == "gpu":
                found += ((file,) for file in hostlist.expand(line.get("File") or line.get("Files") or ""))
                found += filter(None, [tuple(hostlist.expand(line.get("MultipleFiles") or ""))])
        return found

    @property
    def cluster_has_mig(self) -> bool:
        return any(_MIG_TYPE.search(definition.get("Gres") or "") for definition in nodes.definitions(self.slurm_conf))

    @property
    def cards(self) -> int:
        """How many cards the node is known to have had. MIG devices only tell of one."""
        gpus = gres.counts(self.gres, ["gpu"])
        whole = sum(amount for (_, kind), amount in gpus.items() if not _MIG_TYPE.search(kind))
        own = (line for line in self.lines if (line.get("Name") or "gpu").lower() == "gpu")
        marks = [cards for cards in map(gres_conf.marked_cards, own) if cards]
        declared = whole + any(_MIG_TYPE.search(kind) for _, kind in gpus)
        # Slurm takes no notice of lines for a node that has no GPUs in slurm.conf.
        return max(marks) if marks else max(declared, len({files[0] for files in self.files}) * bool(gpus))
