"""Our lines in slurm.conf and plugstack.conf, beside the site's own.

A comment above each line of ours says what was there before, so that any copy of the file can be put back by itself.
"""

from __future__ import annotations

import os
import re
from typing import Any, Collection

from .._errors import Invalid
from .._slurm import hostlist, nodes
from .._slurm.conf import ConfFile, Config, read_file
from .._slurm.gres import parse
from .._slurm.line import Line
from .._text import number, shown
from .settings import EPILOG, NVGPUFREQ, PERIODIC, POINTS, PROLOG, SPANK

KEYS = {PROLOG: "Prolog", EPILOG: "Epilog", PERIODIC: "HealthCheckProgram"}
INTERVAL = "HealthCheckInterval"
# From this release Slurm runs every Prolog= and Epilog= line. Before, it runs only the last.
RUNS_EVERY_LINE = (24, 5)
UNWIRED: dict[str, Any] = {"points": [], "tagged": "", "interval": 0}

_MARK = "# gpufleet.nvidia v1"
_MARKED = re.compile(r"\s*# gpufleet\.nvidia v([0-9]+): (?:added (\w+)|replaced (\w+)=(.*?))\s*")
_WILDCARD = re.compile(r"[*?\[]")


class Wiring:
    """One host's view of the configuration. `directory` holds the scripts that it names, and `plugins` our SPANK's."""

    def __init__(self, config: Config, directory: str, plugins: str) -> None:
        self.config = config
        self._directory = directory
        self._include = f"include {plugins}/*.conf"
        path = os.path.join(config.directory, config.get("PlugStackConfig") or "plugstack.conf")
        self._plugstack = ConfFile(path, read_file(path))

    def script(self, point: str) -> str:
        return os.path.join(self._directory, f"gpufleet-{'healthcheck' if point == PERIODIC else point}")

    def wrapper(self, point: str) -> str:
        return self.script(point) + "-wrapper"

    def named(self, point: str) -> str | None:
        """The script of ours that slurm.conf names."""
        line = self._our_line(point)
        return line.pairs[0].value if line else None

    def site(self, point: str) -> str | None:
        """The site's own command: the one that our wrapper replaced, or else the one that it would replace."""
        key, ours = KEYS[point], self._our_line(point)
        if ours and self.named(point) == self.wrapper(point):
            replaced = self._marks(key).get(ours, (None, None))[1]
            if replaced is None:
                raise Invalid(
                    f"{ours.where} names our wrapper, but the comment that says what it wraps is gone. Put "
                    f"'{_MARK}: replaced {key}=/your/script' on the line above, or name your own script again."
                )
            return replaced
        return None if ours else self.config.get(key) or None

    def joined(self, point: str) -> str | None:
        """Where the site's command is a pattern such as prolog.d/*, a name of ours that it matches."""
        pattern = self.site(point) or ""
        folder, name = os.path.split(pattern)
        if point == PERIODIC or self.named(point) or not os.path.isabs(folder):
            return None
        if _WILDCARD.findall(pattern) != ["*"] or "*" not in name:
            return None
        # Slurm runs the matches in reverse order, and stops at a failure. Ours is the last prolog and the first epilog.
        return os.path.join(
            folder, name.replace("*", "00-gpufleet-prolog" if point == PROLOG else "zz-gpufleet-epilog")
        )

    def has(self, point: str) -> bool:
        if point == SPANK:
            return any(line.text.strip() == self._include for line in self._plugstack.lines)
        joined = self.joined(point)
        return os.path.exists(joined) if joined else bool(self.named(point))

    def needs_every_node(self, point: str) -> bool:
        """Whether adding the point makes slurm.conf name a script, which every node then has to have."""
        return point != SPANK and not self.named(point) and not self.joined(point)

    def connect(self, points: Collection[str], every_line: bool, interval: int) -> None:
        """Makes these the points where Slurm calls us. `every_line` is whether all daemons are RUNS_EVERY_LINE."""
        for point, key in KEYS.items():
            self.site(point)
            self._drop_stale_marks(key)
            if point not in points:
                self._take_out(key, self._our_line(point))
            elif self.needs_every_node(point):
                self._put_in(point, every_line)
            elif not every_line or point == PERIODIC:
                self._check_both_run(point)
        self._drop_stale_marks(INTERVAL)
        self._set_interval(PERIODIC in points, interval)
        self._set_include(SPANK in points)

    def summary(self) -> dict[str, Any]:
        """All that is ours in these files. Hosts whose summaries are equal agree."""
        line = self._our_interval()
        return {
            "points": [point for point in POINTS if self.has(point)],
            "tagged": host_range(self.tagged()),
            "interval": int(number(line.pairs[0].value) or 0) if line else 0,
        }

    @property
    def changed(self) -> list[ConfFile]:
        return [*self.config.changed, *[self._plugstack] * self._plugstack.changed]

    @property
    def periodic_is_off(self) -> bool:
        return not (self.config.get(INTERVAL) or "").strip("0")

    def tagged(self) -> set[str]:
        """The nodes that have the gres nvgpufreq."""
        return {
            name
            for definition in nodes.definitions(self.config)
            if any(entry.name == NVGPUFREQ and entry.amount for entry in parse(definition.get("Gres")))
            for name in definition.names
        }

    def tag(self, names: Collection[str]) -> None:
        """Makes these the nodes that have the gres nvgpufreq."""
        had, wanted = self.tagged(), set(names) & set(nodes.by_name(self.config))
        changes = ((wanted - had, f"{NVGPUFREQ}:1"), (had - wanted, f"{NVGPUFREQ}:0"))
        nodes.set_gres(self.config, {host_range(group): wish for group, wish in changes if group})
        accounted = f"gres/{NVGPUFREQ}" in self.config.words("AccountingStorageTRES")
        if had and not wanted and not accounted and NVGPUFREQ in self.config.words("GresTypes"):
            line = self.config.find("GresTypes")[-1]
            rest = ",".join(name for name in line.pairs[0].value.split(",") if name.lower() != NVGPUFREQ)
            self.config.replace({line: [line.with_value("GresTypes", rest)] if rest else []})

    def _our_line(self, point: str) -> Line | None:
        lines = self.config.find(KEYS[point])
        ours = (self.script(point), self.wrapper(point))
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

    def _check_both_run(self, point: str) -> None:
        key, ours = KEYS[point], self._our_line(point)
        lines = self.config.find(key)
        if ours and len(lines) > 1 and (ours is not lines[-1] or self.named(point) == self.script(point)):
            raise Invalid(
                f"{lines[-1].where}: there are several {key}= lines, and this Slurm runs only the last. "
                f"Remove ours ({ours.where}) and run the role again, which then calls yours from a wrapper."
            )

    def _put_in(self, point: str, every_line: bool) -> None:
        key, site = KEYS[point], self.site(point)
        if site and every_line and point != PERIODIC:
            lines = self.config.find(key)
            file = self.config.files[(anchor := lines[-1 if point == PROLOG else 0]).path]
            ours = [
                file.new_line(f"{_MARK}: added {key}"),
                file.new_line(f"{key}=x").with_value(key, self.script(point)),
            ]
            after = point == PROLOG and not anchor.is_open
            self.config.replace({anchor: [anchor, *ours] if after else [*ours, anchor]})
        elif site and not os.path.isabs(site):
            raise Invalid(
                f"{self.config.find(key)[-1].where}: {key}={shown(site)} is no full path, so a wrapper cannot call it. "
                "Give its full path, or do without this hook (nvgpufreq can use SPANK instead)."
            )
        else:
            self._set(key, self.wrapper(point) if site else self.script(point))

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


def host_range(names: Collection[str]) -> str:
    return hostlist.compress(sorted(names, key=hostlist.natural))
