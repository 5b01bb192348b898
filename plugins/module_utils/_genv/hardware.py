"""The machine's GPUs as genv would list them."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Mapping, NamedTuple

from .._base.process import ProgramError, run_program
from .._base.values import quoted
from .folder import DEVICES
from .state import State


class Hardware(NamedTuple):
    """Each GPU's memory in MiB, or None and the reason."""

    memory_mib: list[int] | None
    error: str | None = None
    in_mig_mode: tuple[int, ...] = ()

    def problems(self) -> list[str]:
        found = [f"genv's list of GPUs was not checked, and a GPU may be lost: {self.error}"] if self.error else []
        return found + [f"GPU {index} is in MIG mode, so genv does not hand it out." for index in self.in_mig_mode]


def ask(environment: Mapping[str, str]) -> Hardware:
    """Asks nvidia-smi with the site's variables, since that is where genv's own list comes from."""
    query = ["nvidia-smi", "--query-gpu=memory.total,mig.mode.current", "--format=csv,noheader,nounits"]
    try:
        answer = run_program(query, seconds=30, env={**environment, "GENV_BYPASS": "1"})
    except ProgramError as error:
        return Hardware(None, str(error))
    if not re.fullmatch(r"(\s*[0-9]+, .*\n)+", answer):
        return Hardware(None, f"nvidia-smi gives the GPUs' memory as {quoted(answer)}, and genv needs numbers.")
    rows = [line.strip().split(", ", 1) for line in answer.splitlines()]
    in_mig_mode = tuple(index for index, (_, mode) in enumerate(rows) if mode == "Enabled")
    return Hardware([int(memory) for memory, _ in rows], in_mig_mode=in_mig_mode)


def mismatch(path: Path, state: State, found: Hardware) -> str | None:
    """How devices.json differs from the hardware, if both are known and it does."""
    if state.memory_mib is None or found.memory_mib is None or state.memory_mib == found.memory_mib:
        return None
    return (
        f"{path / DEVICES} lists {len(state.memory_mib)} GPUs with {state.memory_mib} MiB, but the machine has"
        f" {len(found.memory_mib)} with {found.memory_mib} MiB."
    )
