"""The manual's pages, and the examples in them."""

import re
import textwrap
from typing import NamedTuple

from support import ROOT

PAGES = sorted(str(path.relative_to(ROOT)) for path in (ROOT / "README.md", *ROOT.glob("docs/*.md")))


class Command(NamedTuple):
    text: str
    output: list


def blocks(page):
    """Each fenced block's language and text, in order. A block in a list is indented."""
    found = re.findall(r"(?ms)^ *```(\w+)\n(.*?)^ *```", (ROOT / page).read_text())
    return [(language, textwrap.dedent(text)) for language, text in found]


def commands(block):
    found = []
    for line in block.replace("\\\n", "").splitlines():
        if line.startswith("$ "):
            found.append(Command(line[2:], []))
        elif found and line.strip():
            found[-1].output.append(line)
    return found


def all_commands(page):
    return [command for language, text in blocks(page) if language == "console" for command in commands(text)]
