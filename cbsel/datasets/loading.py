"""From an opened table to a `Dataset`: learn its schema, read its rows by that, and ready them for selecting."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cbsel.core.memory import refusing_when_memory_ends
from cbsel.datasets.dataset import Dataset
from cbsel.datasets.features.blocks import with_blocks
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.filters import filtered, from_the_cut_on, require_known_values
from cbsel.datasets.learning import Learnt, candidates_in, learn_schema, relearn_schema
from cbsel.datasets.opening import Opened, open_table
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.reading import read_rows
from cbsel.datasets.rows import RowCounts, require_splittable, require_whole_groups
from cbsel.datasets.schema.grouping import joins_labels, require_known_labels
from cbsel.datasets.schema.labelling import Labelling
from cbsel.datasets.schema.levels import Levels
from cbsel.datasets.schema.schema import Schema, learn_column
from cbsel.datasets.sheet import Sheet, detected, typed_by
from cbsel.table.copies import with_repeated_rows
from cbsel.table.feature_map import TEXT


def load_dataset(
    options: DatasetOptions, *, frame: pd.DataFrame | RawTable | None = None, needs_target: bool = True
) -> Dataset:
    return first_dataset(open_table(options, frame, needs_target))


@refusing_when_memory_ends()
def first_dataset(opened: Opened) -> Dataset:
    options = opened.options
    require_known_values(opened.raw, options.rows or {})
    if options.target and joins_labels(options):
        require_known_labels(opened.raw.values_met(options.target), options)
    whole = detected(filtered(opened.raw, options), options)
    labelling = Labelling.learn(whole.parsed, options)
    sheet, later = _cut_in_two(whole)
    return _dataset(opened, learn_schema(sheet, labelling), later)


@refusing_when_memory_ends()
def dataset_like(schema: Schema, opened: Opened) -> Dataset:
    """To train on a run's table again, or on another like it."""
    options = opened.options
    whole = typed_by(schema, filtered(opened.raw, options), options)
    labelling = Labelling.of(schema, whole.parsed, options)
    sheet, later = _cut_in_two(whole)
    return _dataset(opened, relearn_schema(schema, sheet, labelling), later)


def _cut_in_two(sheet: Sheet) -> tuple[Sheet, RawTable | None]:
    """The rows before `dataset.test_from`, and the others as they were stored, for the schema to read."""
    options = sheet.options
    if options.test_from is None:
        return sheet, None
    is_later = from_the_cut_on(sheet.parsed[options.time] if options.time else None, options)
    later = replace(
        sheet.raw, frame=sheet.raw.frame.loc[sheet.row_numbers[is_later]], filtered=0, not_sampled=0
    )
    return sheet.take(np.flatnonzero(~is_later)), later


def _dataset(opened: Opened, learnt: Learnt, later: RawTable | None) -> Dataset:
    options, sheet, schema = opened.options, learnt.sheet, learnt.schema
    rows = read_rows(sheet, schema, options.key_of_objective)
    require_splittable({role: cells.iloc[rows.table.rows] for role, cells in sheet.in_roles().items()})
    require_whole_groups(rows.table, options)

    kinds = _kinds(sheet, schema)
    texts = schema.feature_map.of_kind(TEXT)
    keep = {name for name in options.keep if name in rows.table.columns}
    keep |= {name for name in texts if schema.feature_map.owner_of(name) in options.keep}
    table = with_blocks(replace(rows.table, keep=frozenset(keep)), options, list(kinds))
    table = with_repeated_rows(table, options.repeated_rows).learnt_on()

    time_format = rows.timeline.date_format if rows.timeline else None
    own_rows = opened.file_rows - (len(later.frame) if later else 0)
    filtered_out = len(opened.raw.frame) - len(sheet.raw.frame)
    return Dataset(
        table=table,
        schema=replace(schema.seen_in(table), time_format=time_format, subheadings=opened.subheadings),
        options=options,
        kinds=kinds,
        excluded=learnt.excluded,
        row_counts=RowCounts.of(table, own_rows, filtered_out, rows.labels, opened.raw),
        labels={
            role: Levels.learn(cells.iloc[table.rows])[0]
            for role, cells in sheet.in_roles().items()
            if role.kind == "label"
        },
        timeline=rows.timeline,
        protected={
            name: learn_column(name, sheet.parsed[name], options)[1]
            for name in options.protected
            if sheet.parsed[name].kind != "unsupported"
        },
        later=later,
    )


def _kinds(sheet: Sheet, schema: Schema) -> dict[str, str]:
    """Of each column that is judged, or would be if it were not excluded."""
    kinds = {}
    for name in candidates_in(sheet, schema.sources):
        if name in schema.sources:
            kinds[name] = schema.sources[name].kind
        elif name in schema.features:
            kinds[name] = "categorical" if isinstance(schema.features[name], Levels) else "numeric"
        else:
            kinds[name] = sheet.parsed[name].kind if name in sheet.parsed else "unread"
    return {name: kind for name, kind in kinds.items() if name not in schema.covariates}
