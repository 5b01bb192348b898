"""The report as one HTML file that needs no network, and scripts only for its filter."""

from __future__ import annotations

import functools
import re
from collections import Counter
from pathlib import Path
from typing import Any

import jinja2

from ...module_utils._audit.past import DAYS
from ...module_utils._base.values import counted
from .._html.pages import page_template
from .notes import STATES, notes
from .report import Row, kinds
from .splits import describe

TOTALS = {
    "in_policy": "in policy",
    "no_policy": "with no policy",
    "no_gpu": "without GPUs",
    "drift": "drifted",
    "error": "in error",
    "unreachable": "unreachable",
    "health": "with health findings",
    "reboot": "awaiting a reboot",
    "odd": "unlike their peers",
    "power_cap": "under a power cap",
    "power_budget": "under a power budget",
    "out_of_service": "out of service",
}


@functools.lru_cache(maxsize=None)
def _template() -> jinja2.Template:
    return page_template(Path(__file__).parent, counted=counted, described=describe)


def render(report: dict[str, Any]) -> str:
    hosts = sorted((_host(name, row) for name, row in report["hosts"].items()), key=lambda host: host["order"])
    return _template().render(report=report, hosts=hosts, totals=TOTALS, states=STATES, days=DAYS)


def _host(name: str, row: Row) -> dict[str, Any]:
    remarks = notes(row)
    # Notes come worst first, so the first one about a GPU gives its colour.
    cells = [
        {
            "index": gpu["index"],
            "state": next((note.state for note in remarks if gpu["index"] in note.gpus), "ok"),
            "title": _title(gpu),
        }
        for gpu in row["gpus"]
    ]
    models = Counter(gpu["name"] or "unknown" for gpu in row["gpus"])
    natural = [int(part) if position % 2 else part for position, part in enumerate(re.split(r"([0-9]{1,18})", name))]
    return {
        "name": name,
        "row": row,
        "kinds": kinds(row),
        "cells": cells,
        "absent": min(max((row["expected_gpus"] or 0) - len(cells), 0), 64) if row["driver_version"] else 0,
        "models": list(models.items()),
        "notes": remarks,
        "order": (list(STATES).index(remarks[0].state if remarks else "ok"), natural),
    }


def _title(gpu: dict[str, Any]) -> str:
    serial, vbios = gpu["serial"] and f"serial {gpu['serial']}", gpu["vbios"] and f"VBIOS {gpu['vbios']}"
    return "\n".join(filter(None, (gpu["name"], gpu["uuid"], gpu["pci_bus_id"], serial, vbios)))
