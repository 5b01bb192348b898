"""What the site wrote on the lines that ours replace, and that ours carry on: Flags= and comments."""

from __future__ import annotations

import collections
from typing import Sequence

from ..conf import gres_conf
from ..conf.gres_conf import COMMENT
from ..conf.line import Line
from ..local_node import device_files
from .devices import Device


def carry_on(
    new: Sequence[str], devices: Sequence[Device], old: Sequence[Line], own_flags: bool
) -> tuple[list[str], bool]:
    """The new lines with the old ones' flags and comments, and whether any flags are the site's.

    `own_flags` says that the admin has chosen the GPUs' flags, which then win.
    """
    on_gpus = [line for line in old if gres_conf.subject(line) == "gpu"]
    flags = ["" if own_flags else _flags_for(device, on_gpus) for device in devices]
    texts = list(new)
    sources: list[list[Line]]
    if texts and texts[0].startswith("AutoDetect="):
        # AutoDetect takes flags from lines that name no file.
        kinds = collections.Counter((device.type, flag) for device, flag in zip(devices, flags) if flag)
        texts[1:1] = (
            f"Name=gpu {f'Type={kind} ' if kind else ''}Count={amount} Flags={flag}"
            for (kind, flag), amount in kinds.items()
        )
        flags_kept, sources = bool(kinds), [[] for _ in range(len(kinds) + 1)]
    else:
        texts[: len(devices)] = (f"{text} Flags={flag}" if flag else text for text, flag in zip(texts, flags))
        flags_kept, sources = any(flags), [_listing(device, on_gpus) for device in devices]
    if sources:
        sources[0] += [line for line in on_gpus if not any(line in lines for lines in sources)]
    for position in range(len(sources), len(texts)):
        sources.append([line for line in old if texts[position].startswith(f"Name={gres_conf.subject(line)} ")])
        flag = _common_flags(sources[-1])
        texts[position] += f" Flags={flag}" if flag else ""
        flags_kept = flags_kept or bool(flag)
    return [_commented(text, lines) for text, lines in zip(texts, sources)], flags_kept


def _listing(device: Device, lines: Sequence[Line]) -> list[Line]:
    return [line for line in lines if any(files[0] == device.files[0] for files in device_files(line))]


def _flags_for(device: Device, lines: Sequence[Line]) -> str:
    named = [line for line in lines if line.get("Name")]
    of_its_type = [line for line in named if (line.get("Type") or "").lower() == device.type.lower()]
    return _common_flags(_listing(device, lines) or of_its_type or named)


def _common_flags(lines: Sequence[Line]) -> str:
    """Flags on a line of ours are the site's only if its mark says so. Otherwise they came from slurm_gres_flags."""
    marked = ((line, gres_conf.mark_of(line)) for line in lines)
    found = {(line.get("Flags") or "") if mark is None or mark.site_flags else "" for line, mark in marked}
    return found.pop() if len(found) == 1 else ""


def _commented(text: str, sources: Sequence[Line]) -> str:
    comments = dict.fromkeys(comment for line in sources for comment in gres_conf.site_comments(line))
    return COMMENT.join([text, *comments])
