"""Enough TOML for the runtimes' configuration files. Python has no reader before 3.11, and no writer."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Dict, NamedTuple, Tuple

from .._base.errors import Invalid
from .files import Texts, read_text

Table = Dict[str, Any]
Key = Tuple[str, ...]

_MAPS = ("plugins", "runtimes", "features")  # Their keys are names, in which letter case counts.
_BLANK = re.compile(r"(?:[\s\ufeff]+|#[^\n]*)*")
_BARE_KEY = re.compile(r"[\w-]+", re.ASCII)
_STRING = re.compile(r'''"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^\\"\n])*"''' + r"""|'''.*?'{3,5}|'[^'\n]*'""", re.DOTALL)
_SCALAR = re.compile(r"(?:true|false|[+-]?(?:inf|nan|\d[\w:.+-]*(?: \d\d:[\w:.+-]*)?))")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|\s+|(.))")
_ESCAPED = {"b": "\b", "t": "\t", "n": "\n", "f": "\f", "r": "\r", "e": "\x1b"}


class Literal(NamedTuple):
    """A float, a date or a number in another base. It is only ever compared and copied."""

    text: str


class Span(NamedTuple):
    """Where a statement starts, and where its value starts and ends."""

    start: int
    value: int
    end: int


class Document:
    """A parsed text. `spans` locates the keys above the first table, so that one can be edited in place."""

    def __init__(self, text: str, source: object) -> None:
        self.text = text
        self.table: Table = {}
        self.spans: dict[str, Span] = {}
        self._at = 0
        try:
            self._statements()
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, self._at) + 1
            raise Invalid(f"{source} is not valid TOML: line {line}: {error}.") from error

    def _statements(self) -> None:
        current = self.table
        while self._skip() < len(self.text):
            start = self._at
            if self._take("[["):
                *parents, name = self._key("]]")
                current = {}
                tables = _descend(self.table, parents).setdefault(name, [])
                if not isinstance(tables, list):
                    raise ValueError(f"{name} is not an array of tables")
                tables.append(current)
            elif self._take("["):
                current = _descend(self.table, self._key("]"))
            else:
                key, value = self._pair(current)
                if current is self.table:
                    self.spans[".".join(key).lower()] = Span(start, value, self._at)

    def _pair(self, table: Table) -> tuple[list[str], int]:
        key = self._key("=")
        start = self._skip()
        _descend(table, key[:-1])[key[-1]] = self._value()
        return key, start

    def _key(self, closing: str) -> list[str]:
        parts: list[str] = []
        while not parts or self._take("."):
            quoted = self._match(_STRING)
            part = quoted or self._match(_BARE_KEY)
            if not part:
                raise ValueError("expected a key")
            parts.append(_unquote(part) if quoted else part)
        if not self._take(closing):
            raise ValueError(f"expected {closing}")
        return parts

    def _value(self) -> Any:
        if self._take("["):
            items = []
            while not self._take("]"):
                items.append(self._value())
                self._take(",")
            return items
        if self._take("{"):
            table: Table = {}
            while not self._take("}"):
                self._pair(table)
                self._take(",")
            return table
        if quoted := self._match(_STRING):
            return _unquote(quoted)
        scalar = self._match(_SCALAR)
        if not scalar:
            raise ValueError("expected a value")
        return json.loads(scalar) if re.fullmatch(r"true|false|0|-?[1-9]\d*", scalar) else Literal(scalar)

    def _skip(self) -> int:
        blank = _BLANK.match(self.text, self._at)
        self._at = blank.end() if blank else self._at
        return self._at

    def _take(self, mark: str) -> bool:
        found = self.text.startswith(mark, self._skip())
        self._at += len(mark) if found else 0
        return found

    def _match(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self.text, self._skip())
        self._at = match.end() if match else self._at
        return match[0] if match else ""


def _descend(table: Table, key: list[str]) -> Table:
    for part in key:
        child = table.setdefault(part, {})
        table = child[-1] if isinstance(child, list) and child else child
        if not isinstance(table, dict):
            raise ValueError(f"{part} is not a table")
    return table


def _unquote(quoted: str) -> str:
    text = re.sub(r"\A\r?\n", "", quoted[3:-3]) if quoted[:3] in ('"""', "'''") else quoted[1:-1]
    return text if quoted[0] == "'" else _ESCAPE.sub(_unescape, text)


def _unescape(match: re.Match[str]) -> str:
    code = match[1] or match[2]
    return chr(int(code, 16)) if code else _ESCAPED.get(match[3], match[3] or "")


def load(path: Path, planned: Texts | None = None) -> Document:
    """A file as it is, or as it is planned. One that does not exist reads as an empty one."""
    return Document((planned[path] if planned and path in planned else read_text(path)) or "", path)


def get(table: Table, *key: str) -> Any:
    """As Go's decoders read it: in any letter case, and the last spelling counts."""
    value: Any = table
    for parent, part in zip(("", *key), key):
        names = _spellings(value, part, parent) if isinstance(value, dict) else []
        value = value[names[-1]] if names else None
    return value


def put(table: Table, key: Key, value: Any, parent: str = "") -> Table:
    """A copy in which the key has that value and no other spelling. None takes it out."""
    names = _spellings(table, key[0], parent)
    if len(key) == 1:
        rest = {name: item for name, item in table.items() if name == key[0] or name not in names}
        return {name: item for name, item in {**rest, key[0]: value}.items() if item is not None}
    if not names and value is None:
        return table
    name = names[-1] if names else key[0]
    return {**table, name: put(table.get(name, {}), key[1:], value, key[0])}


def _spellings(table: Table, key: str, parent: str) -> list[str]:
    return [name for name in table if name == key or (parent not in _MAPS and name.lower() == key.lower())]


def merged(base: Table, over: Table) -> Table:
    result = dict(base)
    for name, value in over.items():
        both = isinstance(value, dict) and isinstance(base.get(name), dict)
        result[name] = merged(base[name], value) if both else value
    return result


def flat(table: Table, parents: Key = ()) -> dict[Key, Any]:
    """Every value that is set to something, by its whole key. To Go, an empty value and none are the same."""
    values = {}
    for name, value in table.items():
        if isinstance(value, dict):
            values.update(flat(value, (*parents, name)))
        elif value:
            values[(*parents, name)] = value
    return values


def dotted(key: Key) -> str:
    return ".".join(part if _BARE_KEY.fullmatch(part) else literal(part) for part in key)


def literal(value: Any) -> str:
    if isinstance(value, Literal):
        return value.text
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{dotted((name,))} = {literal(item)}" for name, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def dumps(table: Table, key: Key = ()) -> str:
    tables = {name: value for name, value in table.items() if isinstance(value, dict)}
    text = "".join(f"{dotted((name,))} = {literal(value)}\n" for name, value in table.items() if name not in tables)
    if key and (text or not tables):
        text = f"\n[{dotted(key)}]\n{text}"
    return text + "".join(dumps(value, (*key, name)) for name, value in tables.items())
