"""The shell scripts between Slurm and gpufleet. Those that slurm.conf names work on a node that has nothing else."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Collection, Mapping

from .._base.edits import Edits, File
from .._base.paths import COMMAND, HOOK_FOLDER
from .._job_hooks.settings import EPILOG, PERIODIC, PROLOG, SAVED_CLOCKS, clock_lock
from .hook_config import KEYS, HookConfig

_HEAD = "#!/bin/sh\n# Written by gpufleet.nvidia, format 1. The next run of its Slurm roles undoes any edit.\n"


def hook_path() -> str:
    return f"{HOOK_FOLDER}/slurm-hook"


def hook() -> str:
    lifted, locks = (shlex.quote(str(path)) for path in (SAVED_CLOCKS.path, clock_lock("0").path.parent))
    return f"""{_HEAD}PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export PATH
# Under SPANK there is no standard input, and the first file opened would take its place.
said=$({shlex.quote(str(COMMAND))} slurm-hook --syslog "$1" 2>&1 </dev/null)
status=$?
if [ "$status" -gt 2 ] || [ -n "$said" ]; then
    logger -t gpufleet -p daemon.err -- "[SLURM-NVGPUFREQ][ERR] $1 ended with status $status: $said"
fi
# 1 is a warning. 2 is a fault of the node. Any other is a fault of gpufleet, and counts while a job has the clocks.
[ "$status" -gt 1 ] || exit 0
[ "$status" -ne 2 ] && [ ! -e {lifted} ] && [ ! -e {locks}/"$SLURM_JOB_ID".json ]
"""


def dispatcher(hook_type: str) -> str:
    path = shlex.quote(hook_path())
    return f"{_HEAD}[ -x {path} ] || exit 0\nexec {path} {'healthcheck' if hook_type == PERIODIC else hook_type}\n"


def wrapper(hook_type: str, ours: str, site: str) -> str:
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
    return _HEAD + order[hook_type]


def named_by_slurm(hook_config: HookConfig) -> dict[str, str | None]:
    """Every script that slurm.conf may come to name, with None for those that it cannot."""
    files: dict[str, str | None] = {}
    for hook_type in KEYS:
        site, joined = hook_config.site(hook_type), hook_config.joined(hook_type)
        files[hook_config.script(hook_type)] = None if joined else dispatcher(hook_type)
        files[hook_config.wrapper(hook_type)] = (
            wrapper(hook_type, hook_config.script(hook_type), site) if site and not joined else None
        )
    return files


def joining(hook_config: HookConfig, hook_types: Collection[str]) -> dict[str, str | None]:
    """Our scripts in the site's prolog and epilog directories, on a host that has those."""
    paths = {hook_type: hook_config.joined(hook_type) for hook_type in KEYS}
    return {
        path: dispatcher(hook_type) if hook_type in hook_types else None
        for hook_type, path in paths.items()
        if path and Path(path).parent.is_dir()
    }


def sync(files: Mapping[str, str | bytes | None], check: bool) -> list[str]:
    """Writes each file, or removes it for None. Returns those that differed."""
    return [str(path) for path in Edits({Path(name): _file(text) for name, text in files.items()}).apply(check)]


def _file(text: str | bytes | None) -> File | None:
    if text is None:
        return None
    content = text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text
    return File(content, 0o755 if content.startswith(b"#!") else 0o644)
