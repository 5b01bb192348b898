"""The command `genv` as users get it: genv's own behind our guards, and the commands that we add."""

from __future__ import annotations

import contextlib
import os
import shlex
import sys
from typing import NoReturn

from .._base.errors import GpuFleetError
from .._base.process import run_program
from . import guards, release, site
from .caller import CONFIG_VARIABLES, become, changing
from .state import State

_ON_A_COPY = ("activate", "deactivate", "attach", "detach", "config", "envs", "devices")
_USE_THE_STATE = ("enforce", "llm", "llms", "lock", "monitor", "usage")  # They run for long, so on the real one.
_OUR_COMMANDS = """
commands of this machine:
  pick N                    In bash, attach the N best-connected free GPUs
  run N [--wait] -- COMMAND Run a command on N GPUs, from any shell, cron or tmux
  why                       Show why a job of yours was ended"""
_NOT_BASH = """\
`genv {command}` changes the shell that it runs in, and works only in bash.
In a bash script, first run: eval "$({genv} shell --init)"
From any shell: genv run N -- COMMAND, or for a shell with N GPUs: genv run N -- "$SHELL"\
"""


def main(arguments: list[str]) -> int:
    command = arguments[0] if arguments else "--help"
    asks_for_help = not {"-h", "--help"}.isdisjoint(arguments)
    if command in ("-h", "--help", "help"):
        print(
            run_program([release.program(site.HOME), "--help"], env={"PYTHONHOME": None, "PYTHONPATH": None})
            + _OUR_COMMANDS
        )
    elif command == "run":
        from .run import run

        return run(arguments[1:])
    elif command == "why":
        from .notices import of_user

        print("\n".join(of_user(os.getuid())) or "genv has ended none of your jobs.")
    elif (
        command in ("activate", "deactivate", "pick")
        and "--shell" not in arguments
        and (command == "pick" or not asks_for_help)
    ):
        raise GpuFleetError(_NOT_BASH.format(command=command, genv=site.COMMAND))
    elif arguments in (["shell", "--reattach"], ["shell", "--reconfigure"]):
        print(_shell_variables(arguments[1]))
    elif command in _ON_A_COPY:
        return _on_a_copy(arguments)
    else:
        _become_genv(arguments)
    return 0


def _become_genv(arguments: list[str]) -> NoReturn:
    if arguments[0] in _USE_THE_STATE:
        with changing():
            pass  # It repairs the state, and names whoever keeps the lock.
    variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "PYTHONPATH")}
    become([str(release.program(site.HOME)), *arguments], variables)


def _on_a_copy(arguments: list[str]) -> int:
    from .draft import run_genv

    eid = os.environ.get("GENV_ENVIRONMENT_ID")
    with changing() as now:
        if eid and arguments[0] in ("attach", "config"):
            guards.own_environment(now, eid)
        if not now.devices and arguments[0] != "envs":
            _list_gpus(now)
        done = run_genv(arguments, now, site.recorded_quota())
    sys.stdout.write(done.stdout)
    if done.returncode and "Traceback (most recent call last)" in done.stderr:
        raise GpuFleetError(f"genv failed, and nothing was changed: {done.stderr.splitlines()[-1]}")
    sys.stderr.write(done.stderr)
    return done.returncode


def _list_gpus(now: State) -> None:
    from . import boards

    with contextlib.suppress(GpuFleetError):  # Then genv tries, and says what is wrong.
        boards.complete_list(now, boards.read())


def _shell_variables(which: str) -> str:
    """Calls of genv's shell functions. genv's own have no quotes, so a name would run as code."""
    eid = os.environ.get("GENV_ENVIRONMENT_ID")
    if not eid:
        raise GpuFleetError("This shell is in no genv environment.")
    with changing() as now:
        if which == "--reattach":
            return f"_genv_replace_env CUDA_VISIBLE_DEVICES {','.join(map(str, now.attached(eid))) or -1}"
        config = guards.own_environment(now, eid)["config"]
    return "\n".join(
        f"_genv_unset_env {name}" if config[key] is None else f"_genv_set_env {name} {shlex.quote(str(config[key]))}"
        for key, name in CONFIG_VARIABLES.items()
    )
