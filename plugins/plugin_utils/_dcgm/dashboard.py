"""One dashboard of DCGM Exporter's metrics, for Grafana and for the OpenShift console."""

from __future__ import annotations

import re
from typing import NamedTuple

from .._kubernetes.trees import Tree
from .counters import Counters

TITLE = "NVIDIA GPU fleet"
_FIELD = re.compile(r"DCGM_\w+")
_GPU = "max by (host, gpu)"
# A MIG instance has series of its own, and each pod on a shared GPU repeats that GPU's.
_DEVICE = "max by (host, gpu, GPU_I_ID)"


class Panel(NamedTuple):
    title: str
    unit: str
    query: str
    figure: bool = False  # One number, not a line for each GPU.


PANELS = [
    Panel("GPUs", "none", f"count({_GPU} (DCGM_FI_DEV_GPU_TEMP))", True),
    Panel("Total power", "watt", f"sum({_GPU} (DCGM_FI_DEV_POWER_USAGE))", True),
    Panel("Hottest GPU", "celsius", "max(DCGM_FI_DEV_GPU_TEMP)", True),
    Panel("GPUs with an XID", "none", f"count({_GPU} (DCGM_FI_DEV_XID_ERRORS) > 0) or vector(0)", True),
    Panel("Utilisation", "percent", f"{_GPU} (DCGM_FI_DEV_GPU_UTIL)"),
    Panel("Compute engine activity", "percentunit", f"avg by (host, gpu) ({_DEVICE} (DCGM_FI_PROF_GR_ENGINE_ACTIVE))"),
    Panel("Tensor core activity", "percentunit", f"avg by (host, gpu) ({_DEVICE} (DCGM_FI_PROF_PIPE_TENSOR_ACTIVE))"),
    Panel("Memory used", "bytes", f"sum by (host, gpu) ({_DEVICE} (DCGM_FI_DEV_FB_USED)) * 1048576"),
    Panel("Power", "watt", f"{_GPU} (DCGM_FI_DEV_POWER_USAGE)"),
    Panel("Temperature", "celsius", f"{_GPU} (DCGM_FI_DEV_GPU_TEMP)"),
    Panel("SM clock", "hertz", f"{_GPU} (DCGM_FI_DEV_SM_CLOCK) * 1000000"),
    Panel("Latest XID", "none", f"{_GPU} (DCGM_FI_DEV_XID_ERRORS)"),
]
FIELDS = sorted({name for panel in PANELS for name in _FIELD.findall(panel.query)})


def missing_from(counters: Counters) -> list[str]:
    return [name for name in FIELDS if name not in counters or counters[name][0] == "label"]


def _with_host(metric: str, hosts: str) -> str:
    """A metric with the label `host`. The exporter spells it Hostname up to 4.8.2, and hostname after."""
    return " or ".join(
        f'label_replace({metric}{{{label}=~"{hosts}"}}, "host", "$1", "{label}", "(.+)")'
        for label in ("hostname", "Hostname")
    )


def _panel(number: int, panel: Panel, hosts: str) -> Tree:
    query = _FIELD.sub(lambda match: _with_host(match[0], hosts), panel.query)
    legend = panel.title if panel.figure else "{{host}} GPU {{gpu}}"
    return {"id": number + 1, "title": panel.title, "targets": [{"refId": "A", "expr": query, "legendFormat": legend}]}


def grafana() -> Tree:
    source = {"type": "prometheus", "uid": "${datasource}"}
    figures = sum(panel.figure for panel in PANELS)
    panels = []
    for number, panel in enumerate(PANELS):
        row, column = divmod(number - figures, 2)
        place = (6 * number, 0, 6, 4) if panel.figure else (12 * column, 4 + 8 * row, 12, 8)
        panels.append(
            {
                **_panel(number, panel, "${host:pipe}"),
                "type": "stat" if panel.figure else "timeseries",
                "datasource": source,
                "gridPos": dict(zip("xywh", place)),
                "fieldConfig": {
                    "defaults": {"unit": panel.unit, "color": {"mode": "palette-classic"}},
                    "overrides": [],
                },
            }
        )
    host = {
        "name": "host",
        "label": "Node",
        "type": "query",
        "datasource": source,
        "query": f"query_result(count by (host) ({_with_host('DCGM_FI_DEV_GPU_TEMP', '.+')}))",
        "regex": '/host="([^"]+)"/',
        "refresh": 2,
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "allValue": ".+",
        "current": {"text": "All", "value": "$__all"},
    }
    chooser = {"name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus"}
    return {
        "uid": "gpufleet-nvidia",
        "title": TITLE,
        "schemaVersion": 39,
        "time": {"from": "now-3h", "to": "now"},
        "refresh": "1m",
        "templating": {"list": [chooser, host]},
        "panels": panels,
    }


def console() -> Tree:
    """The same panels in Grafana's old format, which is the one that OpenShift's own dashboards have."""
    figures, graphs = [], []
    for number, panel in enumerate(PANELS):
        common = _panel(number, panel, ".+")
        if panel.figure:
            figures.append({**common, "type": "singlestat", "span": 3, "format": panel.unit})
        else:
            graphs.append({**common, "type": "graph", "span": 6, "yaxes": [{"format": panel.unit}]})
    rows = [{"title": "Fleet", "panels": figures}, {"title": "Each GPU", "panels": graphs}]
    return {"title": TITLE, "schemaVersion": 14, "templating": {"list": []}, "rows": rows}
