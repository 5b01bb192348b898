"""Our lines in slurm.conf and plugstack.conf, beside the site's own.

A comment above each line of ours says what was there before, so that any copy of the file can be put back by itself.
"""

from __future__ import annotations

import os
import re
from typing import Any, Collection

from .._base.errors import Invalid
from .._base.values import number, quoted
from .._job_hooks.settings import EPILOG, HOOK_TYPES, NVGPUFREQ, PERIODIC, PROLOG, SPANK
from .._slurm.conf import nodes
from .._slurm.conf.editor import ConfFile, Config, read_file
from .._slurm.conf.gres import parse
from .._slurm.conf.hostlist import host_range
from .._slurm.conf.line import Line

KEYS = {PROLOG: "Prolog", EPILOG: "Epilog", PERIODIC: "HealthCheckProgram"}
INTERVAL = "HealthCheckInterval"
# From this release Slurm runs every Prolog= and Epilog= line. Before, it runs only the last.
RUNS_EVERY_LINE = (24, 5)
NO_HOOKS: dict[str, Any] = {"points": [], "tagged": "", "interval": 0}

_MARK = "# gpufleet.nvidia v1"
_MARKED = re.compile(r"\s*# gpufleet\.nvidia v([0-9]+): (?:added (\w+)|replaced (\w+)=(.*?))\s*")
_WILDCARD = re.compile(r"[*?\[]")


class HookConfig:
    """One host's view of the configuration. `directory` holds the scripts that it names, and `plugins` our SPANK's."""

    def __init__(self, config: Config, directory: str, plugins: str) -> None:
        self.config = config
        self._directory = directory
        self._include = f"include {plugins}/*.conf"
        path = os.path.join(config.directory, config.get("PlugStackConfig") or "plugstack.conf")
        self._plugstack = ConfFile(path, read_file(path))

    def script(self, hook_type: str) -> str:
        return os.path.join(self._directory, f"gpufleet-{'healthcheck' if hook_type == PERIODIC else hook_type}")

    def wrapper(self, hook_type: str) -> str:
        return self.script(hook_type) + "-wrapper"

    def named(self, hook_type: str) -> str | None:
        """The script of ours that slurm.conf names."""
        line = self._our_line(hook_type)
        return line.pairs[0].value if line else None

    def site(self, hook_type: str) -> str | None:
        """The site's own command: the one that our wrapper replaced, or else the one that it would replace."""
        key, ours = KEYS[hook_type], self._our_line(hook_type)
        if ours and self.named(hook_type) == self.wrapper(hook_type):
            replaced = self._marks(key).get(ours, (None, None))[1]
            if replaced is None:
                raise Invalid(
                    f"{ours.where} names our wrapper, but the comment that says what it wraps is gone. Put "
                    f"'{_MARK}: replaced {key}=/your/script' on the line above, or name your own script again."
                )
            return replaced
        return None if ours else self.config.get(key) or None

    def joined(self, hook_type: str) -> str | None:
        """Where the site's command is a pattern such as prolog.d/*, a name of ours that it matches."""
        pattern = self.site(hook_type) or ""
        folder, name = os.path.split(pattern)
        if hook_type == PERIODIC or self.named(hook_type) or not os.path.isabs(folder):
            return None
        if _WILDCARD.findall(pattern) != ["*"] or "*" not in name:
            return None
        # Slurm runs the matches in reverse order, and stops at a failure. Ours is the last prolog and the first epilog.
        return os.path.join(
            folder, name.replace("*", "00-gpufleet-prolog" if hook_type == PROLOG else "zz-gpufleet-epilog")
        )

    def has(self, hook_type: str) -> bool:
        if hook_type == SPANK:
            return any(line.text.strip() == self._include for line in self._plugstack.lines)
        joined = self.joined(hook_type)
        return os.path.exists(joined) if joined else bool(self.named(hook_type))

    def needs_every_node(self, hook_type: str) -> bool:
        """Whether adding the hook type makes slurm.conf name a script, which every node then has to have."""
        return hook_type != SPANK and not self.named(hook_type) and not self.joined(hook_type)

    def connect(self, hook_types: Collection[str], every_line: bool, interval: int) -> None:
        """Makes these the hook types where Slurm calls us. `every_line` is whether all daemons are RUNS_EVERY_LINE."""
        for hook_type, key in KEYS.items():
            self.site(hook_type)
            self._drop_stale_marks(key)
            if hook_type not in hook_types:
                self._take_out(key, self._our_line(hook_type))
            elif self.needs_every_node(hook_type):
                self._put_in(hook_type, every_line)
            elif not every_line or hook_type == PERIODIC:
                self._check_both_run(hook_type)
        self._drop_stale_marks(INTERVAL)
        self._set_interval(PERIODIC in hook_types, interval)
        self._set_include(SPANK in hook_types)

    def summary(self) -> dict[str, Any]:
        """All that is ours in these files. Hosts whose summaries are equal agree."""
        line = self._our_interval()
        return {
            "points": [hook_type for hook_type in HOOK_TYPES if self.has(hook_type)],
            "tagged": host_range(self.nvgpufreq_nodes()),
            "interval": int(number(line.pairs[0].value) or 0) if line else 0,
        }

    @property
    def changed(self) -> list[ConfFile]:
        return [*self.config.changed, self._plugstack] if self._plugstack.changed else self.config.changed

    @property
    def periodic_is_off(self) -> bool:
        return not (self.config.get(INTERVAL) or "").strip("0")

    def nvgpufreq_nodes(self) -> set[str]:
        """The nodes that have the gres nvgpufreq."""
        return {
            name
            for definition in nodes.definitions(self.config)
            if any(entry.name == NVGPUFREQ and entry.amount for entry in parse(definition.get("Gres")))
            for name in definition.names
        }

    def set_nvgpufreq_nodes(self, names: Collection[str]) -> None:
        """Makes these the nodes that have the gres nvgpufreq."""
        had, wanted = self.nvgpufreq_nodes(), set(names) & set(nodes.by_name(self.config))
        changes = ((wanted - had, f"{NVGPUFREQ}:1"), (had - wanted, f"{NVGPUFREQ}:0"))
        nodes.set_gres(self.config, {host_range(group): desired for group, desired in changes if group})
        accounted = f"gres/{NVGPUFREQ}" in self.config.words("AccountingStorageTRES")
        if had and not wanted and not accounted and NVGPUFREQ in self.config.words("GresTypes"):
            line = self.config.find("GresTypes")[-1]
            rest = ",".join(name for name in line.pairs[0].value.split(",") if name.lower() != NVGPUFREQ)
            self.config.replace({line: [line.with_value("GresTypes", rest)] if rest else []})

    def _our_line(self, hook_type: str) -> Line | None:
        lines = self.config.find(KEYS[hook_type])
        ours = (self.script(hook_type), self.wrapper(hook_type))
        for line in lines:
            value = line.pairs[0].value
            if value not in ours and os.path.basename(value) in map(os.path.basename, ours):
                raise Invalid(
                    f"{line.where} names {value}, but slurm_hooks_directory is {self._directory}. Set it back, or "
                    "remove the hooks before you change it."
                )
        return next((line for line in lines if line.pairs[0].value in ours), None)

    def _marks(self, key: str) -> dict[Line | None, tuple[Line, str | None]]:
        """For each line below a mark about this key: the mark, and the value that was replaced."""
        lines = self.config.lines()
        marks: dict[Line | None, tuple[Line, str | None]] = {}
        for mark, below in zip(lines, [*lines[1:], None]):
            match = None if mark.key else _MARKED.fullmatch(mark.raw)
            if match and match[1] != "1":
                raise Invalid(f"{mark.where} has format version {match[1]}, and this release reads version 1.")
            if match and (match[2] or match[3]) == key:
                marks[below] = (mark, match[4])
        return marks

    def _drop_stale_marks(self, key: str) -> None:
        """Forgets the marks above lines that the site has since rewritten."""
        for line, (mark, _) in self._marks(key).items():
            value = line.get(key) if line else None
            if value is None or not (key == INTERVAL or os.path.basename(value).startswith("gpufleet-")):
                self.config.remove(mark)

    def _check_both_run(self, hook_type: str) -> None:
        key, ours = KEYS[hook_type], self._our_line(hook_type)
        lines = self.config.find(key)
        if ours and len(lines) > 1 and (ours is not lines[-1] or self.named(hook_type) == self.script(hook_type)):
            raise Invalid(
                f"{lines[-1].where}: there are several {key}= lines, and this Slurm runs only the last. "
                f"Remove ours ({ours.where}) and run the role again, which then calls yours from a wrapper."
            )

    def _put_in(self, hook_type: str, every_line: bool) -> None:
        key, site = KEYS[hook_type], self.site(hook_type)
        if site and every_line and hook_type != PERIODIC:
            lines = self.config.find(key)
            file = self.config.files[(anchor := lines[-1 if hook_type == PROLOG else 0]).path]
            ours = [
                file.new_line(f"{_MARK}: added {key}"),
                file.new_line(f"{key}=x").with_value(key, self.script(hook_type)),
            ]
            after = hook_type == PROLOG and not anchor.is_open
            self.config.replace({anchor: [anchor, *ours] if after else [*ours, anchor]})
        elif site and not os.path.isabs(site):
            raise Invalid(
                f"{self.config.find(key)[-1].where}: {key}={quoted(site)} is no full path, so no wrapper can call it. "
                "Give its full path, or do without this hook (nvgpufreq can use SPANK instead)."
            )
        else:
            self._set(key, self.wrapper(hook_type) if site else self.script(hook_type))

    def _set(self, key: str, value: str) -> None:
        lines = self.config.find(key)
        if lines:
            mark = self.config.files[lines[-1].path].new_line(f"{_MARK}: replaced {key}={lines[-1].get(key)}")
            self.config.replace({lines[-1]: [mark, lines[-1].with_value(key, value)]})
        else:
            self.config.append(f"{_MARK}: added {key}")
            self.config.set(key, value)

    def _take_out(self, key: str, line: Line | None) -> None:
        if line:
            mark, replaced = self._marks(key).get(line, (line, None))
            self.config.replace({mark: [], line: [] if replaced is None else [line.with_value(key, replaced)]})

    def _our_interval(self) -> Line | None:
        return next((line for line in self._marks(INTERVAL) if line and line.get(INTERVAL) is not None), None)

    def _set_interval(self, wanted: bool, seconds: int) -> None:
        ours = self._our_interval()
        if not wanted:
            self._take_out(INTERVAL, ours)
        elif ours and seconds:
            self.config.replace({ours: [ours.with_value(INTERVAL, str(seconds))]})
        # A site that has a program of its own and no interval has turned that program off.
        elif seconds and self.periodic_is_off and not self.site(PERIODIC):
            self._set(INTERVAL, str(seconds))

    def _set_include(self, wanted: bool) -> None:
        # A pattern, because hosts that share this file but lack the plugin would complain of a line that names it.
        file = self._plugstack
        if wanted and not self.has(SPANK):
            file.append(f"{_MARK}: added include")
            file.append(self._include)
        elif not wanted and self.has(SPANK):
            ours = (self._include, f"{_MARK}: added include")
            file.lines = [line for line in file.lines if line.raw.strip() not in ours]
            if not file.lines:
                file.take(None)
