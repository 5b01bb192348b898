"""The drop-in that makes nvidia-persistenced agree with the policy."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Sequence

from .._base.files import read_bytes
from .parse import Policy

UNIT = "nvidia-persistenced.service"
OURS = "zz-gpufleet.conf"
_FOLDERS = tuple(Path(top, "systemd/system") for top in ("/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"))


def _site_command(folders: Sequence[Path]) -> str | None:
    """ExecStart as the package and the site have it. Among files of one name, the first folder's wins."""
    units = [folder / UNIT for folder in folders if (folder / UNIT).exists()]
    drop_ins = {path.name: path for folder in reversed(folders) for path in (folder / f"{UNIT}.d").glob("*.conf")}
    drop_ins.pop(OURS, None)
    command = None
    for path in [units[0], *(drop_ins[name] for name in sorted(drop_ins))] if units else []:
        text = (read_bytes(path) or b"").decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        text = re.sub(r"\\\n", " ", re.sub(r"(?m)^[ \t]*[#;].*\n?", "", text))
        for value in re.findall(r"(?m)^[ \t]*ExecStart[ \t]*=(.*)$", text):
            command = value.strip()
    return command


def drop_in(policy: Policy, folders: Sequence[Path] = _FOLDERS) -> str | None:
    """None where there is no daemon, or the policy has no one mode for all GPUs: the daemon's flag is for all."""
    mode = policy.base.desired.get("persistence_mode")
    for_all = any(term.field == "all" for term in policy.base.selector)
    if (
        mode is None
        or not for_all
        or any(rule.desired.get("persistence_mode", mode) != mode for rule in policy.overrides)
    ):
        return None
    command = _site_command(folders)
    if not command or not command.split()[0].endswith("nvidia-persistenced"):
        return None  # A site's wrapper script may not take the flag.
    command = re.sub(r"\s+--(no-)?persistence-mode(?!\S)", "", command)
    return (
        "# Managed by the role gpufleet.nvidia.gpu_config.\n"
        f"[Service]\nExecStart=\nExecStart={command} --{'' if mode else 'no-'}persistence-mode\n"
    )
