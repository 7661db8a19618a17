"""One column's story in a saved run: its fate, and all that the run's tables say of it."""

import difflib
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.wording import counted, listing, number
from cbsel.records.folder import SavedRun
from cbsel.records.result import Result
from cbsel.report.response import role_of
from cbsel.report.sweeps.jobs import SweepJob, grouped
from cbsel.table.selection import SELECTED, STATUSES

FATES = dict(zip(STATUSES, ("kept", "undecided, so not kept", "dropped", "excluded"), strict=True))
# These have sentences of their own.
TOLD = [
    "status",
    "reason",
    "kind",
    "step",
    "block",
    "stand_in",
    "stand_in_similarity",
    "outer_fold_frequency",
]
MOST_SUGGESTIONS = 5

# Lines of a heading and a text.
Story = list[tuple[str, str]]


def fate(run: SavedRun, feature: str) -> str | None:
    """None if the run's table has no such column."""
    for status in STATUSES:
        if feature in run.result.having(status):
            return FATES[status]
    role = role_of(run.result.dataset, feature)
    return role and f"no feature, but {role}"


def opening(run: SavedRun, feature: str) -> str:
    partial = " The run is partial, so that may change." if run.result.status == "partial" else ""
    return f"{feature} was {fate(run, feature) or 'not in the table'}.{partial}"


def require_column(runs: Sequence[SavedRun], feature: str) -> None:
    if any(fate(run, feature) for run in runs):
        return
    for features in (run.features() for run in runs):
        if "block" in features and len(members := features.loc[features["block"] == feature, "feature"]):
            raise InputError(f"{feature!r} is a block. Name one of its columns: {listing(members)}.")
    names = {name for run in runs for status in STATUSES for name in run.result.having(status)}
    typed = feature.casefold()
    nearest = sorted(
        sorted(names),
        key=lambda name: (
            typed in name.casefold(),
            difflib.SequenceMatcher(None, typed, name.casefold()).ratio(),
        ),
        reverse=True,
    )
    raise InputError(
        f"No column is named {feature!r}. The nearest are {listing(nearest[:MOST_SUGGESTIONS])}."
    )


def story(run: SavedRun, feature: str) -> Story:
    features = run.features().set_index("feature")
    if feature not in features.index:
        return []
    row, tables = features.loc[feature].dropna(), run.tables()
    steps = list(tables["steps"]["step"]) if "step" in row and "steps" in tables else []
    figures = row.drop(
        [*TOLD, *row.index[row.index.str.startswith(tuple(f"{s}_" for s in steps))]], errors="ignore"
    )
    lines = [
        *(_steps(feature, steps, tables) if steps else ()),
        ("In the end" if steps else "Why", row["reason"]),
        ("Figures", _figures(figures)),
        *_company(row, features),
        *_elsewhere(row, tables, run.result),
    ]
    return [(heading, text) for heading, text in lines if text]


def over_seeds(jobs: Sequence[SweepJob], feature: str) -> Story:
    """How often each method kept the feature, on each table that has it."""
    has_several_tables = len({job.table for job in jobs}) > 1
    lines = []
    for (table, method), own in grouped(jobs, lambda job: (job.table, job.method)).items():
        kept = sum(feature in job.result.selected_features for job in own)
        lines.append(
            (
                f"{table}, {method}" if has_several_tables else method,
                f"kept with {kept} of {counted(len(own), 'seed')}",
            )
        )
    return lines


def _steps(feature: str, steps: list[str], tables: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, str]]:
    for place, step in enumerate(steps, start=1):
        judged, text = tables[f"{step}_features"].set_index("feature"), "Never saw it."
        if feature in judged.index:
            row = judged.loc[feature].dropna()
            figures = _figures(row.drop(TOLD, errors="ignore"))
            text = f"{FATES[row['status']].capitalize()}. {row['reason']}" + (
                f" ({figures})" if figures else ""
            )
        yield f"Step {place}, {step}", text


def _company(row: pd.Series, features: pd.DataFrame) -> Iterator[tuple[str, str]]:
    if "block" in row:
        mates = features.index[features["block"] == row["block"]].drop(row.name)
        yield "Block", f"{row['block']}, with {listing(mates) or 'no other column'}."
    if "stand_in" in row:
        yield (
            "Stand-in",
            f"{row['stand_in']} covers for it, with a similarity of {row['stand_in_similarity']:.2f}.",
        )
    elif "stand_in" in features and row["status"] in STATUSES[1:3]:
        yield "Stand-in", "None: no kept column is much like it."
    if "stand_in" in features and len(covered := features.index[features["stand_in"] == row.name]):
        yield "Stands in for", f"{listing(covered)}."


def _elsewhere(
    row: pd.Series, tables: Mapping[str, pd.DataFrame], result: Result
) -> Iterator[tuple[str, str]]:
    if "outer_fold_frequency" in row and "outer_folds" in tables:
        folds = len(tables["outer_folds"])
        yield "Outer folds", f"Kept in {round(row['outer_fold_frequency'] * folds)} of {folds}."
    if "worth" in tables and row["status"] == SELECTED:
        worth = tables["worth"]
        for unit in worth[worth["unit"] == row.get("block", row.name)].itertuples():
            added, low, high = (number(value, 3) for value in (unit.difference, unit.low, unit.high))
            price = f", at a cost of {number(unit.cost)}" if unit.cost else ""
            metric = result.analyses["worth"]["metric"]
            interval = f" (95% interval {low} to {high})" if low else ""
            yield "Worth", f"{unit.unit} adds {added} {metric}{interval}{price}."
    if result.model_inputs:
        parts = tables["derived"]
        for part in parts[(parts["feature"] == row.name) & (parts["column"] != row.name)].itertuples():
            yield f"Its {part.part}", f"{FATES[part.status].capitalize()}. {part.reason}"
    if row.name in result.suspects:
        yield "Suspect", tables["leaks"].set_index("feature").at[row.name, "reason"]
    for name in ("profile", "drift"):
        if name in tables and row.name in (table := tables[name].set_index("feature")).index:
            yield name.capitalize(), _figures(table.loc[row.name].dropna())


def _figures(row: pd.Series) -> str:
    values = {name: value.item() if hasattr(value, "item") else value for name, value in row.items()}
    return ", ".join(f"{name} {number(value, 3)}" for name, value in values.items())
