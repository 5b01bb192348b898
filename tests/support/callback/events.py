"""An Ansible callback that writes every result as a line of JSON to the file $TEST_EVENTS."""

import json
import os

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "events"
    CALLBACK_NEEDS_ENABLED = True

    def write(self, **event):
        with open(os.environ["TEST_EVENTS"], "a") as log:
            print(json.dumps(event, default=str), file=log)

    def record(self, status, result):
        task = result._task
        self.write(status=status, host=result._host.name, task=task.name, action=task.action, result=result._result)

    def v2_runner_on_ok(self, result):
        self.record("changed" if result._result.get("changed") else "ok", result)

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self.record("failed", result)

    def v2_runner_on_skipped(self, result):
        self.record("skipped", result)

    def v2_runner_on_unreachable(self, result):
        self.record("unreachable", result)

    def v2_playbook_on_stats(self, stats):
        self.write(status="stats", result=stats.custom.get("_run", {}))
