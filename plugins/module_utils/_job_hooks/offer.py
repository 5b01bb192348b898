"""What Slurm's files say of this node's GPUs. To read a large slurm.conf is too slow for each job, so it is cached."""

from __future__ import annotations

import contextlib
import os
import time

from .._base.errors import FileError
from .._base.store import Document
from .._slurm.gres.numbering import Offer
from . import settings

_CACHE = Document("slurm_offer.json", False, source=list, files=dict, offer=list)


def load() -> Offer:
    """Raises Invalid where Slurm's files cannot be read."""
    conf = os.environ.get("SLURM_CONF") or settings.load()["conf"] or "/etc/slurm/slurm.conf"
    node = os.environ.get("SLURMD_NODENAME")
    with contextlib.suppress(FileError):
        cached = _CACHE.load()
        if cached and cached["source"] == [conf, node] and cached["files"] == _stamps(cached["files"]):
            return Offer(*cached["offer"])

    from .._slurm.local_node import LocalNode

    began = time.time_ns()
    local = LocalNode(conf, None, node)
    offer, files = local.offer, _stamps(local.paths)
    if all(stamp is None or stamp < began for stamp in files.values()):  # Or one has changed while it was read.
        with contextlib.suppress(FileError):
            _CACHE.save({"source": [conf, node], "files": files, "offer": list(offer)})
    return offer


def _stamps(paths: dict[str, int | None] | list[str]) -> dict[str, int | None]:
    return {path: os.stat(path).st_ctime_ns if os.path.exists(path) else None for path in paths}
