"""What deserves a warning before any fit."""

import numpy as np

from cbsel.core.findings import warn
from cbsel.core.wording import counted, listing
from cbsel.datasets.screening.hints import hint_at_counts, hint_at_objective
from cbsel.datasets.screening.sentinels import hint_at_sentinels
from cbsel.stats.association import thinned
from cbsel.table.table import Table

MOSTLY_MISSING = 0.5


def screen(table: Table, seen: Table, folds: int) -> None:
    """Columns are set beside the target only in `seen`: the rows that the selection may see."""
    _warn_of_columns(table.as_given())
    hint_at_counts(table)
    if seen.target:
        _warn_of_target(seen, folds)


def _warn_of_columns(table: Table) -> None:
    _warn_of_mostly_missing(table)
    sample = thinned(table)
    _warn_of_duplicates(table, sample)
    hint_at_sentinels(sample)
    if table.weight is not None and (share := table.weight.max() / table.weight.sum()) > 0.5:
        row = table.row_numbers[table.weight.argmax()]
        warn(
            "heavy_weight",
            f"Data row {row:,} holds {share:.0%} of the weight, so the others hardly count.",
            "Check or cap the weights.",
        )


def _warn_of_target(table: Table, folds: int) -> None:
    hint_at_objective(thinned(table))
    if table.y.is_classes:
        counts = np.bincount(table.y.values, minlength=len(table.y.classes))
        if rare := [label for label, count in zip(table.y.classes, counts, strict=True) if count < folds]:
            warn(
                "rare_classes",
                f"Classes with fewer rows than the {counted(folds, 'fold')}, so scores are unsteady: "
                f"{listing(rare)}.",
            )


def _warn_of_mostly_missing(table: Table) -> None:
    names = [name for name in table.features if table.present(name).mean() < MOSTLY_MISSING]
    if names:
        warn(
            "mostly_missing",
            f"Mostly missing (over {MOSTLY_MISSING:.0%} of rows): {listing(table.in_file_order(names))}.",
            features=names,
        )


def _warn_of_duplicates(table: Table, sample: Table) -> None:
    first_like: dict[str, str] = {}
    pairs = []
    for name in table.in_file_order(table.features):
        first = first_like.setdefault(sample.column_digest(name), name)
        if first != name and table.column_digest(first) == table.column_digest(name):
            pairs.append(f"{name} = {first}")
    if pairs:
        warn("duplicate_columns", f"Exact duplicates: {listing(pairs)}.")
