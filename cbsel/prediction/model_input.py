"""A model's predictions for new rows, which are read through the schema of the rows that it learnt from."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array, label_text
from cbsel.core.findings import stopping_at, warn, without
from cbsel.core.roles import EXPOSURE
from cbsel.core.wording import counted, listing
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.rows import is_missing
from cbsel.datasets.schema.levels import NO_SHARED_LEVEL, UNSEEN_LEVELS
from cbsel.datasets.schema.schema import Schema
from cbsel.engine.design import design_of
from cbsel.engine.training import Model
from cbsel.table.table import Table

MOST_NAMED = 3
FEWEST_TO_MISS = 20


def predictions_for(model: Model, raw: RawTable, schema: Schema, exposure: str | None) -> Array:
    with stopping_at(NO_SHARED_LEVEL):
        return _predicted(model, *_read(raw, schema, exposure, None), exposure)


def checked_predictions_for(
    model: Model, raw: RawTable, schema: Schema, exposure: str | None, options: DatasetOptions
) -> Array:
    """With one finding for all that is unlike the training rows."""
    with without(UNSEEN_LEVELS):
        table, parsed = _read(raw, schema, exposure, options)
    is_unfamiliar = {name: rule.is_unfamiliar(table.values(name)) for name, rule in schema.features.items()}
    columns = [name for name, rows in is_unfamiliar.items() if rows.any()]
    counts = []
    for is_categorical, what in ((True, "an unseen level"), (False, "a value far out of range")):
        own = {name: is_unfamiliar[name] for name in columns if table.is_categorical(name) == is_categorical}
        if own:
            rows = int(np.logical_or.reduce(list(own.values())).sum())
            counts.append(f"{counted(rows, 'row')} with {what} ({_examples(own, parsed)})")
    if emptied := _emptied(table):
        counts.append(f"no value at all in {listing(emptied)}")
        columns += emptied
    if counts:
        warn("unfamiliar_values", f"Unlike the training rows: {'; '.join(counts)}.", features=columns)
    return _predicted(model, table, parsed, exposure)


def _predicted(model: Model, table: Table, parsed: Mapping[str, Parsed], exposure: str | None) -> Array:
    rates = model.predict(design_of(table))
    return rates * _exposures(parsed[exposure].values.rename(exposure)) if exposure else rates


def _emptied(table: Table) -> list[str]:
    """The columns without a value. In a few rows that is no surprise, unless it holds for them all."""
    names = list(table.inputs)
    empty = [name for name in names if not table.present(name).any()]
    return table.feature_map.sources_of(empty) if len(table) >= FEWEST_TO_MISS or empty == names else []


def _read(
    raw: RawTable, schema: Schema, exposure: str | None, options: DatasetOptions | None
) -> tuple[Table, dict[str, Parsed]]:
    names = dict.fromkeys([*schema.columns, *filter(None, [exposure])])
    parsed = schema.read(raw, names, options)
    return schema.encode(parsed, Table({}, (), np.arange(len(raw.frame)))), parsed


def _exposures(cells: pd.Series) -> Array:
    """NaN where there is none, which leaves that row's prediction empty."""
    is_given = ~is_missing(cells)
    if not is_given.all():
        rows = counted(int(np.sum(~is_given)), "row")
        warn("unused_rows", f"No prediction for {rows} in which the exposure {cells.name!r} is missing.")
    amounts = np.full(len(cells), np.nan)
    amounts[is_given] = EXPOSURE.encode(cells[is_given])
    return amounts


def _examples(rows: dict[str, Array], parsed: dict[str, Parsed]) -> str:
    """The columns with the most such rows, each with its count and its first such value."""
    names = sorted(rows, key=lambda name: -rows[name].sum())
    shown = [
        f"{rows[name].sum():,} in {name!r}, such as {label_text(parsed[name].values.iloc[rows[name].argmax()])[:40]!r}"
        for name in names[:MOST_NAMED]
    ]
    rest = [f"and {counted(len(names) - MOST_NAMED, 'more column')}"] if len(names) > MOST_NAMED else []
    return ", ".join([*shown, *rest])
