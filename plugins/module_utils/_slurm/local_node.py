"""A node's view of the site's Slurm: its files, its own name in them, and what they say of it."""

from __future__ import annotations

import contextlib
import os
import re
import socket
from pathlib import Path
from typing import Sequence

from .._base.errors import Invalid
from .client import Slurm
from .conf import gres, gres_conf, hostlist, nodes
from .conf.editor import Config
from .conf.line import Line
from .gres.numbering import MIG_TYPE, Offer, minor_of

# The link under /run goes when slurmd stops.
CACHES = ("/run/slurm/conf", "/var/spool/slurmd/conf-cache", "/var/lib/slurm/slurmd/conf-cache")
MOUNTS = "/proc/self/mounts"
_NETWORK_FILE_SYSTEM = re.compile(r"nfs4?|lustre|gpfs|ceph|beegfs|cifs|wekafs|panfs|fuse\.(glusterfs|ceph.*)")
MAX_DEVICES = 4096


def cached_slurm_conf() -> str | None:
    """The copy that a configless slurmd has fetched from its controller."""
    return next((file for file in (f"{cache}/slurm.conf" for cache in CACHES) if os.path.exists(file)), None)


def gres_conf_beside(slurm_conf: Config) -> Config:
    return Config(os.path.join(slurm_conf.directory, "gres.conf"), missing_ok=True)


def device_files(line: Line) -> list[tuple[str, ...]]:
    """The files of each device on a line of gres.conf."""
    single = hostlist.expand(line.get("File") or line.get("Files") or "")
    several = tuple(hostlist.expand(line.get("MultipleFiles") or ""))
    return [several] if several else [(file,) for file in single]


class LocalNode:
    """`configless` is None to find out. `name` is the node's, if the admin gave it, and `fallbacks` are guesses."""

    def __init__(
        self,
        path: str,
        prefix: str | None,
        name: str | None,
        fallbacks: Sequence[str] = (),
        configless: bool | None = None,
    ) -> None:
        cached = cached_slurm_conf()
        self.configless = bool(cached) and not os.path.exists(path) if configless is None else configless
        if self.configless and not cached:
            raise Invalid(f"This configless node has no copy of slurm.conf in {CACHES[0]}. Start slurmd first.")
        self.path = cached if cached and self.configless else path
        self.slurm = Slurm(self.path, prefix)
        self.slurm_conf = Config(self.path)
        known = nodes.by_name(self.slurm_conf)
        self.name = name or nodes.local_name(known, fallbacks) or socket.gethostname()
        if self.name not in known:
            error = nodes.unknown_node(self.name, self.slurm_conf, known)
            raise Invalid(
                f"{error.message} If this host has another NodeName, set slurm_gres_node_name.", unchanged=True
            )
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
    def paths(self) -> list[str]:
        """The files that all this is read from."""
        return [*self.slurm_conf.files, *self.gres_conf.files, *self._cgroup_conf().files]

    def _cgroup_conf(self) -> Config:
        return Config(os.path.join(self.slurm_conf.directory, "cgroup.conf"), missing_ok=True)

    @property
    def fences_devices(self) -> bool:
        """Whether a job can open only its own GPUs, so that their numbers in CUDA_VISIBLE_DEVICES do not matter."""
        cgroup = self._cgroup_conf()
        return (
            any(plugin.endswith("cgroup") for plugin in self.slurm_conf.words("TaskPlugin"))
            and cgroup.words("ConstrainDevices") in (["yes"], ["true"], ["1"])
            and cgroup.words("CgroupPlugin") != ["disabled"]
        )

    @property
    def files(self) -> list[tuple[str, ...]]:
        """The device files of each GPU that gres.conf lists."""
        return [files for line in self.gpu_lines for files in device_files(line)]

    @property
    def gpu_lines(self) -> list[Line]:
        return [line for line in self.lines if gres_conf.subject(line) == "gpu"]

    @property
    def offer(self) -> Offer:
        listed = [
            ((line.get("Type") or "").lower(), files[0]) for line in self.gpu_lines for files in device_files(line)
        ]
        devices: list[tuple[str, int | None]] = []
        # Slurm goes through the types in the order of slurm.conf, and takes as many of each as that counts.
        for (_, kind), amount in gres.counts(self.gres, ["gpu"]).items():
            own = [device for device in listed if kind.lower() in ("", device[0])][:amount]
            listed = [device for device in listed if device not in own]
            devices += [(kind.lower(), minor_of(file)) for _, file in own]
            devices += [(kind.lower(), None)] * min(amount - len(own), MAX_DEVICES)
        # A line for this node wins over one for all.
        methods = [line.get("AutoDetect") for line in sorted(self.lines, key=lambda line: bool(line.get("NodeName")))]
        autodetect = next(filter(None, reversed(methods)), "off").lower()
        return Offer(autodetect, devices, self._shared_minors(), self.fences_devices)

    def _shared_minors(self) -> list[int] | None:
        if not gres.counts(self.gres, ["shard", "mps"]):
            return []
        listed = [device_files(line) for line in self.lines if gres_conf.subject(line) in ("shard", "mps")]
        minors = [minor_of(files[0]) for devices in listed for files in devices]
        return [minor for minor in minors if minor is not None] if listed and all(listed) else None

    @property
    def cluster_has_mig(self) -> bool:
        return any(MIG_TYPE.search(definition.get("Gres") or "") for definition in nodes.definitions(self.slurm_conf))

    @property
    def cards(self) -> int:
        """How many cards the node is known to have had. MIG devices only tell of one."""
        gpus = gres.counts(self.gres, ["gpu"])
        whole = sum(amount for (_, kind), amount in gpus.items() if not MIG_TYPE.search(kind))
        marks = [mark.cards for mark in map(gres_conf.mark_of, self.gpu_lines) if mark and mark.cards]
        declared = whole + 1 if any(MIG_TYPE.search(kind) for _, kind in gpus) else whole
        # Slurm takes no notice of lines for a node that has no GPUs in slurm.conf.
        listed = len({files[0] for files in self.files}) if gpus else 0
        return max(marks) if marks else max(declared, listed)
