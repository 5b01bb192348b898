"""Writes docs/reference/ from the plugins and the roles' argument specs, or checks that it is current."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

from .markup import COLLECTION
from .pages import render

ROOT = Path(__file__).resolve().parents[2]


def plugins(kind: str, folder: str) -> dict[str, Any]:
    """The public ones, with their documentation fragments merged in."""
    names = [COLLECTION + path.stem for path in (ROOT / "plugins" / folder).glob("[!_]*.py")]
    command = ["ansible-doc", "--json", "--type", kind, *names]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    found = json.loads(done.stdout or "{}")
    if missing := sorted(set(names) - set(found)):
        sys.exit(f"ansible-doc cannot read {', '.join(missing)}:\n{done.stderr}")
    return found


def roles() -> dict[str, Any]:
    """Read from the files, since ansible-doc sorts the variables out of the order that groups them."""
    return {
        COLLECTION + path.parents[1].name: {"entry_points": yaml.safe_load(path.read_bytes())["argument_specs"]}
        for path in ROOT.glob("roles/[!_]*/meta/argument_specs.yml")
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is out of date")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    folders = {"module": "modules", "filter": "filter", "callback": "callback"}
    pages = render({"role": roles(), **{kind: plugins(kind, folder) for kind, folder in folders.items()}})
    found = {path.name: path.read_text(encoding="utf-8") for path in args.folder.glob("*.md")}
    stale = sorted(name for name in {*pages, *found} if pages.get(name) != found.get(name))
    if args.check and stale:
        sys.exit(f"Out of date in {args.folder}: {', '.join(stale)}. Run make reference.")
    for name in stale:
        if name in pages:
            args.folder.mkdir(parents=True, exist_ok=True)
            (args.folder / name).write_text(pages[name], encoding="utf-8")
        else:
            (args.folder / name).unlink()


if __name__ == "__main__":
    main()
