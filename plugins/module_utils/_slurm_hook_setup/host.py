"""What nodes and controllers have in common: a copy of the configuration, and the scripts that it names."""

from __future__ import annotations

import os
import re
from typing import Any, ContextManager, Mapping, TypedDict

from .._base.errors import Invalid
from .._base.values import quoted
from .._job_hooks import settings
from .._slurm.client import Slurm
from .._slurm.conf import editor, hostlist
from .._slurm.local_node import cached_slurm_conf
from . import scripts, spank
from .hook_config import KEYS, HookConfig


class Result(TypedDict, total=False):
    changed: bool
    files: list[str]
    diff: list[dict[str, str]]
    warnings: list[str]
    # From a node's `prepare`.
    report: dict[str, Any]  # Its name, its hook types, and whether it has the scripts.
    hook_config: dict[str, Any] | None  # What is ours in its configuration. None until slurmd has taken that up.
    unused_scripts: bool
    unit: bool  # Whether it has the boot unit of nvgpufreq.
    has_hook_state: bool
    # From the first controller's `decide`.
    cluster: dict[str, Any]
    missing: str  # The nodes whose lack of the scripts keeps the hooks out of slurm.conf.
    edits: list[str]  # With editing off, what is left to the site, as a unified diff.
    # From a node's `follow`.
    reload: bool


class Host:
    """`result` gathers what was changed, or in check mode what would be."""

    def __init__(self, path: str, directory: str, prefix: str | None, edit: bool, check: bool) -> None:
        if not re.fullmatch(r"/[\w./+@-]*", directory):
            raise Invalid(
                f"slurm_hooks_directory {quoted(directory)} cannot stand in Prolog=. Allowed: a full path of letters, "
                "digits and . / + @ - _."
            )
        cached = None if os.path.exists(path) else cached_slurm_conf()
        self.configless = cached is not None
        self.path = cached or path
        self.directory = os.path.normpath(directory)
        self.prefix = prefix
        self.edit = edit
        self.check = check
        self.slurm = Slurm(self.path, prefix)
        self.result = Result(changed=False, files=[], diff=[], warnings=[])

    def hook_config(self) -> HookConfig:
        return HookConfig(editor.Config(self.path), self.directory, spank.folder())

    def locked(self) -> ContextManager[None]:
        return editor.locked(self.path, self.result["warnings"])

    def note(self, *paths: str) -> None:
        self.result["files"] += paths
        self.result["changed"] |= bool(paths)

    def put(self, files: Mapping[str, str | bytes | None]) -> None:
        self.note(*scripts.sync(files, self.check))

    def put_scripts(self, hook_config: HookConfig) -> None:
        self.put({path: text for path, text in scripts.named_by_slurm(hook_config).items() if text})

    def save(self, hook_config: HookConfig) -> None:
        files = hook_config.changed
        if not self.check:
            editor.save(files)
        self.note(*(file.path for file in files))
        self.result["diff"] += editor.diff(files)

    def follow(self, cluster: Mapping[str, Any]) -> None:
        """Brings this host's files into line with what the first controller decided."""
        wanted = cluster["hook_config"]
        with self.locked():
            hook_config = self.hook_config()
            if set(wanted["points"]) & set(KEYS):
                self.put_scripts(hook_config)
            self.put(scripts.joining(hook_config, wanted["points"]))
            if self.edit and not self.configless:
                hook_config.connect(wanted["points"], cluster["every_line"], wanted["interval"])
                hook_config.set_nvgpufreq_nodes(hostlist.expand(wanted["tagged"]))
                self.save(hook_config)

    def unused_scripts(self, hook_config: HookConfig, in_use: bool) -> list[str]:
        """The scripts that are there, and that neither slurm.conf names nor any role wants."""
        wanted = in_use or any(options["scripts"] for options in settings.load()["features"].values())
        if wanted or any(map(hook_config.named, KEYS)):
            return []
        return [path for path in scripts.named_by_slurm(hook_config) if os.path.exists(path)]

    def tidy(self, cluster: Mapping[str, Any]) -> None:
        self.put(dict.fromkeys(self.unused_scripts(self.hook_config(), cluster["in_use"])))
