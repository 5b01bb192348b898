"""What nodes and controllers have in common: a copy of the configuration, and the scripts that it names."""

from __future__ import annotations

import os
import re
from typing import Any, Mapping

from .._errors import Invalid
from .._slurm import conf, hostlist
from .._slurm.control import CONFIGLESS_CACHE, Slurm
from .._text import shown
from . import scripts, settings, spank
from .wiring import KEYS, Wiring


class Host:
    """`result` gathers what was changed, or in check mode what would be."""

    def __init__(self, path: str, directory: str, prefix: str | None, edit: bool, check: bool) -> None:
        if not re.fullmatch(r"/[\w./+@-]*", directory):
            raise Invalid(
                f"slurm_hooks_directory {shown(directory)} cannot stand in Prolog=. Allowed: a full path of letters, "
                "digits and . / + @ - _."
            )
        cached = os.path.join(CONFIGLESS_CACHE, "slurm.conf")
        self.configless = not os.path.exists(path) and os.path.exists(cached)
        self.path = cached if self.configless else path
        self.directory = os.path.normpath(directory)
        self.prefix = prefix
        self.edit = edit
        self.check = check
        self.slurm = Slurm(self.path, prefix)
        self.result: dict[str, Any] = {"changed": False, "files": [], "diff": [], "warnings": []}

    def wiring(self) -> Wiring:
        return Wiring(conf.Config(self.path), self.directory, spank.folder())

    def note(self, *paths: str) -> None:
        self.result["files"] += paths
        self.result["changed"] |= bool(paths)

    def put(self, files: Mapping[str, str | bytes | None]) -> None:
        self.note(*scripts.sync(files, self.check))

    def put_scripts(self, wiring: Wiring) -> None:
        self.put({path: text for path, text in scripts.named_by_slurm(wiring).items() if text})

    def save(self, wiring: Wiring) -> None:
        files = wiring.changed
        if not self.check:
            conf.save(files)
        self.note(*(file.path for file in files))
        self.result["diff"] += conf.diff(files)

    def follow(self, cluster: Mapping[str, Any]) -> None:
        """Brings this host's files into line with what the first controller decided."""
        wanted = cluster["wiring"]
        with conf.locked(self.path):
            wiring = self.wiring()
            if set(wanted["points"]) & set(KEYS):
                self.put_scripts(wiring)
            self.put(scripts.joining(wiring, wanted["points"]))
            if self.edit and not self.configless:
                wiring.connect(wanted["points"], cluster["every_line"], wanted["interval"])
                wiring.tag(hostlist.expand(wanted["tagged"]))
                self.save(wiring)

    def spare_scripts(self, wiring: Wiring, in_use: bool) -> list[str]:
        """The scripts that are there, and that neither slurm.conf names nor any role wants."""
        wanted = in_use or any(options["scripts"] for options in settings.load()["features"].values())
        if wanted or any(map(wiring.named, KEYS)):
            return []
        return [path for path in scripts.named_by_slurm(wiring) if os.path.exists(path)]

    def tidy(self, cluster: Mapping[str, Any]) -> None:
        self.put(dict.fromkeys(self.spare_scripts(self.wiring(), cluster["in_use"])))
