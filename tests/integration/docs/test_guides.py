"""Follows the guides as a reader would, on three simulated hosts: saves their files, and types their commands.

docs/testing.md says which tests take the examples that need more than such hosts have.
"""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from support import manual
from support.ansible import NEWEST, environment
from support.engine import apply
from support.simulator import inventory

LIMITS = {"gpu01": 600, "gpu02": 600, "gpu07": 400}
NODE = "gpu02"  # Where the gpufleet command is typed.
GROUPS = {"rack12": ("gpu01", "gpu02"), "row1": tuple(LIMITS)}
PLAYBOOKS = "audit|check_assumptions|configure|diagnose|draft_policy|health|power_budget|power_cap|repair|site"
TYPED = re.compile(
    rf"ansible-playbook -i inventory\.yml .*gpufleet\.nvidia\.({PLAYBOOKS})\b|cat gpufleet-report/draft"
    r"|(sudo )?gpufleet (diagnose|health|ledger|status|topo)\b"
)
# Their output is that of other fleets, so these hosts can only show that the commands succeed.
OTHER_OUTPUT = ("docs/maintenance.md", "docs/rollout.md")
PAGES = [page for page in manual.PAGES[1:] if any(TYPED.match(one.text) for one in manual.all_commands(page))]
# What stands for any text in a guide's output: three dots, and what differs between runs. Diagnostics launch a kernel
# until it has run for long enough, so the count of wrong results, and a speed's last digits, depend on the machine.
ANY_TEXT = (r"\.\.\.", r"20\d\d-?\d\d-?\d\d[T ][\d:]+", r"\d\d\.\d(?= GFLOP/s)", r"(?<=results on SM \d: )\d+")
# What a guide says of the fleet. It happens just before the first command that has the text, and those exit so.
EVENTS = {
    "docs/diagnostics.md": ("gpufleet diagnose", lambda hosts: hosts[NODE].fault("wrong_math", gpu=1), 2),
    "docs/health.md": ("gpufleet health", lambda hosts: hosts[NODE].set(1, volatile_ecc_uncorrected=2), 2),
    "docs/power.md": ("power_cap", lambda hosts: [host.job(gpu) for host in hosts.values() for gpu in (0, 1)], 0),
    "docs/repair.md": ("repair", lambda hosts: hosts[NODE].fault("xid", gpu=1, code=119, cured_by="reset"), 0),
    "docs/topology.md": ("gpufleet topo", lambda hosts: hosts[NODE].job(0), 0),
}


@pytest.fixture
def hosts(make_host, tmp_path):
    hosts = {name: make_host("h100", "h100", name=name) for name in LIMITS}
    for name, host in hosts.items():
        host.hide_services()
        Path(host.kernel_log).touch()
        host.activate()
        apply(persistence_mode=True, power_limit=LIMITS[name])
    # These hosts are folders of this machine, which must get no boot unit.
    fleet = inventory(*hosts.values(), gpu_config_persist=False)
    groups = {name: {"hosts": dict.fromkeys(members)} for name, members in GROUPS.items()}
    (tmp_path / "inventory.yml").write_text(yaml.safe_dump({**fleet, **groups}))
    return hosts


def save(lab, text):
    """A block that begins with the name of a file of variables."""
    if named := re.match(r"# ((?:group|host)_vars/\S+)\n", text):
        (lab / named[1]).parent.mkdir(exist_ok=True)
        (lab / named[1]).write_text(text)


def type_in(lab, host, command):
    words = shlex.split(command, comments=True)
    assert "gpufleet_reboot_ok=true" not in words or "--check" in words, "it would reboot this machine"
    if "gpufleet" in words[:2]:
        return host.gpufleet(*words[words.index("gpufleet") + 1 :])
    if words[0] == "ansible-playbook":
        words[0] = NEWEST.program(words[0])
    # One takes hours, and the other installs a timer.
    if re.search("gpufleet_diagnose_duration|gpufleet_power_cap_for", command):
        words.append("--check")
    settings = {**environment(lab), "ANSIBLE_STDOUT_CALLBACK": "gpufleet.nvidia.summary"}
    return subprocess.run(
        words, cwd=lab, env=settings, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600, check=False
    )


def is_printed(line, printed):
    parts = re.split("|".join(ANY_TEXT), line)
    return re.search("(?m)^" + ".*".join(map(re.escape, parts)) + "$", printed)


@pytest.mark.parametrize("page", PAGES)
def test_a_guide_can_be_followed(hosts, tmp_path, page):
    trigger, event, status = EVENTS.get(page, (None, None, 0))
    for language, text in manual.blocks(page):
        if language == "yaml":
            save(tmp_path, text)
        for command in manual.commands(text) if language == "console" else ():
            if not TYPED.match(command.text):
                continue
            struck = trigger and trigger in command.text
            if struck and event:
                event(hosts)
                event = None
            done = type_in(tmp_path, hosts[NODE], command.text)
            print(f"$ {command.text}\n{done.stdout}{done.stderr}")
            assert done.returncode == (status if struck else 0)
            if page not in OTHER_OUTPUT:
                assert [line for line in command.output if not is_printed(line, done.stdout)] == []
