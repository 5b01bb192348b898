"""Reads a saved report, in XML or text, as a list of paths and texts for each GPU.

A path is the tags or labels that lead to a value, in lower case and with underscores: "mig_mode/current". Whatever
surrounds the report is ignored, such as a prompt or the output of other commands. Of several reports, the first counts.
"""

from __future__ import annotations

import os
import re
from typing import Iterator, NamedTuple
from xml.etree import ElementTree

from gpusim.errors import SimulatorError

MAX_MIB = 16
_MAX_DEPTH = 8
_BUS_ID = r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
_HEADING = re.compile(rf"gpu +({_BUS_ID})", re.IGNORECASE)
_LOST = re.compile(rf"unable to determine the device handle for gpu ?(?:\d+: )?({_BUS_ID})", re.IGNORECASE)
_START = re.compile(r"(<nvidia_smi_log>)|=NVSMI LOG=", re.IGNORECASE)
_XML_END = "</nvidia_smi_log>"
_SAVE_AGAIN = "Save it again: nvidia-smi -q -x > FILE."


class Entry(NamedTuple):
    """A section has an entry too, with no text."""

    path: str
    text: str


class Report(NamedTuple):
    """`lost` has the bus ids of the GPUs that nvidia-smi could not open."""

    header: list[Entry]
    gpus: list[list[Entry]]
    lost: list[str]
    has_more: bool


def read_report(path: str) -> Report:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            content = file.read((MAX_MIB << 20) + 1)
    except OSError as error:
        raise SimulatorError(f"It cannot be read: {error.strerror}.") from None
    if len(content) > MAX_MIB << 20:
        raise SimulatorError(f"It is too large. Allowed: up to {MAX_MIB} MiB.")
    if b"\0" in content:
        raise SimulatorError("It is not plain text: it may be UTF-16, or compressed. Allowed: UTF-8.")
    text = content.decode("utf-8-sig", errors="replace")
    first = _START.search(text)
    second = first and _START.search(text, first.end())
    ours = text[: second.start()] if second else text
    lost = list(dict.fromkeys(_LOST.findall(ours)))
    if first and first[1]:
        header, gpus = _from_xml(ours, first.start())
    else:
        header, gpus = _from_text(ours[first.start() if first else 0 :], len(lost))
    if not gpus:
        raise SimulatorError(f"It describes no GPU. Allowed: the output of nvidia-smi -q -x or -q. {_SAVE_AGAIN}")
    return Report(header, gpus, lost, bool(second))


def _from_xml(text: str, start: int) -> tuple[list[Entry], list[list[Entry]]]:
    end = text.find(_XML_END, start)
    if end < 0:
        raise SimulatorError(f"It is cut off: it ends before {_XML_END}. {_SAVE_AGAIN}")
    try:
        # Blank lines stand in for the DOCTYPE, so that no entity is declared and an error has the file's line number.
        root = ElementTree.fromstring("\n" * text.count("\n", 0, start) + text[start:end] + _XML_END)
    except ElementTree.ParseError as error:
        raise SimulatorError(f"Its XML is damaged: {error}. {_SAVE_AGAIN}") from None
    header = [Entry(_word(one.tag), (one.text or "").strip()) for one in root if one.tag != "gpu"]
    return header, [[Entry("id", gpu.get("id", "")), *_below(gpu, ())] for gpu in root.findall("gpu")]


def _below(parent: ElementTree.Element, path: tuple[str, ...]) -> Iterator[Entry]:
    for element in parent:
        own = (*path, _word(element.tag))
        yield Entry("/".join(own), (element.text or "").strip())
        if len(own) < _MAX_DEPTH:
            yield from _below(element, own)


def _from_text(text: str, lost: int) -> tuple[list[Entry], list[list[Entry]]]:
    header: list[Entry] = []
    gpus: list[list[Entry]] = []
    sections: list[tuple[int, str]] = []  # The indent and the label of each open one, from the GPU's heading on.
    for line in filter(str.strip, text.expandtabs(4).splitlines()):
        indent = len(line) - len(line.lstrip())
        label, _, value = f"{line.strip()} ".partition(": ")
        sections = [section for section in sections if section[0] < indent][:_MAX_DEPTH]
        heading = _HEADING.fullmatch(line.strip())
        if heading:
            gpus.append([Entry("id", heading[1])])
            sections = [(indent, "")]
        elif sections:
            sections.append((indent, _word(label)))
            gpus[-1].append(Entry("/".join(word for _, word in sections[1:]), value.strip()))
        elif not gpus:
            header.append(Entry(_word(label), value.strip()))
    _need_whole(header, gpus, lost)
    return header, gpus


def _need_whole(header: list[Entry], gpus: list[list[Entry]], lost: int) -> None:
    """Text has no closing mark. But the processes follow all that we read of a GPU, and the header counts the GPUs."""
    for number, entries in enumerate(gpus):
        if not any(entry.path in ("processes", "compute_processes") for entry in entries):
            raise SimulatorError(
                f"It is cut off, or was saved with -d: GPU {number} ({entries[0].text}) ends before its processes. "
                + _SAVE_AGAIN
            )
    attached = attached_gpus(header)
    if attached and len(gpus) + lost < attached:
        raise SimulatorError(
            f"It is cut off, or was saved with -i: it has {len(gpus)} of {attached} GPUs. {_SAVE_AGAIN}"
        )


def attached_gpus(header: list[Entry]) -> int | None:
    text = dict(header).get("attached_gpus", "")
    return int(text) if re.fullmatch("[0-9]{1,4}", text) else None


def _word(label: str) -> str:
    return "_".join(re.findall("[a-z0-9]+", label.lower()))
