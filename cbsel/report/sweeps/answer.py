"""A sweep's answer in words."""

from collections.abc import Sequence

import pandas as pd

from cbsel.core.wording import counted, listing
from cbsel.report.sweeps.standings import CHEAPER, ENOUGH_TABLES, SAME_SIZE, OnTable, Standings, comparable

MOST_NAMED = 4


def answer(standings: Standings, tables: int, lead: str = "Adopt") -> str:
    methods = standings.methods
    if methods.empty:
        return "No job is complete, so there is nothing to compare."
    if standings.basis == "nothing":
        return "No job was scored, so the methods have no order."
    if standings.basis == "no_shared_table":
        return "No two methods ran on the same rows, columns and target, so they have no order."
    first = methods.iloc[0]
    if len(methods) == 1:
        return f"{first['method']} keeps {_figures(first, tables)}."
    if standings.basis == "cv_score":
        return (
            f"{first['method']} comes first. That is by the CV score, which rewards overfitting, as no job stored "
            "the losses of unseen rows. Run them again with evaluation=auto."
        )
    if methods["skill_kept"].isna().all() and not methods["surely_worse"].any():
        return "No method can be chosen: all features have no sure skill, and no list is surely better than another."
    others = methods.iloc[1:].dropna(subset="rank")
    worse, alike = (
        others.loc[is_it, "method"] for is_it in (others["surely_worse"], ~others["surely_worse"])
    )
    sentences = [f"{lead} {first['method']}: it keeps {_figures(first, tables)}."]
    if len(alike):
        why = _what_decides(first, others.loc[alike.index])
        sentences.append(f"It cannot be told apart from {_names(alike)}{why}.")
    if len(worse):
        than = "" if standings.leader == first["method"] else f" than {standings.leader}"
        sentences.append(f"Surely worse{than}: {_names(worse)}.")
    return " ".join(sentences)


def _what_decides(first: pd.Series, alike: pd.DataFrame) -> str:
    tied = alike[alike["columns_kept"] <= SAME_SIZE * first["columns_kept"]]
    if tied.empty:
        return ", so the shorter list decides"
    return (
        ", so in this tie the cheaper wins" if (CHEAPER * first["seconds"] <= tied["seconds"]).all() else ""
    )


def lead_for(tables: Sequence[OnTable]) -> str:
    return (
        "Settle the suspected leaks before you adopt a method. These scores favour"
        if _leaky(tables)
        else "Adopt"
    )


def notes(standings: Standings, tables: Sequence[OnTable]) -> list[str]:
    """What qualifies the answer."""
    found = []
    if leaky := _leaky(tables):
        found.append(f"Scores may rest on a leak in {listing(leaky)}: see those jobs' reports.")
    if len(standings.methods) > 1 and standings.basis == "unseen_rows":
        found.append(f"A winner picked from {len(standings.methods):,} is a little flattered.")
    counted_tables = comparable(tables)
    if left_out := [table.name for table in tables if table not in counted_tables]:
        found.append(f"Not counted, as some method did not finish there: {listing(left_out)}.")
    if no_skill := [table.name for table in counted_tables if table.leads and not table.shares]:
        found.append(f"All features have no sure skill in {listing(no_skill)}, so there is no share to keep.")
    if standings.ranks_p is not None:
        found.append(f"Friedman's test of the mean ranks gives p = {standings.ranks_p:.2g}.")
    elif 1 < len(counted_tables) < ENOUGH_TABLES and standings.basis != "no_shared_table":
        found.append(
            f"This answer holds only for these {len(counted_tables)} tables. "
            f"It takes {ENOUGH_TABLES} to say something of other tables."
        )
    return found


def methods_table(standings: Standings) -> list[list[str]]:
    """A header, then a row for each method."""
    methods = standings.methods
    has_ranks = len(methods) > 1 and methods["tables"].max() >= ENOUGH_TABLES
    header = [
        "method",
        "skill kept",
        "95% interval",
        "columns kept",
        *["mean rank"] * int(has_ranks),
        "seconds",
    ]
    rows = [
        [
            row.method,
            _percent(row.skill_kept, 1),
            "" if pd.isna(row.low) else f"{_percent(row.low)} to {_percent(row.high)}",
            _size(row.columns_kept),
            *[_rounded(row.mean_rank)] * int(has_ranks),
            _rounded(row.seconds),
        ]
        for row in methods.itertuples()
    ]
    return [header, *rows]


def _figures(row: pd.Series, tables: int) -> str:
    over = f", over {counted(int(row['tables']), 'table')}" if tables > 1 else ""
    columns = f"{_size(row['columns_kept'])} of the columns"
    if pd.isna(row["skill_kept"]):
        return columns + over
    return f"{_percent(row['skill_kept'])} of the skill with {columns}{over}"


def _names(methods: pd.Series) -> str:
    rest = f" and {len(methods) - MOST_NAMED:,} more" if len(methods) > MOST_NAMED else ""
    separator = "; " if methods.str.contains("[ ,]").any() else ", "
    return separator.join(methods[:MOST_NAMED]) + rest


def _leaky(tables: Sequence[OnTable]) -> list[str]:
    return [table.name for table in tables if any(job.result.outcome == "suspect" for job in table.jobs)]


def _percent(share: float, decimals: int = 0) -> str:
    return "" if pd.isna(share) else f"{share:z.{decimals}%}"


def _size(share: float) -> str:
    """A few columns of a wide table are not 0%."""
    return _percent(share, 2 if 0 < share < 0.01 else 0)


def _rounded(value: float) -> str:
    return "" if pd.isna(value) else f"{value:,.1f}"
