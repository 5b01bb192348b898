"""The action that sends the controller's pynvml along with a module, so that a node needs only Python."""

from __future__ import annotations

import ast
import base64
import collections
import importlib.util
import json
import re
import zlib
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._binding import ARGUMENT

_TOO_OLD = re.compile(r"future feature annotations is not defined|Ansible requires (a minimum of )?Python")


def binding_source() -> bytes | None:
    spec = importlib.util.find_spec("pynvml")
    # The unrelated PyPI project "pynvml" is a package of that name. NVIDIA's is a single file.
    if spec is None or spec.submodule_search_locations or not spec.origin:
        return None
    return Path(spec.origin).read_bytes()


def pack(content: bytes | None) -> str | None:
    return base64.b64encode(zlib.compress(content)).decode() if content else None


def _defined(node: ast.stmt) -> str:
    if isinstance(node, ast.Assign) and len(node.targets) == 1 and isinstance(node.targets[0], ast.Name):
        return node.targets[0].id
    return node.name if isinstance(node, (ast.FunctionDef, ast.ClassDef)) else ""


def in_parts(source: bytes | None) -> bytes | None:
    """The binding's own text, in the form that `_binding.unpack` takes."""
    if not source:
        return None
    text = importlib.util.decode_source(source)
    lines, body = text.split("\n"), ast.parse(text).body
    counts = collections.Counter(map(_defined, body))
    statements = []
    for node in body:
        name, first = _defined(node), (getattr(node, "decorator_list", None) or [node])[0]
        # The binding finds its error codes by looking through its own names.
        waits = counts[name] == 1 and not name.startswith("NVML_ERROR_") and name != "nvmlLib"
        statements.append([name if waits else "", "\n".join(lines[first.lineno - 1 : node.end_lineno])])
    return json.dumps(statements).encode()


# At import, which Ansible does once, before it forks a worker for each host.
_PACKED = pack(in_parts(binding_source()))


class NodeAction(ActionBase):
    """Runs the module of the task's name, with whatever `extra_arguments` adds."""

    _supports_check_mode = True
    _supports_async = True

    def extra_arguments(self) -> dict[str, Any]:
        return {}

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        background = bool(self._task.async_val) and not getattr(self._connection, "has_native_async", False)
        arguments = {**self._task.args, **self.extra_arguments()}
        result.update(self._execute_module(module_args=arguments, task_vars=task_vars, wrap_async=background))
        if not background:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        said = " ".join(str(result.get(key, "")) for key in ("msg", "module_stdout", "module_stderr"))
        if result.get("failed") and _TOO_OLD.search(said):
            return {
                "failed": True,
                "msg": "This node's Python is too old: gpufleet.nvidia needs 3.8, and ansible-core from 2.20 on needs "
                "3.9. On RHEL 8, install the package python3.11 and set ansible_python_interpreter: "
                "/usr/bin/python3.11. Nothing was changed.",
            }
        return result


class Carrier(NodeAction):
    def extra_arguments(self) -> dict[str, Any]:
        return {ARGUMENT: _PACKED} if _PACKED else {}
