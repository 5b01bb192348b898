"""Splits the controller's pynvml into the statements that `binding_from_payload` runs on a node."""

from __future__ import annotations

import ast
import functools
import importlib.util
import json
from collections import Counter
from pathlib import Path

from ansible import constants

from ...module_utils._base.files import write_atomically
from ...module_utils._base.locks import LOCK_WAIT, locked
from ...module_utils._base.payload import PAYLOAD_OPTION
from .payload import binding_source, pack


def binding_option() -> dict[str, str | None]:
    """What to add to the arguments of a module that uses NVML."""
    return {PAYLOAD_OPTION: binding_payload()}


@functools.cache
def binding_payload() -> str | None:
    """Made once for a run, and kept in its temporary folder: Ansible loads a routed action in each host's process."""
    kept = Path(constants.DEFAULT_LOCAL_TMP, "gpufleet-pynvml")  # type: ignore[attr-defined]
    with locked(kept.with_suffix(".lock"), LOCK_WAIT):
        if not kept.exists():
            source = binding_source()
            if not source:
                return None
            write_atomically(kept, pack(json.dumps(_statements(source)).encode()).encode())
        return kept.read_text()


def _statements(source: bytes) -> list[tuple[str, str]]:
    text = importlib.util.decode_source(source)
    lines, body = text.split("\n"), ast.parse(text).body
    counts = Counter(map(_defined_name, body))
    statements = []
    for statement in body:
        name = _defined_name(statement)
        # pynvml finds its error codes by looking through its own names, and we set nvmlLib from outside.
        may_wait = counts[name] == 1 and not name.startswith("NVML_ERROR_") and name != "nvmlLib"
        first = (getattr(statement, "decorator_list", None) or [statement])[0]
        statements.append((name if may_wait else "", "\n".join(lines[first.lineno - 1 : statement.end_lineno])))
    return statements


def _defined_name(statement: ast.stmt) -> str:
    if isinstance(statement, ast.Assign) and len(statement.targets) == 1 and isinstance(statement.targets[0], ast.Name):
        return statement.targets[0].id
    return statement.name if isinstance(statement, (ast.FunctionDef, ast.ClassDef)) else ""
