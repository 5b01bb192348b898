"""A case's evidence on the controller: one numbered folder for the fault, and one after each remedy that failed."""

from __future__ import annotations

import base64
import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Sequence, cast

from ...module_utils._base.errors import FileError
from ...module_utils._base.files import make_directory, write_atomically
from ...module_utils._base.store import read_document
from . import summary

if TYPE_CHECKING:
    from ...module_utils._repair.evidence import Evidence, Facts
    from ...module_utils._repair.ladder import Attempt

FACTS, SUMMARY = "evidence.json", "summary.txt"
# The files name users' processes and jobs.
_MODE = 0o640


def require_writable(root: Path) -> None:
    make_directory(root)
    if not os.access(root, os.W_OK | os.X_OK):
        raise FileError(f"The evidence cannot be written to {root}. Set gpufleet_report_dir to a folder of yours.")


class CaseFolder:
    def __init__(self, root: Path, host: str, since: str) -> None:
        self._host, self._since = host, since
        self.path = root / re.sub(r"[^\w.-]", "_", f"{host}-{since.replace('-', '').replace(':', '')}")

    def stages(self) -> list[str]:
        return sorted(path.parent.name for path in self.path.glob(f"*/{FACTS}"))

    def keep(self, stage: str, evidence: Evidence) -> None:
        """The facts come last, so that a stage counts only once it is whole."""
        facts = evidence["facts"]
        files = {os.path.basename(name): base64.b64decode(text) for name, text in evidence["files"].items()}
        files["kernel.log"] = "".join(f"{line}\n" for line in facts["kernel_lines"]).encode()
        files[FACTS] = json.dumps({"version": 1, **facts}, indent=2).encode()
        for name, content in files.items():
            write_atomically(self.path / os.path.basename(stage) / name, content, _MODE)

    def sum_up(self, attempts: Sequence[Attempt], outcome: str) -> None:
        stages = self.stages()
        if stages:
            files = sorted(str(path.relative_to(self.path)) for path in self.path.glob("*/[!.]*"))
            facts = [self._facts(stage) for stage in stages]
            text = summary.page(summary.Story(self._host, self._since, facts, attempts, outcome, files))
            write_atomically(self.path / SUMMARY, text.encode(), _MODE)

    def _facts(self, stage: str) -> Facts:
        return cast("Facts", read_document(self.path / stage / FACTS))
