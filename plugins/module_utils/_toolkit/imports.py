"""The `imports` of containerd's main file. An edit touches that one statement and no other byte."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
from pathlib import Path
from typing import Iterable

from .._base.errors import Invalid
from . import toml


def patterns(document: toml.Document, path: Path) -> list[str]:
    entries = toml.get(document.table, "imports") or []
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise Invalid(f"imports in {path} must be a list of paths.")
    return [os.path.normpath(path.parent / entry) for entry in entries]


def resolve(document: toml.Document, path: Path, planned: Iterable[Path] = ()) -> list[Path]:
    """The imported files in containerd's order, as if the `planned` ones existed."""
    files: list[str] = []
    for pattern in patterns(document, path):
        more = [str(file) for file in planned if file.match(pattern)]
        # Unlike Python's, Go's * also matches a leading dot.
        folders = glob.glob(os.path.dirname(pattern)) if "*" in pattern else []
        found = [
            os.path.join(folder, name)
            for folder in filter(os.path.isdir, folders)
            for name in fnmatch.filter(os.listdir(folder), os.path.basename(pattern))
        ]
        files += sorted({*found, *more}) if "*" in pattern else [pattern]
    return [Path(file) for file in dict.fromkeys(files) if Path(file) != path]


def own_entry(drop_in: Path) -> str:
    """A pattern, since containerd does not start when a file that it imports by name is gone."""
    return str(drop_in.with_name(f"{drop_in.stem}*{drop_in.suffix}"))


def replaced(document: toml.Document, entries: list[str]) -> str:
    text, span = document.text, document.spans.get("imports")
    if span:
        return text[: span.value] + toml.literal(entries) + text[span.end :]
    start = document.spans["version"].start
    line_end = "\r\n" if "\r\n" in text else "\n"
    return f"{text[:start]}imports = {toml.literal(entries)}{line_end}{text[start:]}"


def added(document: toml.Document, entry: str) -> str:
    text, span = document.text, document.spans.get("imports")
    if not span:
        return replaced(document, [entry])
    closing = span.end - 1
    bare = re.sub(r"""("[^"\n]*"|'[^'\n]*')|#[^\n]*""", lambda m: m[1] or " " * len(m[0]), text[span.value : closing])
    last = span.value + len(bare.rstrip())
    separator = {"[": "", ",": " "}.get(text[last - 1], ", ")
    return text[:last] + separator + toml.literal(entry) + ("," if separator == " " else "") + text[last:]


def removed(document: toml.Document, entry: str, whole_statement: bool) -> str:
    text, span = document.text, document.spans.get("imports")
    entries = toml.get(document.table, "imports")
    if not span or entry not in entries:
        return text
    if whole_statement and entries == [entry]:
        return text[: span.start] + re.sub(r"\A\r?\n", "", text[span.end :])
    quoted = f"[\"']{re.escape(entry)}[\"']"
    value = re.sub(rf", {quoted}|{quoted}(?:\s*, ?)?", "", text[span.value : span.end], count=1)
    return text[: span.value] + value + text[span.end :]
