# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: summary
type: stdout
short_description: Print a playbook's summaries, warnings and errors, and no line for each task and host
description:
  - Prints what a task of M(ansible.builtin.debug) says as plain lines. The playbooks of this collection end in one.
  - Prints each error once, with its hosts folded as C(gpu[01-16]), and the differences if you ask for them.
  - On a terminal, one line shows the task that is running.
  - To turn it on, set C(ANSIBLE_STDOUT_CALLBACK=gpufleet.nvidia.summary), or C(stdout_callback) in C(ansible.cfg).
version_added: 1.1.0
author: The gpufleet.nvidia maintainers (@gpufleet)
seealso:
  - plugin: ansible.builtin.default
    plugin_type: callback
"""

import json
import shutil
import sys
from typing import Any, Mapping

from ansible.plugins.callback import CallbackBase

from ..plugin_utils._rollout import summary

_ERASE_LINE = "\r\x1b[K"
_IN_THE_SUMMARY = "See the summary."


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "gpufleet.nvidia.summary"

    def __init__(self) -> None:
        super().__init__()
        self._task_name = ""
        # By host, until the task has ended on all of them.
        self._said: dict[str, list[str]] = {}
        self._errors: dict[str, str] = {}

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self._end_task()
        self._task_name = task.get_name().rpartition(" : ")[2]
        self._show_progress(self._task_name)

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self.v2_playbook_on_task_start(task, False)

    def v2_runner_retry(self, result: Any) -> None:
        self._show_progress(f"{self._task_name}: waiting on {result._host.get_name()}")

    def v2_runner_on_ok(self, result: Any) -> None:
        self._warn(result)
        if result._task.action.rpartition(".")[2] == "debug":
            self._said[result._host.get_name()] = _said(result._result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._warn(result)
        message = _error(result._result)
        if not ignore_errors and not message.endswith(_IN_THE_SUMMARY):
            self._errors[result._host.get_name()] = message

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.v2_runner_on_failed(result, bool(result._task.ignore_unreachable))

    def v2_on_file_diff(self, result: Any) -> None:
        for item in result._result.get("results") or [result._result]:
            difference = self._get_diff(item["diff"]) if item.get("changed") and item.get("diff") else ""
            if difference:
                self._print(f"{result._host.get_name()}:\n{difference}")

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._end_task()
        failed = [*stats.failures, *stats.dark]
        if failed:
            self._print(f"The run failed for {summary.fold(failed)}.", "red")
        self._show_progress("")

    def _end_task(self) -> None:
        hosts_by_text: dict[str, list[str]] = {}
        for host, lines in self._said.items():
            hosts_by_text.setdefault("\n".join(lines), []).append(host)
        for text, hosts in hosts_by_text.items():
            self._print(text if len(self._said) == 1 else f"{summary.fold(hosts)}: {text}")
        if self._errors:
            self._print("\n".join(summary.section(f'The task "{self._task_name}" failed', self._errors)), "red")
        self._said, self._errors = {}, {}

    def _warn(self, result: Any) -> None:
        if result._result.get("warnings") or result._result.get("deprecations"):
            self._show_progress("")
            self._handle_warnings(result._result)

    def _print(self, text: str, color: str | None = None) -> None:
        self._show_progress("")
        self._display.display(text, color=color)

    def _show_progress(self, text: str) -> None:
        if sys.stdout.isatty():
            line = _ERASE_LINE + text[: shutil.get_terminal_size().columns - 1]
            self._display.display(line, newline=False, screen_only=True)
            sys.stdout.flush()


def _said(result: Mapping[str, Any]) -> list[str]:
    """The lines of a debug task, with or without a loop."""
    if "results" in result:
        return [line for item in result["results"] if not item.get("skipped") for line in _said(item)]
    variables = {key: value for key, value in result.items() if key not in ("changed", "failed") and key[0] != "_"}
    return _lines(result.get("msg", variables))


def _lines(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}: {line}" for key, item in value.items() for line in _lines(item)]
    if isinstance(value, list):
        return [line for item in value for line in _lines(item)]
    return [value if isinstance(value, str) else json.dumps(value, default=str)]


def _error(result: Mapping[str, Any]) -> str:
    failed = next((item for item in result.get("results") or () if item.get("failed")), result)
    parts = (str(failed.get(key) or "").strip() for key in ("msg", "stderr", "module_stderr"))
    return " ".join(filter(None, parts)) or "It gave no message."
