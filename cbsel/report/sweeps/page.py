"""What leaderboard.html draws."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from cbsel.records.folder import REPORT
from cbsel.report.charts import Axis
from cbsel.report.sweeps.answer import answer, methods_table
from cbsel.report.sweeps.jobs import SweepJob
from cbsel.report.sweeps.standings import OnTable, Standings

# The page stays readable; the CSV files hold the rest.
COLOURS, MOST_METHODS, MOST_POINTS, MOST_FEATURES, MOST_TABLES = 5, 8, 40, 100, 50


def colours_of(overall: Standings) -> dict[str, int]:
    """A method has one colour throughout. Those far down share the last."""
    return {name: min(place, COLOURS) for place, name in enumerate(overall.methods["method"])}


def standings_view(
    standings: Standings, tables: int, colours: dict[str, int], lead: str = "Adopt"
) -> dict[str, Any]:
    header, *rows = methods_table(standings)
    marks = standings.methods[["on_front", "surely_worse"]].to_dict("records")
    return {
        "answer": answer(standings, tables, lead),
        "header": header,
        "rows": [
            {"cells": cells, "colour": colours.get(cells[0], COLOURS), **own}
            for cells, own in zip(rows[:MOST_METHODS], marks, strict=False)
        ],
        "hidden": max(0, len(rows) - MOST_METHODS),
        "plot": _plot(standings.methods.dropna(subset="skill_kept"), colours),
    }


def table_view(table: OnTable, colours: dict[str, int]) -> dict[str, Any]:
    first = table.jobs[0]
    shown = table.standings.methods["method"][:MOST_METHODS]
    kept = pd.DataFrame({name: _shares_of_seeds(table.pools[name]) for name in shown}).fillna(0)
    kept = kept.loc[kept.sum(axis=1).sort_values(ascending=False, kind="stable").index]
    marks = kept.head(MOST_FEATURES).map(lambda share: {0: "", 1: "●"}.get(share, f"{share:.0%}"))
    return {
        "name": table.name,
        "rows": first.run.result.dataset.rows,
        "features": first.offered,
        "folds": sum({job.split: job.fold_count for job in table.jobs}.values()),
        "standings": standings_view(table.standings, 1, colours, lead="Here the first is"),
        "sets": marks.rename_axis("feature").reset_index(),
        "set_count": len(kept),
    }


def report_links(jobs: Sequence[SweepJob], folder: Path) -> dict[str, str]:
    reports = {job.name: job.run.folder / REPORT for job in jobs}
    return {
        name: quote(Path(os.path.relpath(path, folder)).as_posix())
        for name, path in reports.items()
        if path.exists()
    }


def _shares_of_seeds(jobs: Sequence[SweepJob]) -> pd.Series:
    names = pd.Series([name for job in jobs for name in job.result.selected_features], dtype=object)
    return names.value_counts(sort=False) / len(jobs)


def _plot(methods: pd.DataFrame, colours: dict[str, int]) -> dict[str, Any] | None:
    if methods.empty:
        return None
    methods = methods[methods["on_front"] | (np.arange(len(methods)) < MOST_POINTS)]
    size, skill = 100 * methods["columns_kept"], 100 * methods["skill_kept"]
    # An interval that runs far out would squeeze the points together.
    reach = max(15, np.ptp(skill))
    intervals = 100 * methods[["low", "high"]]
    ends = intervals.clip(skill.min() - reach, skill.max() + reach)
    x, y = Axis(0, 104, log=False), Axis.over([*skill, *ends.to_numpy().ravel(), 100], log=False)
    points = [
        {
            "label": name,
            "colour": colours.get(name, COLOURS),
            "on_front": on_front,
            "x": x.at(across),
            "y": round(100 - y.at(up), 2),
            "ends": [round(100 - y.at(end), 2) for end in own],
        }
        for name, on_front, across, up, own in zip(
            methods["method"], methods["on_front"], size, skill, ends.to_numpy(), strict=True
        )
    ]
    front = sorted((point for point in points if point["on_front"]), key=lambda point: point["x"])
    return {"x": x, "y": y, "points": points[::-1], "front": front, "is_cut": not ends.equals(intervals)}
