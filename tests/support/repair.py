"""The role gpu_repair in the test's own process: the controller's code and the node's, without Ansible between."""

import itertools
import json
from types import SimpleNamespace

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.durations import timestamp
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance import steps
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._repair import holders
from ansible_collections.gpufleet.nvidia.plugins.modules import _gpu_policy, _maintenance, _repair, _repair_evidence
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._actions.host_action import ModuleFailed
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._maintenance import configure, driver
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._repair.conclusion import conclude
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._repair.plan import plan

CONSENT = {"gpufleet_drain_ok": True, "gpufleet_reset_ok": True, "gpufleet_reboot_ok": True}
_MODULES = {
    "_gpu_policy": _gpu_policy.apply,
    "_maintenance": _maintenance.run,
    "_repair": _repair.run,
    "_repair_evidence": _repair_evidence.run,
}
_DEFAULTS = {"outcome": None, "failure": "", "ended_run": "", "wait_seconds": 0, "slurm": None}


def plain(value):
    return json.loads(json.dumps(value))


class Repairer:
    """`restarts` lists the reboots and power cycles. `variables` hold for every run."""

    def __init__(self, host, folder, monkeypatch, **variables):
        self.host = host.activate()
        host.hide_services()
        self.evidence = folder / "evidence"
        self.variables = {"inventory_hostname": host.name, "groups": {"all": [host.name]}, **variables}
        self.variables["gpufleet_report_dir"] = str(folder)
        self.check_mode = False
        self.calls, self.restarts, self._given = [], [], {}
        monkeypatch.setattr(holders, "PATIENCE", 0)
        # No two real cases begin within a second.
        later = itertools.count()
        monkeypatch.setattr(steps, "timestamp", lambda now: timestamp(now + next(later)))

    def variable(self, name):
        return plain({**self.variables, **self._given}.get(name))

    def call(self, module, arguments):
        self.calls.append(module)
        params = {**_DEFAULTS, **plain(arguments)}
        try:
            return plain(
                _MODULES[module](SimpleNamespace(params=params, nvml_options=NvmlOptions(), check_mode=self.check_mode))
            )
        except GpuFleetError as error:
            raise ModuleFailed(str(error), **error.result) from error

    def repair(self, check=False, **variables):
        self._given, self.check_mode = variables, check
        planned = plain(plan(self, plan_only=False))
        return conclude(self, planned, self._flow(planned["request"])) if planned["request"] else planned

    def configure(self, **variables):
        self._given = {"gpu_config_persist": False, **variables}
        result = configure.configure(self, plan_only=False)
        return self._flow(result["request"]) if result["request"] else result

    def restart(self, step):
        self.restarts.append(step)
        self.host.reboot(power_cycle=step == "power_cycle")

    def _flow(self, request):
        result = driver.drive(self, request)
        while result["next"]:
            self._given["_maintenance_result"] = result
            if result["next"] in ("reboot", "power_cycle"):
                self.restart(result["next"])
            result = driver.drive(self, request, goes_on=True)
        return plain(result)

    def resets(self):
        return [write["gpu"] for write in self.host.writes() if write["call"] == "GpuReset"]
