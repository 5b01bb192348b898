"""Audits of simulated hosts without Ansible, and the browser that shows their page."""

import contextlib
import copy
import hashlib
import shutil
import uuid

from ansible_collections.gpufleet.nvidia.plugins.module_utils._audit.host import audit
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import apply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.power_records import CAP
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._audit import report
from support import require


def audited(host, policy=None, expected_gpus=None, health=None, timeout=60):
    """What the module returns for a host."""
    host.activate()
    return audit(NvmlOptions(timeout=timeout), policy, expected_gpus, health)


def clones(row, count):
    """Rows of so many hosts like this one, each with cards of its own."""
    rows = {f"gpu{number}": copy.deepcopy(row) for number in range(count)}
    for number, clone in enumerate(rows.values()):
        for gpu in clone["gpus"]:
            digits = hashlib.md5(f"{number}/{gpu['index']}".encode()).hexdigest()
            gpu.update(uuid=f"GPU-{uuid.UUID(digits)}", serial=str(int(digits, 16))[-13:])
            for entry in (*clone["changes"], *clone["health"]["findings"], *clone["health"]["not_checked"]):
                if entry["index"] == gpu["index"]:
                    entry["uuid"] = gpu["uuid"]
    return rows


@contextlib.contextmanager
def chromium():
    """A browser context with no network."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    require(program, "Chromium (make setup)")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        context = browser.new_context(offline=True, viewport={"width": 1400, "height": 900})
        context.set_default_timeout(300_000)
        yield context
        browser.close()


def troubled_fleet(make_host):
    """The report of a small fleet in which each kind of finding occurs once. docs/audit.png shows it."""
    policy = {"persistence_mode": True, "ecc": True, "power_limit": "80%"}
    gone = {"gpus": ["serial:1324521034567"], "power_limit": 250}
    hosts = {f"train{n:02}": make_host(*["h100"] * (7 if n == 9 else 8), name=f"train{n:02}") for n in range(1, 10)}
    hosts.update({f"infer{n}": make_host(*["l40s"] * 4, name=f"infer{n}") for n in (1, 2)})
    hosts["infer3"] = make_host(*["l40s"] * 4, name="infer3", driver="535")
    apply({"ecc": False, "gpus": [0, 1]}, driver_of(hosts["train05"]))
    hosts["train05"].reboot()
    for host in hosts.values():
        apply(policy, driver_of(host))
    apply({"gpus": [2, 3], "power_limit": "max"}, driver_of(hosts["train02"]))
    hosts["train03"].fault("dropped", gpu=6)
    hosts["train04"].set(5, vbios="96.00.30.00.01")
    hosts["train06"].set(1, temperature=84)
    hosts["infer2"].activate()
    CAP.lasting.save({"limit": "60%", "before": {}})
    apply(policy, NvmlOptions())
    results = {
        name: audited(host, {**policy, "overrides": [gone]}, 8 if name.startswith("train") else 4)
        for name, host in hosts.items()
    }
    results["train10"] = {"unreachable": True, "msg": "ssh: connect to host train10 port 22: No route to host"}
    return report.build(*report.from_results(results))


def driver_of(host):
    host.activate()
    return NvmlOptions()
