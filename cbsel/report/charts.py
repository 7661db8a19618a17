"""Lays out a `Plot` as positions in percent, which the template draws."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.wording import number
from cbsel.records.evaluation import UnseenScores
from cbsel.table.selection import REJECTED, STATUSES, Plot

# A ranking shows this many kept features, as many undecided ones, and the strongest few of the others.
MOST_KEPT, MOST_OTHERS = 30, 10
MOST_HISTOGRAMS, HISTOGRAM_BINS = 200, 24
# A log axis reaches this far below the largest value that is shown in full.
LOG_DEPTH = 1e-4
# Counts that span more than this factor get a log axis.
WIDE_COUNTS = 30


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

    def ticks(self, about: int = 7) -> list[tuple[float, str]]:
        rough = (self.high - self.low) / about
        unit = 10.0 ** math.floor(math.log10(rough))
        step = math.ceil(rough) if self.log else next(k * unit for k in (1, 2, 5, 10) if k * unit >= rough)
        marks = np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1) * step
        values = [10.0**mark if self.log else float(mark) for mark in marks]
        if self.log and len(values) < 3:
            decades = range(math.floor(self.low), math.ceil(self.high))
            values = [
                k * 10.0**d for d in decades for k in (1, 2, 5) if self.low <= d + math.log10(k) <= self.high
            ]
        return [
            (self.at(value), f"{value:,.10g}" if abs(value) < 1e7 else f"{value:.3g}") for value in values
        ]


def score_bars(test: UnseenScores, tolerance: float, baseline: str) -> list[dict[str, Any]]:
    """The skill kept and the unseen rows' scores, with such intervals as the run recorded."""
    values = {
        "selected": test.selected,
        "all": test.all,
        "constant": test.constant,
        "difference": test.difference,
    }
    ends = test.intervals | {"difference": test.interval}
    if test.skill_kept is not None and test.skill_interval:
        low, high = test.skill_interval
        values["skill"], ends["skill"] = 100 * test.skill_kept, (100 * low, 100 * high)

    def panel(title: str, names: list[str], rule: float | None) -> dict[str, Any]:
        rows = {
            n: np.array([values[n], *ends.get(n, (None, None))], float)
            for n in names
            if values.get(n) is not None
        }
        axis = Axis.over([*(value for row in rows.values() for value in row), rule], False)
        drawn = [
            {
                "label": baseline if n == "constant" else n,
                "at": axis.at(row[0]),
                "interval": axis.span(*row[1:]),
            }
            for n, row in rows.items()
        ]
        return {"title": title, "x": axis, "rows": drawn, "rule": None if rule is None else axis.at(rule)}

    panels = [
        panel("Skill kept in %, with its 95% interval and the bar", ["skill"], 100 * (1 - tolerance)),
        panel("Scores, with 95% intervals", ["selected", "all", "constant"], None),
    ]
    if test.skill_kept is None:
        panels.append(panel("Kept minus all, on the same rows", ["difference"], 0))
    return [panel for panel in panels if panel["rows"]]


def chart(plot: Plot, frame: pd.DataFrame) -> dict[str, Any]:
    if plot.kind == "histograms":
        return {"plot": plot, **_histograms(plot, frame)}
    layout = _ranking if plot.kind == "ranking" else _points
    return {"plot": plot, **layout(plot, frame[frame[plot.x].notna()])}


def _ranking(plot: Plot, frame: pd.DataFrame) -> dict[str, Any]:
    frame = frame.sort_values(plot.x, ascending=False, kind="stable")
    if "status" not in frame:
        frame = frame.assign(status="other")
    most = np.where(frame["status"].isin([REJECTED, "other"]), MOST_OTHERS, MOST_KEPT)
    shown = frame[frame.groupby("status").cumcount() < most]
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


def _histograms(plot: Plot, frame: pd.DataFrame) -> dict[str, Any]:
    """Each on an axis of its own."""
    marks = frame.filter(regex=f"^{plot.x}_").mean(axis=1).sort_values(ascending=False, kind="stable")
    samples = frame.filter(regex=f"^{plot.series}_")
    panels = []
    for row, mark in marks.head(MOST_HISTOGRAMS).items():
        sample = samples.loc[row].dropna().to_numpy(float)
        low, high = min(0, sample.min(), mark), max(sample.max(), mark)
        counts, _ = np.histogram(sample, HISTOGRAM_BINS, (low, high if high > low else low + 1))
        # Drawn from 2 to 98, so that a mark at either end shows.
        steps = "".join(f"V{30 - 28 * count / counts.max():.0f}h{96 / HISTOGRAM_BINS:g}" for count in counts)
        panels.append(
            {
                "label": frame.at[row, plot.y],
                "status": frame.at[row, "status"] if "status" in frame else "other",
                "outline": f"M2 30{steps}V30z",
                "at": round(2 + 96 * (mark - low) / (high - low or 1), 1),
                "ends": [number(float(end), 2) for end in (low, high)],
            }
        )
    return {"panels": panels, "hidden": len(frame) - len(panels)}


def _points(plot: Plot, frame: pd.DataFrame) -> dict[str, Any]:
    frame = frame[frame[plot.y].notna()].sort_values(plot.x, kind="stable")
    counts = frame[plot.x].astype(float)
    wide = (
        plot.kind == "line"
        and (counts % 1 == 0).all()
        and counts.max() > WIDE_COUNTS * counts[counts > 0].min()
    )
    x = Axis.over(counts, bool(wide and counts.min() >= 0))
    y = Axis.over(
        [*frame[[plot.y, *(plot.interval or ())]].astype(float).to_numpy().ravel(), plot.rule], plot.log
    )
    series = []
    for name, part in frame.groupby(frame[plot.series].astype(str)) if plot.series else [("", frame)]:
        points = [_point(plot, row, name, x, y) for row in part.to_dict("records")]
        ranged = [point for point in points if point["ends"]] if plot.kind == "line" else []
        outline = [f"{p['x']},{p['ends'][0]}" for p in ranged] + [
            f"{p['x']},{p['ends'][1]}" for p in ranged[::-1]
        ]
        band = " ".join(outline) if len(ranged) > 1 else ""
        series.append({"name": name, "points": points, "joined": plot.kind == "line", "band": band})
    return {"series": series, "x": x, "y": y}


def _point(plot: Plot, row: Mapping[str, Any], series: str, x: Axis, y: Axis) -> dict[str, Any]:
    a, b, ends = row[plot.x], row[plot.y], [row[name] for name in plot.interval or ()]
    return {
        "x": x.at(a),
        "y": round(100 - y.at(b), 2),
        "tip": f"{row[plot.label] if plot.label else series} ({number(a)}, {number(b)})".strip(),
        "ends": [] if pd.isna(ends).any() else [round(100 - y.at(end), 2) for end in ends],
        "chosen": number(a) if row.get("chosen") is True else "",
    }
