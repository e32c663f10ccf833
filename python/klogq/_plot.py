"""Draws a result with matplotlib. The engine has arranged its rows into series."""

import importlib
import json
import warnings
from datetime import datetime, timedelta, timezone, tzinfo
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from ._display import plain
from ._errors import KlogqWarning, QueryError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BARS_MAX = 100
LABEL_WIDTH = 60
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def plot(chart_json: str, ax: "Axes | None") -> "Axes":
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plot() needs matplotlib: pip install matplotlib") from error

    chart = json.loads(chart_json)
    measures = list(dict.fromkeys(series["measure"] for series in chart["series"]))
    if not measures:
        raise QueryError("there is nothing to draw: no row has a number")
    bars = len(chart["labels"])
    cut = f"Only the first {BARS_MAX} of {bars:,} rows are drawn." if bars > BARS_MAX else None
    for note in filter(None, [chart["note"], cut]):
        warnings.warn(note, KlogqWarning, stacklevel=3)
    if ax is None:
        count = len(measures)
        shape = (1, count) if bars else (count, 1)
        size = (9, 1 + (0.25 * min(bars, BARS_MAX) if bars else 2.5 * count))
        _, grid = pyplot.subplots(
            *shape, sharex=not bars, sharey=bars > 0, squeeze=False, figsize=size, layout="tight"
        )
        panels = [(axes, [measure]) for axes, measure in zip(grid.flat, measures, strict=True)]
    else:
        panels = [(ax, measures)]
    for axes, names in panels:
        chosen = [series for series in chart["series"] if series["measure"] in names]
        (_draw_bars if bars else _draw_lines)(axes, chart, chosen, names)
    first: Axes = panels[0][0]
    return first


def _draw_lines(axes: "Axes", chart: Any, chosen: list[Any], measures: list[str]) -> None:
    # This part of matplotlib has no types.
    dates = importlib.import_module("matplotlib.dates")
    zone = _zone(chart["zone"])
    lines = []
    for series in chosen:
        times: Any = [EPOCH + timedelta(microseconds=at) for at, _ in series["points"]]
        is_named_for_measure = series["group"] is None or len(measures) > 1
        parts = [series["group"], series["measure"] if is_named_for_measure else None]
        label = _text(" ".join(part for part in parts if part is not None))
        lines += axes.plot(times, [value for _, value in series["points"]], ".-", label=label)
    locator = dates.AutoDateLocator(tz=zone)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=zone))
    axes.set(xlabel=_text(f"{chart['axis']} ({chart['zone']})"), ylabel=_text(", ".join(measures)))
    axes.legend(lines, [str(line.get_label()) for line in lines])


def _draw_bars(axes: "Axes", chart: Any, chosen: list[Any], measures: list[str]) -> None:
    labels = [_text(label) for label in chart["labels"][:BARS_MAX]]
    height = 0.8 / len(chosen)
    for index, series in enumerate(chosen):
        points = [(row, value) for row, value in series["points"] if row < BARS_MAX]
        places = [row - 0.4 + (index + 0.5) * height for row, _ in points]
        axes.barh(places, [value for _, value in points], height, label=_text(series["measure"]))
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel=_text(", ".join(measures)), ylim=(len(labels) - 0.5, -0.5))
    if len(chosen) > 1:
        axes.legend()


def _zone(name: str) -> tzinfo | None:
    if name == "UTC":
        return timezone.utc
    if name.startswith(("+", "-")):
        return datetime.strptime(name.ljust(5, "0"), "%z").tzinfo
    return ZoneInfo(name)


def _text(text: str) -> str:
    """matplotlib would take what stands between two `$` for a formula."""
    return plain(text, LABEL_WIDTH).replace("$", r"\$")
