"""The history as one HTML file: an SVG chart for each metric, with no script and nothing to fetch."""

from __future__ import annotations

import itertools
import math
import statistics
import time
from html import escape
from typing import Iterator, Sequence

from .formats import printable
from .reading import Reading
from .records import NUMBERS, THROTTLE, Metric, Record, describe
from .summary import Bucket, Summary, Track
from .times import local

POINTS = 400
LISTED = 500

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM, _LANE = 1000, 190, 60, 30, 10, 24, 16
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8a6fd1", "#8c8c00")
_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
_STYLE = """
:root { color-scheme: light dark; }
body { font: 14px/1.4 system-ui, sans-serif; max-width: 70rem; margin: 1.5rem auto; padding: 0 1rem; }
h2 { font-size: 1rem; margin: 1.4rem 0 .2rem; }
svg { width: 100%; }
svg text { font-size: 11px; fill: currentColor; }
table { border-collapse: collapse; }
th, td { text-align: left; padding: .15rem 1rem .15rem 0; border-bottom: 1px solid #8884; overflow-wrap: anywhere; }
input { accent-color: var(--gpu); }
.grid { stroke: #8884; }
.mean { fill: none; stroke: var(--gpu); stroke-width: 1.5; stroke-linecap: round; stroke-linejoin: round; }
.range { fill: var(--gpu); opacity: .15; }
.throttled { fill: var(--gpu); }
.event { stroke: #d22; stroke-width: 1.5; stroke-dasharray: 4 3; }
.warning { color: #d22; }
"""


def page(reading: Reading, summary: Summary, metrics: Sequence[Metric], host: str) -> str:
    begin, end = reading.window
    title = escape(f"GPU history of {host}")
    body = [f"<h1>{title}</h1><p>{local(begin)} to {local(end, '%Y-%m-%d %H:%M:%S %Z')}</p>"]
    body += [f'<p class="warning">{escape(warning)}</p>' for warning in reading.warnings]
    if any(track.series() for track in summary.tracks.values()):
        charts = _Charts(summary)
        body.append(_legend(reading, summary))
        body += [charts.lines(metric) for metric in metrics if metric in NUMBERS]
        body += [charts.throttling()] if THROTTLE in metrics else []
    else:
        body.append("<p>No samples were recorded in this time.</p>")
    headings = {"jobs": "Jobs", "events": "XID and ECC events", "notes": "Recorder", "processes": "Processes"}
    for name, heading in headings.items():
        body.append(_listing(heading, summary.latest[name], summary.left_out[name]))
    colours = "".join(
        f".g{n} {{ --gpu: {_COLOURS[n % len(_COLOURS)]}; }}\n"
        f"body:has(#g{n}:not(:checked)) svg .g{n} {{ display: none; }}\n"
        + (f".g{n} .mean {{ stroke-dasharray: 5 4; }}\n" if n >= len(_COLOURS) else "")
        for n in range(len(summary.tracks))
    )
    document = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{_STYLE}{colours}</style></head>\n<body>\n"
        + "\n".join(body)
        + "\n</body></html>\n"
    )
    return document.encode("ascii", "xmlcharrefreplace").decode()  # Right in any locale.


def _legend(reading: Reading, summary: Summary) -> str:
    rows = "".join(
        f'<tr><td><label class="g{n}"><input type="checkbox" id="g{n}" checked> GPU {track.index}</label></td>'
        f"<td>{escape(str(reading.gpus.get(uuid, {}).get('name') or ''))}</td><td>{escape(uuid)}</td>"
        f"<td>{track.whole().samples} samples</td></tr>"
        for n, (uuid, track) in enumerate(summary.tracks.items())
    )
    return (
        f"<table>{rows}</table><p>A line is the mean, and its band runs from the lowest to the highest sample. "
        "Red dashes mark XID and ECC events. Untick a GPU to hide it.</p>"
    )


def _listing(heading: str, records: Sequence[Record], left_out: int) -> str:
    if not records:
        return ""
    rows = "\n".join(
        f"<tr><td>{local(entry['time'])}</td><td>{'' if entry.get('index') is None else entry['index']}</td>"
        f"<td>{escape(printable(describe(entry)))}</td></tr>"
        for entry in records
    )
    more = f"<p>{left_out} earlier ones are left out. The other formats have them all.</p>" if left_out else ""
    return f"<h2>{heading}</h2>{more}<table><tr><th>Time</th><th>GPU</th><th>What</th></tr>\n{rows}</table>"


class _Charts:
    def __init__(self, summary: Summary) -> None:
        self._tracks = list(summary.tracks.values())
        self._numbers = {uuid: n for n, uuid in enumerate(summary.tracks)}
        self._events = summary.latest["events"]
        moments = [moment for track in self._tracks for b in track.series() for moment in (b.first, b.last)]
        moments += [event["time"] for event in self._events]
        self._begin = min(moments)
        self._span = max(max(moments) - self._begin, 1)

    def _x(self, moment: float) -> float:
        return round(_LEFT + (moment - self._begin) / self._span * (_WIDTH - _LEFT - _RIGHT), 1)

    def lines(self, metric: Metric) -> str:
        runs = [list(_runs(track, metric.key)) for track in self._tracks]
        highs = [bucket.spreads[metric.key].high for own in runs for run in own for bucket in run]
        if not highs:
            return f"<h2>{metric.title}</h2><p>Not reported by these GPUs.</p>"
        step = _round_step(max(highs) / 4)
        steps = max(math.ceil(max(highs) / step), 1)

        def y(value: float) -> float:
            return round(_HEIGHT - _BOTTOM - value / (steps * step) * (_HEIGHT - _BOTTOM - _TOP), 1)

        def path(run: list[Bucket], figure: str) -> list[str]:
            return [f"{self._x((b.first + b.last) / 2)},{y(getattr(b.spreads[metric.key], figure))}" for b in run]

        shapes = [
            f'<path class="grid" d="M{_LEFT},{y(n * step)}H{_WIDTH - _RIGHT}"/>'
            f'<text x="{_LEFT - 6}" y="{y(n * step) + 4}" text-anchor="end">{n * step}</text>'
            for n in range(steps + 1)
        ]
        for n, own in enumerate(runs):
            # The h0 makes a dot of a lone sample.
            mean = "".join(f"M{' '.join(path(run, 'mean'))}h0" for run in own)
            band = "".join(f"M{' '.join(path(run, 'high') + path(run, 'low')[::-1])}z" for run in own)
            label = f"<title>GPU {self._tracks[n].index}</title>"
            shapes.append(f'<g class="g{n}">{label}<path class="range" d="{band}"/><path class="mean" d="{mean}"/></g>')
        return self._figure(metric, _HEIGHT, shapes)

    def throttling(self) -> str:
        shapes = []
        for n, track in enumerate(self._tracks):
            top, longest = _TOP + n * _LANE, _longest_step(track)
            shapes.append(f'<text x="{_LEFT - 6}" y="{top + 10}" text-anchor="end">GPU {track.index}</text>')
            for reasons, group in itertools.groupby(track.series(), lambda bucket: sorted(bucket.throttled)):
                for run in _unbroken(list(group), longest) if reasons else ():
                    left, right = self._x(run[0].first), self._x(run[-1].last)
                    shapes.append(
                        f'<rect class="throttled g{n}" x="{left}" y="{top}" width="{max(right - left, 2):.1f}" '
                        f'height="{_LANE - 4}"><title>{escape(", ".join(reasons))}</title></rect>'
                    )
        return self._figure(THROTTLE, _TOP + len(self._tracks) * _LANE + _BOTTOM, shapes)

    def _figure(self, metric: Metric, height: int, shapes: list[str]) -> str:
        floor = height - _BOTTOM
        axis = [
            f'<path class="grid" d="M{self._x(moment)},{_TOP}V{floor}"/>'
            f'<text x="{self._x(moment)}" y="{floor + 16}" text-anchor="middle">{label}</text>'
            for moment, label in self._ticks()
        ]
        places = {(round(self._x(e["time"])), self._numbers.get(e.get("uuid", ""))): e for e in self._events}
        marks = [
            f'<path class="event g{n}" d="M{x},{_TOP}V{floor}"><title>GPU {e.get("index")}: {escape(describe(e))}'
            "</title></path>"
            for (x, n), e in places.items()
        ]
        return (
            f'<h2>{metric.title}</h2><svg id="{metric.key}" viewBox="0 0 {_WIDTH} {height}" role="img" '
            f'aria-label="{metric.title}">{"".join(axis + shapes + marks)}</svg>'
        )

    def _ticks(self) -> Iterator[tuple[float, str]]:
        step = next((step for step in _STEPS if self._span / step <= 9), 86400 * math.ceil(self._span / 86400 / 9))
        form = "%H:%M:%S" if step < 60 else "%H:%M" if self._span < 86400 else "%m-%d %H:%M"
        offset = time.localtime(self._begin).tm_gmtoff
        moment = math.ceil((self._begin + offset) / step) * step - offset
        while moment <= self._begin + self._span:
            yield moment, local(moment, form)
            moment += step


def _round_step(least: float) -> int:
    """1, 2 or 5 times a power of ten."""
    return next(
        step for power in itertools.count() for step in (10**power, 2 * 10**power, 5 * 10**power) if step >= least
    )


def _longest_step(track: Track) -> float:
    """From one bucket to the next. Any longer, and nothing was recorded in between."""
    series = track.series()
    steps = [after.first - before.last for before, after in zip(series, series[1:])]
    return 3 * statistics.median_low(steps or [0]) + track.width


def _unbroken(buckets: list[Bucket], longest: float) -> Iterator[list[Bucket]]:
    start = 0
    for end in range(1, len(buckets) + 1):
        if end == len(buckets) or buckets[end].first - buckets[end - 1].last > longest:
            yield buckets[start:end]
            start = end


def _runs(track: Track, key: str) -> Iterator[list[Bucket]]:
    """A gap stays a gap: a line across it would show readings that nobody took."""
    return _unbroken([bucket for bucket in track.series() if bucket.spreads[key].count], _longest_step(track))
