"""What is wrong with gpu_operator_values, told all at once."""

from __future__ import annotations

import difflib
from typing import Iterable, NamedTuple

from ...module_utils._base.errors import Invalid
from ...module_utils._base.values import listed

MOST_SHOWN = 100


class Problem(NamedTuple):
    text: str
    allowed: str = ""  # Several unknown keys in one mapping share this.


def unknown_key(path: str, key: str, known: Iterable[str]) -> Problem:
    names = sorted(known)
    near = [path + name for name in names if _is_slip(key, name)]
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    if key.split(".")[0] in names:
        hint = " Write it as nested mappings, without dots."
    place = f"in {path[:-1]}" if path else "at the top"
    return Problem(f"unknown key {path}{key[:100]}.{hint}", f"Allowed {place}: {listed(names, most=40)}.")


def _is_slip(typed: str, name: str) -> bool:
    """Off by a letter or two at most. A retired key may look like a live one, and mean another thing."""
    typed, name = (text[:100].lower().replace("_", "").replace("-", "") for text in (typed, name))
    edits = difflib.SequenceMatcher(None, typed, name).get_opcodes()
    letters = sum(max(i2 - i1, j2 - j1) for kind, i1, i2, j1, j2 in edits if kind != "equal")
    swapped = sorted(typed) == sorted(name)
    return letters <= (2 if swapped or len(name) > 8 else 1 if len(name) > 3 else 0)


def describe(problems: list[Problem]) -> str:
    texts = list(dict.fromkeys(problem.text for problem in problems))
    allowed = dict.fromkeys(problem.allowed for problem in problems[:MOST_SHOWN] if problem.allowed)
    if len(texts) == 1:
        return " ".join([f"gpu_operator_values: {texts[0]}", *allowed])
    lines = listed(texts, "\n- ", MOST_SHOWN)
    return "\n".join([f"gpu_operator_values has {len(texts)} problems:\n- {lines}", *allowed])


def refuse(problems: list[Problem]) -> None:
    if problems:
        raise Invalid(describe(problems))
