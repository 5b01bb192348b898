"""One logical line of a Slurm configuration file: what Slurm reads in it, and edits that move no other byte."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from ..._base.errors import Invalid

MAX_CONTINUED_BYTES = 1 << 20

_PHYSICAL = re.compile(r"[^\n]*\n")
_CODE = re.compile(r"(?:[^\\#]+|\\.)*", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_PAIR = re.compile(r'\s*([\w.]+)\s*[-*+/]?=\s*(?:"([^"]*)"|(\S+))(?=\s|$)', re.ASCII)
_INCLUDE = re.compile(r"include\s+(\S+)", re.ASCII | re.IGNORECASE)
_EMPTY_TAIL = re.compile(r"(?<![ \t\\])[ \t]*\\[ \t]*\r?\n[ \t]*(?=\r?\n\Z)")
_SPACE = " \t\r\n\f\v"


class Pair(NamedTuple):
    """Key=Value, with its key in lower case and its places in the line's text."""

    key: str
    value: str
    start: int
    value_start: int
    end: int


def _code(physical: str) -> tuple[str, bool]:
    """A physical line without its comment, and whether the next line continues it."""
    if "\\" not in physical:
        return physical.partition("#")[0], False
    match = _CODE.match(physical)
    code = match[0] if match else ""
    body = code.rstrip(_SPACE)
    continued = (len(body) - len(body.rstrip("\\"))) % 2 == 1
    return (body[:-1] if continued else code), continued


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace("#", "\\#")


def _shared_start(one: str, other: str) -> int:
    return next((index for index, (a, b) in enumerate(zip(one, other)) if a != b), min(len(one), len(other)))


def split(text: str, path: str = "") -> Iterator[Line]:
    """The logical lines of a text that ends with a newline."""
    held: list[str] = []
    number = 1
    for physical in _PHYSICAL.finditer(text):
        held.append(physical[0])
        if not _code(physical[0])[1]:
            yield Line("".join(held), path, number)
            number += len(held)
            held = []
    if held:
        yield Line("".join(held), path, number)


class Line:
    """`raw` is the line as written, with its newline. `text` has no comments, continuations or escapes."""

    __slots__ = ("key", "number", "pairs", "path", "raw", "text", "unparsed")

    def __init__(self, raw: str, path: str = "", number: int = 0) -> None:
        self.raw = raw
        self.path = path
        self.number = number
        if "\\" in raw:
            self.text = "".join(_ESCAPE.sub(r"\1", _code(physical)[0]) for physical in self.physical)
        else:
            self.text = raw.partition("#")[0]
        self.pairs: list[Pair] = []
        position = 0
        while match := _PAIR.match(self.text, position):
            group = 3 if match[2] is None else 2
            position = match.end()
            self.pairs.append(Pair(match[1].lower(), match[group], match.start(1), match.start(group), position))
        self.key = self.pairs[0].key if self.pairs else ""
        self.unparsed = self.text[position:].strip(_SPACE)

    def _find_spans(self) -> list[tuple[int, int]]:
        """Where each character of the text stands in the raw line."""
        if len(self.raw) > MAX_CONTINUED_BYTES:
            raise Invalid(f"{self.where}: a continued line is edited up to {MAX_CONTINUED_BYTES} bytes. Split it.")
        spans: list[tuple[int, int]] = []
        for physical in _PHYSICAL.finditer(self.raw):
            offset = physical.start()
            characters = re.finditer(r"\\?.", _code(physical[0])[0], re.DOTALL)
            spans += ((offset + found.start(), offset + found.end()) for found in characters)
        return spans

    @property
    def where(self) -> str:
        return f"{self.path}, line {self.number}"

    @property
    def include(self) -> str | None:
        match = None if self.pairs else _INCLUDE.match(self.text)
        return match[1] if match else None

    @property
    def physical(self) -> list[str]:
        return _PHYSICAL.findall(self.raw)

    @property
    def comments(self) -> list[str]:
        rests = (physical[len(_code(physical)[0]) :].partition("#") for physical in self.physical)
        return [comment.strip() for _, mark, comment in rests if mark]

    @property
    def is_open(self) -> bool:
        """Whether it ends in a continuation, as the last line of a file can."""
        return _code(self.physical[-1])[1]

    @property
    def newline(self) -> str:
        return "\r\n" if self.raw.endswith("\r\n") else "\n"

    def _pair(self, key: str) -> Pair | None:
        wanted = key.lower()
        return next((pair for pair in reversed(self.pairs) if pair.key == wanted), None)

    def get(self, key: str) -> str | None:
        pair = self._pair(key)
        return pair.value if pair else None

    def with_value(self, key: str, value: str) -> Line:
        """This line with the key set. A new key goes after the last one, before any comment."""
        pair = self._pair(key)
        written = value if re.fullmatch(r"\S+", value) else f'"{value}"'
        if not pair:
            end = self.pairs[-1].end
            return self._spliced(end, end, f" {key}={written}")
        if pair.end > pair.value_start + len(pair.value):  # It stands in quotes already.
            written = value
        old = pair.value
        head = _shared_start(old, written)
        tail = _shared_start(old[head:][::-1], written[head:][::-1])
        start = pair.value_start
        return self._spliced(start + head, start + len(old) - tail, written[head : len(written) - tail])

    def without(self, key: str) -> Line:
        """This line without a key, which must not be its first."""
        line = self
        while pair := line._pair(key):
            line = line._spliced(pair.start - 1, pair.end, "")
        return Line(_EMPTY_TAIL.sub("", line.raw), self.path, self.number) if line is not self else self

    def prefixed(self, text: str) -> Line:
        """This line with text before its first key."""
        return self._spliced(self.pairs[0].start, self.pairs[0].start, text)

    def flattened(self) -> Line:
        """The same keys on one physical line."""
        if self.raw.count("\n") == 1 and not self.is_open:
            return self
        pairs = (self.text[pair.start : pair.end] for pair in self.pairs)
        return Line(_escaped(" ".join(pairs)) + self.newline, self.path, self.number)

    def _spliced(self, start: int, end: int, new: str) -> Line:
        """Replaces part of the text. Continuations and comments inside that part stay."""
        raw = self.raw
        if "\\" not in raw:
            return Line(raw[:start] + _escaped(new) + raw[end:], self.path, self.number)
        spans = self._find_spans()
        position = spans[start][0] if start < end or start == 0 else spans[start - 1][1]
        pieces = [raw[:position], _escaped(new)]
        for low, high in spans[start:end]:
            pieces.append(raw[position:low])
            position = high
        return Line("".join(pieces) + raw[position:], self.path, self.number)
