"""Lays out a `Plot` as positions in percent, which the template draws."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.result import REJECTED, STATUSES, Plot
from cbsel.core.wording import number

# A ranking shows this many kept features, and the strongest few of the others.
MOST_KEPT, MOST_OTHERS = 60, 20
# A log axis reaches this far below the largest value that is shown in full.
LOG_DEPTH = 1e-4


@dataclass
class Axis:
    low: float
    high: float
    log: bool

    @classmethod
    def over(cls, values: Any, log: bool) -> "Axis":
        finite = np.asarray(values, dtype=float).ravel()
        finite = finite[np.isfinite(finite)]
        positive = finite[finite > 0]
        if log and len(positive) and positive.max() > 10 * positive.min():
            low, high = np.log10([max(positive.min(), np.median(positive) * LOG_DEPTH), positive.max()])
        else:
            log, (low, high) = False, (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
        margin = 0.04 * (high - low) or 0.05 * abs(high) or 1.0
        return cls(low - margin, high + margin, log)

    def at(self, value: float) -> float:
        scaled = (math.log10(value) if value > 0 else self.low) if self.log else value
        return round(100 * min(1.0, max(0.0, (scaled - self.low) / (self.high - self.low))), 2)

    def span(self, low: float, high: float) -> tuple[float, float] | None:
        return None if np.isnan([low, high]).any() else (self.at(low), round(self.at(high) - self.at(low), 2))

    def ticks(self) -> list[tuple[float, str]]:
        rough = (self.high - self.low) / 7
        unit = 10.0 ** math.floor(math.log10(rough))
        step = math.ceil(rough) if self.log else next(k * unit for k in (1, 2, 5, 10) if k * unit >= rough)
        marks = np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1) * step
        values = [10.0**mark if self.log else float(mark) for mark in marks]
        return [
            (self.at(value), f"{value:,.10g}" if abs(value) < 1e7 else f"{value:.3g}") for value in values
        ]


def chart(plot: Plot, frame: pd.DataFrame) -> dict[str, Any]:
    layout = _ranking if plot.kind == "ranking" else _points
    return {"plot": plot, **layout(plot, frame[frame[plot.x].notna()])}


def _ranking(plot: Plot, frame: pd.DataFrame) -> dict[str, Any]:
    frame = frame.sort_values(plot.x, ascending=False, kind="stable")
    if "status" not in frame:
        frame = frame.assign(status="other")
    others = frame["status"].isin([REJECTED, "other"])
    shown = frame[frame.groupby(others).cumcount() < np.where(others, MOST_OTHERS, MOST_KEPT)]
    numbers = shown[[plot.x, *(plot.interval or ()), *(plot.band or ())]].astype(float)
    # On a log axis, a lower end near zero would squeeze everything else.
    lower_ends = [pair[0] for pair in (plot.interval, plot.band) if pair and plot.log]
    axis = Axis.over([*numbers.drop(columns=lower_ends).to_numpy().ravel(), plot.rule], plot.log)
    rows = [
        {
            "label": label,
            "status": status,
            "value": number(row[plot.x]),
            "at": axis.at(row[plot.x]),
            "interval": plot.interval and axis.span(*(row[name] for name in plot.interval)),
            "band": plot.band and axis.span(*(row[name] for name in plot.band)),
        }
        for label, status, row in zip(shown[plot.y], shown["status"], numbers.to_dict("records"), strict=True)
    ]
    legend = [status for status in STATUSES if status in set(shown["status"])]
    return {"rows": rows, "x": axis, "hidden": len(frame) - len(shown), "legend": legend}


def _points(plot: Plot, frame: pd.DataFrame) -> dict[str, Any]:
    frame = frame[frame[plot.y].notna()].sort_values(plot.x, kind="stable")
    x, y = Axis.over(frame[plot.x], False), Axis.over([*frame[plot.y], plot.rule], plot.log)
    series = []
    for name, part in frame.groupby(frame[plot.series].astype(str)) if plot.series else [("", frame)]:
        labels = part[plot.label] if plot.label else [name] * len(part)
        points = [
            {"x": x.at(a), "y": round(100 - y.at(b), 2), "tip": f"{label} ({number(a)}, {number(b)})".strip()}
            for a, b, label in zip(part[plot.x], part[plot.y], labels, strict=True)
        ]
        series.append({"name": name, "points": points, "joined": plot.kind == "line"})
    return {"series": series, "x": x, "y": y}
