"""The admin's choices about a node's gres, which the role and the filter share."""

from __future__ import annotations

import re
from typing import Any, Mapping, NamedTuple

from ..._base.errors import Invalid
from ..._base.values import (
    boolean,
    is_blank,
    parse_boolean,
    parse_choice,
    parse_whole_number,
    quoted,
)
from ..conf.gres import TYPE

MAX_COUNT = 1 << 20
MAX_ALIASES = 1000


class Choices(NamedTuple):
    """`types` maps patterns to aliases, and an empty alias stands for no type. None leaves shards or MPS alone."""

    types: Mapping[str, str]
    links: bool
    cores: bool
    shards_per_gpu: int | None
    mps_per_gpu: int | None
    flags: str


def count(value: Any, name: str) -> int | None:
    return None if is_blank(value) else parse_whole_number(value, name, most=MAX_COUNT)


def one_of(value: Any, name: str, allowed: tuple[str, ...]) -> str:
    """A keyword. The first that is allowed is the default, and YAML's true and false stand for auto and off."""
    keyword = {True: "auto", False: "off", None: None}[boolean(value)]
    return keyword if keyword in allowed else parse_choice(value, name, allowed, allowed[0])


def _aliases(value: Any, name: str) -> dict[str, str]:
    if is_blank(value):
        return {}
    if not isinstance(value, Mapping) or len(value) > MAX_ALIASES:
        raise Invalid(f"{name} is {quoted(value)}. Allowed: up to {MAX_ALIASES} pairs such as {{'*A100*': a100}}.")
    aliases = {str(pattern): "" if is_blank(alias) else str(alias).strip() for pattern, alias in value.items()}
    for alias in filter(None, aliases.values()):
        # In a request such as gpu:3090, Slurm would read digits as a count.
        if not re.fullmatch(TYPE, alias) or len(alias) > 100 or re.fullmatch(r"(?i)[0-9]+([kmgtp]b?)?", alias):
            raise Invalid(
                f"{name} has the type {quoted(alias)}. Allowed: up to 100 letters, digits and _ . + -, "
                "but not a number such as 3090, which Slurm reads as a count."
            )
    return aliases


def parse(given: Mapping[str, Any], prefix: str = "") -> Choices:
    """`prefix` makes messages name the role's variables."""
    flags = "" if is_blank(given.get("flags")) else given["flags"]
    flags = ",".join(map(str, flags)) if isinstance(flags, (list, tuple)) else str(flags).strip()
    if flags and not re.fullmatch(r"\w+(,\w+)*", flags, re.ASCII):
        raise Invalid(f"{prefix}flags is {quoted(flags)}. Allowed: Slurm's flags, such as nvidia_gpu_env.")
    choices = Choices(
        types=_aliases(given.get("types"), f"{prefix}types"),
        links=parse_boolean(given.get("links"), f"{prefix}links", True),
        cores=parse_boolean(given.get("cores"), f"{prefix}cores", True),
        shards_per_gpu=count(given.get("shards_per_gpu"), f"{prefix}shards_per_gpu"),
        mps_per_gpu=count(given.get("mps_per_gpu"), f"{prefix}mps_per_gpu"),
        flags=flags,
    )
    if choices.shards_per_gpu and choices.mps_per_gpu:
        raise Invalid(f"Slurm cannot share a GPU in two ways. Set {prefix}shards_per_gpu or {prefix}mps_per_gpu to 0.")
    return choices
