"""Stands in for Slurm's commands, systemctl, dockerd and dpkg-query on a node. The first argument names the program.

The scenarios run the real ones. A question that this does not know gets an empty answer, and is no error.
"""

import fcntl
import json
import re
import sys
import time
from pathlib import Path

STATE = Path("/run/standin.json")
VERSION = "24.11.5"
TOOLKIT = "nvidia-container-toolkit nvidia-container-toolkit-base libnvidia-container-tools libnvidia-container1"


def _lines(path):
    """The keys of each line of one of Slurm's files."""
    lines = re.sub(r"#.*", "", Path(path).read_text()).splitlines() if Path(path).exists() else []
    return [dict(re.findall(r"(\w+)=(\S+)", line)) for line in lines if line.strip()]


def _restart(state):
    state["starts"] = state.get("starts", 0) + 1


def _show_nodes(state):
    started = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(1767225660 + state.get("starts", 0)))
    flags = ("ALLOCATED" if state["jobs"] else "IDLE") + ("+DRAIN" if state["drained"] else "")
    for keys in _lines("/etc/slurm/slurm.conf"):
        if name := keys.get("NodeName"):
            print(f"NodeName={name} Arch=x86_64 CoresPerSocket=16\n   Gres={keys.get('Gres', '(null)')}")
            print(f"   NodeAddr={name} NodeHostName={name} Version={VERSION}\n   State={flags} ThreadsPerCore=1")
            print(f"   Partitions=main\n   BootTime=2026-01-01T00:00:00 SlurmdStartTime={started}")
            print(f"   Reason={state['reason']} [root@2026-01-01T00:02:00]\n" if state["reason"] else "")


def scontrol(state, args):
    verb, *rest = [arg for arg in args if not arg.startswith("-")] or [""]
    if verb == "show" and rest[0].startswith("node"):
        _show_nodes(state)
    elif verb == "show" and rest[0] == "config":
        for keys in _lines("/etc/slurm/slurm.conf"):
            print("".join(f"{key} = {value}\n" for key, value in keys.items() if len(keys) == 1), end="")
    elif verb == "update":
        fields = {key.lower(): value for key, _, value in (arg.partition("=") for arg in rest)}
        if "state" in fields:
            state.update(drained=fields["state"].upper() not in ("RESUME", "UNDRAIN", "IDLE"))
        state["reason"] = fields.get("reason", state["reason"]) if state["drained"] else ""
    elif verb == "reconfigure":
        _restart(state)
    if verb in ("update", "reconfigure", "reboot"):
        state["orders"].append(verb)


def squeue(state, args):
    """Every job is exclusive, and has asked for nvgpufreq."""
    for job in state["jobs"]:
        print(f"{job}|NO|gres/nvgpufreq|N/A|N/A|N/A|" if "tres-per-node" in " ".join(args) else job)


def slurmd(state, args):
    conf = args[args.index("-f") + 1] if "-f" in args else "/etc/slurm/slurm.conf"
    for keys in _lines(Path(conf).with_name("gres.conf")):
        if "File" in keys:
            fields = " ".join(f"{key}={keys.get(key, '(null)')}" for key in ("Type", "File", "Cores", "Links"))
            print(f"slurmd: Gres Name={keys['Name']} Count=1 {fields}", file=sys.stderr)


def systemctl(state, args):
    """Every unit is enabled and runs."""
    verb = next(arg for arg in args if not arg.startswith("-"))
    if verb == "show":
        known = {"ActiveState": "active", "InvocationID": "1f0c", "UnitFileState": "enabled", "LoadState": "loaded"}
        for key in re.findall("|".join(known), " ".join(args)) or known:
            print(known[key] if "--value" in args else f"{key}={known[key]}")
    elif verb in ("is-active", "is-enabled"):
        print(verb[3:])
    elif verb.endswith("restart") and any(arg.startswith("slurm") for arg in args):
        _restart(state)
        state["orders"].append("restart")


def dpkg_query(state, args):
    for name in TOOLKIT.split():
        print(f"installed {name} 1.20.0-1")


def main(program, *args):
    if program.startswith("s") and args in (("--version",), ("-V",)):
        print(f"slurm-wlm {VERSION}")
        return
    programs = {one.__name__.replace("_", "-"): one for one in (scontrol, squeue, slurmd, systemctl, dpkg_query)}
    with STATE.open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        state = json.load(file)
        if program in programs:
            programs[program](state, args)
        file.seek(0)
        file.truncate()
        json.dump(state, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
