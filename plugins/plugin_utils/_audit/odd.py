"""Odd ones out: what differs from the most common value among hosts, or GPUs, of the same model."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import Any, Iterator, NamedTuple


class _Sample(NamedTuple):
    what: str
    model: str
    host: str
    gpu: int | None
    value: Any


def odd_ones_out(rows: dict[str, dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """By host: what, index (of the GPU, for a VBIOS), value, usual, model, and how many `agree` of how many `peers`."""
    groups = defaultdict(list)
    for host, row in rows.items():
        for sample in _samples(host, row):
            groups[sample.what, sample.model].append(sample)
    found = defaultdict(list)
    for (what, model), samples in groups.items():
        (usual, agree), *others = Counter(sample.value for sample in samples).most_common(2)
        if not others or others[0][1] == agree:
            continue
        shared = {"usual": usual, "model": model, "agree": agree, "peers": len(samples)}
        for _, _, host, index, value in samples:
            # A host that has the count which its inventory states is small on purpose.
            is_meant = what == "gpu_count" and value == rows[host]["expected_gpus"]
            is_upgraded = what == "driver" and _release(value) > _release(usual)
            if value != usual and not (is_meant or is_upgraded):
                found[host].append({"what": what, "index": index, "value": value, **shared})
    return found


def _release(driver: str) -> list[int]:
    return [int(part) for part in re.findall(r"[0-9]{1,9}", driver)]


def models_of(row: dict[str, Any]) -> str:
    return " + ".join(sorted({gpu["name"] for gpu in row["gpus"] if gpu["name"]}))


def _samples(host: str, row: dict[str, Any]) -> Iterator[_Sample]:
    models = models_of(row)
    if models:
        yield _Sample("gpu_count", models, host, None, len(row["gpus"]))
    if models and row["driver_version"]:
        yield _Sample("driver", models, host, None, row["driver_version"])
    for gpu in row["gpus"]:
        if gpu["name"] and gpu["vbios"]:
            yield _Sample("vbios", gpu["name"], host, gpu["index"], gpu["vbios"])
