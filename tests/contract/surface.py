"""Takes a snapshot of what users can depend on, one fact to a line. record.py stores it at a release."""

import json
import re
import subprocess
import tempfile

from contract.node import Node, module, show
from support import ROOT
from support.ansible import NEWEST, environment
from support.operator.server import until

PREFIX = "gpufleet.nvidia."
SETTINGS = {
    "persistence_mode": {"enabled": True},
    "power_limit": {"limit": 300},
    "ecc": {"enabled": True},
    "mig": {"layout": False},
    "application_clocks": {"clocks": {"memory": 1593, "graphics": 1200}},
    "locked_clocks": {"graphics": {"min": 1005, "max": 1200}},
    "api_restriction": {"api": "application_clocks", "restricted": True},
}


def _public(paths):
    return sorted(path.stem for path in paths if not path.name.startswith("_"))


def _ansible_doc(kind, names):
    command = [NEWEST.program("ansible-doc"), "--json", f"--type={kind}", *(PREFIX + name for name in names)]
    with tempfile.TemporaryDirectory() as scratch:
        output = subprocess.check_output(command, env=environment(scratch), stdin=subprocess.DEVNULL)
    return {name[len(PREFIX) :]: doc for name, doc in json.loads(output).items()}


def _described(prefix, entries):
    """The lines for options or return values. An option may become an alias, so both read alike."""
    for name, entry in (entries or {}).items():
        for spelling in (name, *entry.get("aliases", ())):
            yield prefix + spelling
            yield from (f"{prefix}{spelling} = {choice}" for choice in entry.get("choices", ()))
            below = entry.get("suboptions") or entry.get("options") or entry.get("contains")
            yield from _described(f"{prefix}{spelling}.", below)


def _keys(prefix, value):
    """The path of every key in a result."""
    if isinstance(value, list):
        for item in value:
            yield from _keys(prefix, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if not key.startswith(("_", "GPU-")) and key not in ("invocation", "warnings", "diff", "deprecations"):
                yield prefix + key
                yield from _keys(f"{prefix}{key}.", item)


def plugins(make_host):
    lines = set()
    for kind, folder in (("module", "modules"), ("filter", "filter")):
        for name, doc in _ansible_doc(kind, _public((ROOT / "plugins" / folder).glob("*.*"))).items():
            lines.add(f"{kind} {name}")
            lines.update(_described(f"{kind} {name} option ", doc["doc"].get("options")))
            lines.update(_described(f"{kind} {name} returns ", doc["return"]))
            positional = doc["doc"].get("positional") or ""
            names = positional if isinstance(positional, list) else re.findall(r"\w+", positional)
            lines.update(f"{kind} {name} argument {place} {one}" for place, one in enumerate(names, 1))
    return lines


def roles(make_host):
    lines = set()
    for name, doc in _ansible_doc("role", _public((ROOT / "roles").iterdir())).items():
        for entry_point in doc["entry_points"].values():
            lines.update(_described(f"role {name} variable ", entry_point.get("options")))
        lines.update(f"role {name} tasks_from {path.stem}" for path in (ROOT / "roles" / name).glob("tasks/*.yml"))
    return lines


def playbooks(make_host):
    """The playbooks, and the variables and published keys that the collection's code names."""
    files = [path for folder in ("playbooks", "roles", "plugins") for path in _sources(ROOT / folder)]
    names = {name for path in files for name in re.findall(r"\bgpufleet_\w+", path.read_text())}
    lines = {f"playbook {name}" for name in _public((ROOT / "playbooks").glob("*.yml"))}
    return lines | {f"name {name}" for name in names}


def _sources(folder):
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            yield from _sources(path)
        elif path.suffix in (".yml", ".py", ".j2"):
            yield path


def promised(line):
    """Whether a release promises this line. Task files and gpufleet_* names count only if its docs give them."""
    words = line.split()
    if words[0] == "name":
        pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md"), *(ROOT / "extensions/awx").glob("*.yml")]
        pages += [ROOT / "playbooks/awx.yml"]  # The only place that has its published key.
        return any(re.search(rf"\b{words[1]}\b", page.read_text()) for page in pages)
    if words[2:3] == ["tasks_from"] and words[3] != "main":
        text = (ROOT / "roles" / words[1] / "README.md").read_text()
        return bool(re.search(rf"(?m)tasks_from: {words[3]}\b|^\|[^|]*`{words[3]}`", text))
    return True


def command(make_host):
    host = make_host("t4", name="command")
    lines = set()
    for name in re.findall(r"(?m)^ {4}([a-z][\w-]+)", host.gpufleet("--help").stdout):
        text = host.gpufleet(name, "--help").stdout
        lines.add(f"gpufleet {name}")
        for entry in re.findall(r"(?m)^  ([-{]\S*(?: \S+)*)", text):
            flags = re.findall(r"(?<![\w-])--?[a-z][\w-]*", entry)
            choices = [choice for listed in re.findall(r"\{(.*?)\}", entry) for choice in listed.split(",")]
            for flag in flags or ["ARGUMENT"]:
                lines.add(f"gpufleet {name} {flag}")
                lines.update(f"gpufleet {name} {flag} = {choice}" for choice in choices)
    return lines


def results(make_host):
    """What really comes back from modules, playbooks and the command, and the metrics."""
    node = Node(make_host("a100", "a100", name="node1"))
    reports = node.host.folder / "report"
    tasks = [module(name, **options) for name, options in SETTINGS.items()]
    tasks += [module("gpu_config", power_limit=310), module("gpu_facts"), module("gpu_health_info", expected_gpus=3)]
    tasks += [module("power_cap", limit="75%")]
    plays = [
        {"hosts": "gpu", "gather_facts": False, "tasks": [{**task, "name": f"our {task['name']}"} for task in tasks]}
    ]
    for name in ("power_cap", "configure", "health", "audit", "check_assumptions"):
        plays.append({"ansible.builtin.import_playbook": PREFIX + name})
    plays.append({"hosts": "gpu", "gather_facts": False, "tasks": [show("gpu_config_result")]})
    plays.append({"ansible.builtin.import_playbook": PREFIX + "site"})
    policy = {"persistence_mode": True, "power_limit": 250}
    run = node.playbook(plays, gpu_config_policy=policy, gpufleet_power_cap="70%", gpufleet_report_dir=str(reports))

    lines = set(_keys("published ", run.stats))
    for name in (task["name"] for task in tasks):
        lines.update(_keys(f"module {name} returns ", run.result(f"our {name}")))
    lines.update(_keys("fact gpu_config_result.", run.result("gpu_config_result")["msg"]))
    lines.update(_keys("report.json ", json.loads((reports / "report.json").read_text())))

    # Drift and a finding, so that every metric has a series.
    node.host.reboot()
    for name, *flags in (["status"], ["health", "--expected-gpus=3"], ["topo"]):
        lines.update(_keys(f"gpufleet {name} --json ", node.json(name, "--json", *flags)))
    recorder = node.start(*node.host.gpufleet_command("record", "--textfile-dir=/var/lib/metrics"))
    textfile = node.path("/var/lib/metrics/gpufleet.prom")
    text = until(
        lambda: textfile.exists() and "gpufleet_drift" in textfile.read_text() and textfile.read_text(), "drift"
    )
    recorder.terminate()
    recorder.wait()
    for name, labels in re.findall(r"(?m)^(\w+)(\S*) ", text):
        lines.add(f"metric {name}")
        lines.update(f"metric {name} label {label}" for label in re.findall(r'(\w+)="', labels))
    return lines | set(_keys("published ", node.playbook(PREFIX + "remove").stats))


KINDS = {take.__name__: take for take in (plugins, roles, playbooks, command, results)}
