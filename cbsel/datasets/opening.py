"""A table as it was stored, without the rows that hold no case, and with the `dataset` keys checked against it."""

from dataclasses import dataclass, replace

import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.memory import refusing_when_memory_ends
from cbsel.core.wording import counted
from cbsel.datasets import demo
from cbsel.datasets.files import layout
from cbsel.datasets.files.notes import without_empty_rows, without_notes
from cbsel.datasets.files.reading import RawTable, read_frame
from cbsel.datasets.keys import with_checked_roles
from cbsel.datasets.names import clean_name
from cbsel.datasets.options import BUILT_IN_TABLES, DatasetOptions
from cbsel.datasets.rows import FEWEST_ROWS
from cbsel.datasets.stores.batches import Batches
from cbsel.datasets.stores.holding import dropped_by, held, in_a_set_order


@dataclass(frozen=True)
class Opened:
    raw: RawTable
    options: DatasetOptions
    # With those that were skipped.
    file_rows: int
    # The words in any rows of units or questions under the header.
    subheadings: tuple[str, ...] = ()


@refusing_when_memory_ends()
def open_table(
    options: DatasetOptions, frame: pd.DataFrame | RawTable | None = None, needs_target: bool = True
) -> Opened:
    """A `frame` takes the place of a file, and is never changed."""
    raw, options = _open(options, frame)
    file_rows = len(raw.frame)
    subheadings: tuple[str, ...] = ()
    if not isinstance(frame, RawTable):
        raw, subheadings = without_notes(without_empty_rows(raw), options.na_values)
        raw = in_a_set_order(raw)
    options = with_checked_roles(options, raw.frame, needs_target)
    rows = len(raw.frame)
    if rows < (1 if options.count else FEWEST_ROWS):
        state = f"has only {counted(rows, 'row')}" if rows else "is empty below its header"
        state = "is empty, as dataset.query gives no rows" if options.query and not rows else state
        raise InputError(f"The table {state}. It needs at least {FEWEST_ROWS} rows.")
    return Opened(raw, options, file_rows, subheadings)


def _open(options: DatasetOptions, frame: pd.DataFrame | RawTable | None) -> tuple[RawTable, DatasetOptions]:
    expected = [clean_name(options.target)] if options.target else []
    if isinstance(frame, RawTable):
        return frame, options
    if frame is not None:
        if options.path is not None or options.name in BUILT_IN_TABLES:
            raise InputError("Both a frame and a dataset.path or built-in dataset are given. Remove one.")
        return held([read_frame(frame, options, expected)], options), options
    if options.name not in BUILT_IN_TABLES:
        if options.path is None:
            raise InputError(
                "No table is given. Set dataset.path=FILE and dataset.target=COLUMN, or dataset=demo."
            )
        return held(Batches(options.path, options, expected, dropped_by(options)), options), options
    if options.path is not None:
        raise InputError(
            f"dataset={options.name} is built in and takes no dataset.path. Remove one of the two."
        )
    if options.name == "demo":
        features, target = demo.demo_data()
        features.insert(0, "application_id", [f"A{number:05}" for number in range(len(features))])
    else:
        from sklearn import datasets

        features, target = getattr(datasets, f"load_{options.name}")(return_X_y=True, as_frame=True)
    whole = features.join(target)
    raw = RawTable(layout.with_names(whole, list(whole)))
    options = replace(options, target=options.target or target.name)
    return held([raw], options), options
