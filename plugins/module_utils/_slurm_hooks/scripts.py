"""The shell scripts between Slurm and gpufleet. Those that slurm.conf names work on a node that has nothing else."""

from __future__ import annotations

import contextlib
import shlex
import stat
from pathlib import Path
from typing import Collection, Mapping

from .._files import read_bytes, remove, write_atomically
from .clocks import LOAN
from .settings import EPILOG, PERIODIC, PROLOG
from .wiring import KEYS, Wiring

LIBRARY = "/usr/local/lib/gpufleet"
TOOL = "/usr/local/bin/gpufleet"

_HEAD = "#!/bin/sh\n# Written by gpufleet.nvidia, format 1. The next run of its Slurm roles undoes any edit.\n"


def hook_path() -> str:
    return f"{LIBRARY}/slurm-hook"


def hook() -> str:
    return f"""{_HEAD}PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export PATH
# Under SPANK there is no standard input, and the first file opened would take its place.
said=$({shlex.quote(TOOL)} slurm-hook --syslog "$1" 2>&1 </dev/null)
status=$?
if [ "$status" -gt 2 ] || [ -n "$said" ]; then
    logger -t gpufleet -p daemon.err -- "[SLURM-NVGPUFREQ][ERR] $1 ended with status $status: $said"
fi
# 1 is a warning. 2 is a fault of the node. Any other is a fault of gpufleet, and counts while clocks are lifted.
[ "$status" -le 1 ] || {{ [ "$status" -ne 2 ] && [ ! -e {shlex.quote(str(LOAN.path))} ]; }}
"""


def dispatcher(point: str) -> str:
    path = shlex.quote(hook_path())
    return f"{_HEAD}[ -x {path} ] || exit 0\nexec {path} {'healthcheck' if point == PERIODIC else point}\n"


def wrapper(point: str, ours: str, site: str) -> str:
    """Runs both. The site's script gets Slurm's environment untouched, and its exit status counts as before."""
    ours, site = shlex.quote(ours), shlex.quote(site)
    theirs = f"""
# As Slurm would: every match of a pattern, in reverse order, until one fails.
site() (
    pattern={site} IFS=
    set --
    for script in $pattern; do set -- "$script" "$@"; done
    for script; do "$script" || exit; done
)
"""
    order = {
        PROLOG: f"{theirs}site || exit\nexec {ours}\n",
        EPILOG: f'{theirs}{ours}\nstatus=$?\nsite || exit\nexit "$status"\n',
        PERIODIC: f"{ours}\nexec {site}\n",
    }
    return _HEAD + order[point]


def named_by_slurm(wiring: Wiring) -> dict[str, str | None]:
    """Every script that slurm.conf may come to name, with None for those that it cannot."""
    files: dict[str, str | None] = {}
    for point in KEYS:
        site, joined = wiring.site(point), wiring.joined(point)
        files[wiring.script(point)] = None if joined else dispatcher(point)
        files[wiring.wrapper(point)] = wrapper(point, wiring.script(point), site) if site and not joined else None
    return files


def joining(wiring: Wiring, points: Collection[str]) -> dict[str, str | None]:
    """Our scripts in the site's prolog and epilog directories, on a host that has those."""
    paths = {point: wiring.joined(point) for point in KEYS}
    return {
        path: dispatcher(point) if point in points else None
        for point, path in paths.items()
        if path and Path(path).parent.is_dir()
    }


def sync(files: Mapping[str, str | bytes | None], check: bool) -> list[str]:
    """Writes each file, or removes it for None. Returns those that differed."""
    changed = []
    for name, text in files.items():
        path = Path(name)
        content = text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text
        mode = 0o755 if content and content.startswith(b"#!") else 0o644
        if read_bytes(path) == content and (content is None or stat.S_IMODE(path.stat().st_mode) == mode):
            continue
        changed.append(name)
        if check:
            continue
        if content is not None:
            write_atomically(path, content, mode)
            continue
        remove(path)
        for folder in (folder for folder in path.parents if f"{folder}/".startswith(f"{LIBRARY}/")):
            with contextlib.suppress(OSError):
                folder.rmdir()
    return changed
