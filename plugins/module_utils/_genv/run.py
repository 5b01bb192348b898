"""`genv run`: picks GPUs and becomes the command, so that they are held for exactly its life."""

from __future__ import annotations

import argparse
import os
import shutil
import time
from typing import Any

from .._base.values import parse_whole_number, quoted
from . import boards, pick, release, site, state
from .caller import CONFIG_VARIABLES, become, changing, say
from .guards import OverQuota
from .processes import user_name

PAUSE = 5.0
CANNOT_RUN, NOT_FOUND = 126, 127  # As a shell has them.


def _parse(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="genv run",
        usage="%(prog)s COUNT [--wait] [--name NAME] [--gpu-memory SIZE] -- COMMAND [ARGUMENT...]",
        description="Runs a command on the best-connected free GPUs, and holds them until it ends.",
    )
    parser.add_argument("count", metavar="COUNT", help="how many GPUs")
    parser.add_argument("--wait", action="store_true", help="wait until that many are free")
    parser.add_argument("--name", help="what others see (default: the command's name)")
    parser.add_argument("--gpu-memory", metavar="SIZE", help="share each GPU, and take this much of it, such as 8g")
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options, unknown = parser.parse_known_args(arguments[:end])
    if unknown or not arguments[end + 1 :]:
        parser.error(
            f"unknown argument {quoted(unknown[0])}; the command goes after --"
            if unknown
            else "give a command after --"
        )
    return options, arguments[end + 1 :]


def run(arguments: list[str]) -> int:
    options, command = _parse(arguments)
    count = parse_whole_number(options.count, "The count of GPUs", least=1)
    if options.gpu_memory is not None:
        state.size(options.gpu_memory)
    if not shutil.which(command[0]):
        say(f"genv: {quoted(command[0])} is no program that you can run.")
        return NOT_FOUND
    config = {"name": options.name or os.path.basename(command[0]), "gpu_memory": options.gpu_memory, "gpus": count}
    eid, indices = _reserve_when_free(config) if options.wait else _reserve(config)
    try:
        become(command, _variables(eid, indices, config))
    except OSError as error:
        say(f"genv: cannot run {quoted(command[0])}: {error.strerror}.")
        return CANNOT_RUN


def _reserve(config: dict[str, Any]) -> tuple[str, list[int]]:
    machine, pid, uid = pick.survey(boards.nvml_options()), os.getpid(), os.getuid()
    with changing() as now:
        eid = f"run-{pid}-{os.urandom(2).hex()}"  # Not the pid alone, which somebody may have chosen as an id.
        now.activate(eid, uid, user_name(uid), pid, **config)
        now.guarded.add(eid)
        return eid, pick.attach_best(machine, now, eid, config["gpus"], site.recorded_quota())


def _reserve_when_free(config: dict[str, Any]) -> tuple[str, list[int]]:
    said = None
    while True:
        try:
            return _reserve(config)
        except (pick.TooFew, OverQuota) as error:
            if str(error) != said:
                said = str(error)
                say(f"genv: {said} Waiting.")
        time.sleep(PAUSE)


def _variables(eid: str, indices: list[int], config: dict[str, Any]) -> dict[str, str]:
    """Those of an activated shell. The ones that the caller has from another environment go."""
    shims = os.pathsep.join(map(str, release.shim_folders(site.HOME)))
    stale = ("GENV_ENVS", "GENV_BACKUP_ENVS", *CONFIG_VARIABLES.values())
    return {
        **{name: value for name, value in os.environ.items() if name not in stale},
        **{name: str(config[key]) for key, name in CONFIG_VARIABLES.items() if config[key] is not None},
        "GENV_SHELL": "1",
        "GENV_ENVIRONMENT_ID": eid,
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, indices)),
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        "_GPUFLEET_GENV_PATH": shims,
        "PATH": os.pathsep.join([shims, *os.get_exec_path()]),
    }
