"""Reads the text of `nvidia-smi topo -m`, as the program prints it and as people paste it."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from .._base.errors import Invalid
from .._base.values import quoted
from . import links

MAX_CHARACTERS = 1 << 20
_COLUMNS = ("CPU Affinity", "NUMA Affinity", "GPU NUMA ID")
# The header's underline. A paste may lose the escape character, or show it as a caret or a replacement mark.
_STYLE = re.compile(r"(?:\x1b|\^\[|[\ufffd\u241b])?\[[0-9;]{0,12}m|[\ufeff\u200b]")
_GPU = re.compile(r"GPU([0-9]{1,4})", re.IGNORECASE)
_FUSED_LABELS = re.compile(r".+(?:GPU[0-9]|NIC[0-9]|mlx[0-9]_|CPU$)", re.IGNORECASE)
_FUSED_CELLS = re.compile(r"(?:X|NV[0-9]+|PIX|PXB|PHB|NODE|SYS|SOC).", re.IGNORECASE)
_MARKDOWN_RULE = re.compile(r"[\s|:-]+")
_RECAPTURE = "Capture it again with `nvidia-smi topo -m > FILE`."


class _Line(NamedTuple):
    number: int
    text: str
    words: list[str]

    def refused(self, cause: str) -> Invalid:
        return Invalid(f"The topology matrix is unusable at line {self.number}: {cause}. {_RECAPTURE}")


def parse(text: Any) -> links.Topology:
    """The topology in a text, or in a list of its lines."""
    lines = _lines(text)
    start = _find_header(lines)
    labels, count, columns = _header(lines[start])
    height = len(labels) if _has_nic_rows(lines[start + 1 + count :], labels[count:]) else count
    rows = lines[start + 1 : start + 1 + height]
    cells = [_cells(row, labels, position) for position, row in enumerate(rows)]
    if len(rows) < height:
        raise lines[-1].refused(f"the text is cut off before the row of {labels[len(rows)]}")
    _check_symmetry(rows, labels, cells)
    affinities = [_affinities(row, len(labels), columns, lines[start]) for row in rows[:count]]
    _check_end(rows, lines[start + 1 + height :], len(labels))
    return {
        "gpus": [
            {"index": int(label[3:]), "cpu_affinity": found.get(_COLUMNS[0]), "numa_affinity": found.get(_COLUMNS[1])}
            for label, found in zip(labels, affinities)
        ],
        "nics": labels[count:],
        "links": [row[:count] for row in cells[:count]],
        "nic_links": [row[count:] for row in cells[:count]],
    }


def _lines(text: Any) -> list[_Line]:
    if isinstance(text, (list, tuple)) and all(isinstance(line, str) for line in text):
        text = "\n".join(text)
    if not isinstance(text, str):
        raise Invalid(f"A topology matrix is the text that `nvidia-smi topo -m` prints, not {quoted(text)}.")
    if len(text) > MAX_CHARACTERS:
        raise Invalid(f"The topology matrix is longer than the limit of {MAX_CHARACTERS} characters.")
    if "\0" in text:
        raise Invalid("The topology matrix holds NUL characters, as a UTF-16 file does. Save it as UTF-8.")
    raw = _STYLE.sub("", text).replace("\r\r\n", "\n").splitlines()
    plain = map(_without_markdown, raw)
    return [_Line(number, line, line.split()) for number, line in enumerate(plain, 1) if line.strip()]


def _without_markdown(line: str) -> str:
    """A row of a Markdown table with tabs between its cells, as the program prints it."""
    if "|" not in line:
        return line
    if _MARKDOWN_RULE.fullmatch(line):
        return ""
    return "\t".join(cell.strip(" \t*`") for cell in line.strip().strip("|").split("|"))


def _has_nic_rows(below_gpus: list[_Line], nics: list[str]) -> bool:
    """People often leave them out. They only repeat what the GPUs' rows say."""
    names = {nic.upper() for nic in nics}
    return any(line.words[0].upper() in names and links.link(line.words[1]) for line in below_gpus if line.words[1:])


def _find_header(lines: list[_Line]) -> int:
    """The last candidate above the first row, as a remark or a host's name may begin like a header."""
    first_row = next((at for at, line in enumerate(lines) if _is_gpu_row(line)), len(lines))
    headers = [at for at in range(first_row) if _is_header(lines[at])]
    if headers:
        # A first row with a fused cell looks like a header too, but names no column.
        return max(headers, key=lambda at: (_names_a_column(lines[at]), at))
    if first_row < len(lines):
        raise lines[first_row].refused("a row comes before the header, which names the columns GPU0, GPU1 and so on")
    raise Invalid(f"The text holds no topology matrix: no line begins with GPU0. {_RECAPTURE}")


def _names_a_column(line: _Line) -> bool:
    return any(_GPU.match(word) or word.upper() == "AFFINITY" for word in line.words[1:])


def _is_gpu_row(line: _Line) -> bool:
    return bool(_GPU.fullmatch(line.words[0]) and len(line.words) > 1 and links.link(line.words[1]))


def _is_header(line: _Line) -> bool:
    return bool(re.fullmatch(r"(?:GPU[0-9]{1,4})+(?:NIC0|CPU)?", line.words[0], re.IGNORECASE))


def _header(line: _Line) -> tuple[list[str], int, list[str]]:
    """The devices, how many of them are GPUs, and the columns that follow them."""
    end = next((at for at, word in enumerate(line.words) if word.upper() in ("CPU", "NUMA", "GPU")), len(line.words))
    labels, rest = line.words[:end], " ".join(line.words[end:])
    for label in labels:
        if _FUSED_LABELS.match(label):
            raise line.refused(f"the column names in {quoted(label)} are fused")
    columns = []
    for column in _COLUMNS:
        if rest.upper().startswith(column.upper()):
            columns.append(column)
            rest = rest[len(column) :].lstrip()
    if rest:
        raise line.refused(f"the header ends in {quoted(rest)}, which is cut off or none of {', '.join(_COLUMNS)}")
    count = next((at for at, label in enumerate(labels) if not _GPU.fullmatch(label)), len(labels))
    if count > links.MAX_GPUS:
        raise line.refused(f"it has {count} GPUs, and the limit is {links.MAX_GPUS}")
    labels[:count] = [f"GPU{int(label[3:])}" for label in labels[:count]]
    seen = set()
    for position, label in enumerate(labels):
        if label in seen:
            raise line.refused(f"the header names {label} twice")
        if position >= count and _GPU.fullmatch(label):
            raise line.refused(f"{label} follows {quoted(labels[count])}, but the GPUs come first")
        seen.add(label)
    return labels, count, columns


def _cells(row: _Line, labels: list[str], position: int) -> list[str]:
    label = labels[position]
    if row.words[0].upper() != label.upper():
        raise row.refused(
            f"the row of {label} should be here, not {quoted(row.words[0])}, so the matrix is cut off, wrapped or fused"
        )
    cells = []
    for column, word in zip(labels, row.words[1:]):
        cell = links.link(word)
        if cell is None:
            hint = "cells are fused" if _FUSED_CELLS.match(word) else f"the links are {links.ALLOWED}"
            raise row.refused(f"{label} has {quoted(word)} under {column}: {hint}")
        if (cell == links.SELF) != (column == label):
            raise row.refused(f"{label} has {cell} under {column}, but X belongs on the diagonal and only there")
        cells.append(cell)
    if len(cells) < len(labels):
        raise row.refused(f"the row of {label} is cut off after {len(cells)} of {len(labels)} links")
    return cells


def _check_symmetry(rows: list[_Line], labels: list[str], cells: list[list[str]]) -> None:
    for a, row in enumerate(rows):
        for b in range(a):
            if cells[a][b] != cells[b][a]:
                raise row.refused(
                    f"it is asymmetric: {labels[a]} to {labels[b]} is {cells[a][b]}, "
                    f"but {labels[b]} to {labels[a]} is {cells[b][a]} at line {rows[b].number}"
                )


def _affinities(row: _Line, width: int, columns: list[str], header: _Line) -> dict[str, str | None]:
    values = row.words[1 + width :]
    if len(values) > len(columns):
        raise row.refused(f"{row.words[0]} has more cells than the header has columns")
    for value in values:
        if value.upper() != "N/A" and not _is_number_list(value):
            raise row.refused(f"{row.words[0]} has the affinity {quoted(value)}, not a list such as 0-15,32-47 or N/A")
    if 0 < len(values) < len(columns) and _first_is_blank(row, width, header):
        columns = columns[-len(values) :]
    return {column: None if value.upper() == "N/A" else value for column, value in zip(columns, values)}


def _first_is_blank(row: _Line, width: int, header: _Line) -> bool:
    """Whether a short row lacks its first values. A cpuset that excludes a GPU's CPUs leaves CPU Affinity blank."""
    link, value = list(re.finditer(r"\S+", row.text))[width : width + 2]
    gap = row.text[link.end() : value.start()]
    if "\t" in gap:
        return gap.count("\t") > 1
    label, column = list(re.finditer(r"\S+", header.text))[width - 1 : width + 1]
    if abs(link.start() - label.start()) <= 1 and value.start() >= column.start():
        return value.start() > column.start() + 1
    if value[0].isdigit() or value[0].upper() == "N/A":  # No GPU has only one CPU.
        return True
    raise row.refused(
        f"{row.words[0]} has a blank cell, and with the columns lost, {quoted(value[0])} could be CPUs or NUMA nodes"
    )


def _is_number_list(text: str) -> bool:
    ranges = [re.fullmatch(r"([0-9]{1,6})(?:-([0-9]{1,6}))?", part) for part in text.split(",")]
    return all(found and int(found[1]) <= int(found[2] or found[1]) for found in ranges)


def _check_end(rows: list[_Line], rest: list[_Line], width: int) -> None:
    for line in rest:
        if _is_gpu_row(line) or (_is_header(line) and _names_a_column(line)):
            raise line.refused("a further row or a second matrix begins here, and the text must hold one matrix")
    last = rows[-1]
    if rest or len(rows) < 2 or not _is_gpu_row(last) or last.words[-1].upper() == "N/A":
        return
    if len(last.words) < min(len(row.words) for row in rows[:-1]):
        raise last.refused(f"the row of {last.words[0]} is cut off after its {width} links")
