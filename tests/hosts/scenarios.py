"""Runs molecule scenarios on guests of their own, and prints how long each took. See docs/testing.md."""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import guests

ROOT = Path(__file__).resolve().parents[2]
SCENARIOS = ROOT / "extensions" / "molecule"
DEFAULT_SUITE = "bookworm"


@dataclass
class Run:
    scenario: str
    suite: str
    instance: str
    outcome: str = "not run"

    @property
    def directory(self):
        return ROOT / ".cache" / "molecule" / "-".join(filter(None, (self.scenario, self.suite, self.instance)))

    def remove(self):
        guests.down(self.directory / "guests")
        shutil.rmtree(self.directory, ignore_errors=True)


def obstacle():
    if sys.platform != "linux":
        return "Linux"
    if os.geteuid():
        return "root"
    return next((name for name in ("systemd-nspawn", "mmdebstrap", "ssh", "ip") if not shutil.which(name)), None)


def suites(scenario):
    """A scenario with a file `suites` runs once for each suite in it."""
    path = SCENARIOS / scenario / "suites"
    return path.read_text().split() if path.exists() else [DEFAULT_SUITE]


def lacking(scenario):
    """The paths in the scenario's file `needs` that do not exist."""
    path = SCENARIOS / scenario / "needs"
    return [name for name in (path.read_text().split() if path.exists() else []) if not (ROOT / name).exists()]


def leave_out(run):
    missing = lacking(run.scenario)
    excused = os.environ.get("WITHOUT_OUTSIDE_DATA") and all(name.startswith("../") for name in missing)
    if missing:
        verdict = "FAILED" if os.environ.get("CI") and not excused else "left out"
        run.outcome = f"{verdict}, for lack of {', '.join(missing)}"
    return bool(missing)


def execute(run, args, capture):
    if leave_out(run):
        return
    whole = not args.step
    if whole or not guests.is_up(run.directory / "guests"):
        run.remove()  # Or molecule would believe that hosts which are gone are still there.
    run.directory.mkdir(parents=True, exist_ok=True)
    environment = {**os.environ, "MOLECULE_EPHEMERAL_DIRECTORY": str(run.directory), "GUEST_SUITE": run.suite}
    if not sys.stdout.isatty():
        environment["NO_COLOR"] = "1"
    if whole:
        environment["GUESTS_OWNER"] = str(os.getpid())
    if args.playbook:
        environment["GUEST_PLAYBOOK"] = str(Path(args.playbook).resolve())
    command = ["molecule", *shlex.split(args.step or "test")]
    command += ["--no-command-borders", "--no-report", "--scenario-name", run.scenario]
    command += ["--", *shlex.split(args.args)] if args.args else []
    started = time.monotonic()
    try:
        done = subprocess.run(
            command,
            env=environment,
            cwd=ROOT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if capture else None,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
    finally:
        if whole or args.step == "destroy":
            run.remove()
    print(done.stdout or "", end="", flush=True)
    run.outcome = f"{'FAILED' if done.returncode else 'passed'} in {time.monotonic() - started:.0f} s"


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+")
    for option in ("--step", "--suite", "--instance", "--playbook", "--args"):
        parser.add_argument(option, default="")
    args = parser.parse_args()
    known = sorted(path.parent.name for path in SCENARIOS.glob("*/molecule.yml"))
    for name in args.names:
        if name not in known:
            parser.error(f"there is no scenario {name!r}; there are: {', '.join(known)}")
    args.step = args.step or ("converge" if args.playbook else "")
    return args


def main():
    args = parse_arguments()
    if missing := obstacle():
        print(f"Left out, for lack of {missing}: the molecule scenarios {', '.join(args.names)}.")
        return 1 if os.environ.get("CI") else 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    runs = [Run(name, suite, args.instance) for name in args.names for suite in args.suite.split() or suites(name)]
    if len(runs) == 1:
        execute(runs[0], args, capture=False)
    else:
        # A scenario spends much of its time waiting, so several run at once.
        pool = ThreadPoolExecutor(max(2, (os.cpu_count() or 1) // 2))
        try:
            list(pool.map(lambda run: execute(run, args, capture=True), runs))
        finally:
            pool.shutdown(cancel_futures=True)
    for run in runs:
        print(f"Scenario {run.scenario} ({run.suite}): {run.outcome}")
    return 0 if all(run.outcome.startswith(("passed", "left out")) for run in runs) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
