"""What deserves a warning before any fit."""

import numpy as np

from cbsel.core.copies import with_repeated_rows
from cbsel.core.findings import warn
from cbsel.core.table import Table
from cbsel.core.wording import counted, listing
from cbsel.datasets.screening.codes import codes_among
from cbsel.datasets.screening.exclusions import reason_to_exclude
from cbsel.datasets.screening.hints import hint_at_counts, hint_at_objective
from cbsel.datasets.screening.leaks.audit import audit
from cbsel.datasets.screening.sentinels import hint_at_sentinels, sentinels_in_target
from cbsel.stats.association import thinned

MOSTLY_MISSING = 0.5


def screened(table: Table, excludes: bool = True, folds: int = 5) -> tuple[Table, dict[str, str]]:
    """For a table that a Python caller hands to a selector: the table, and the columns left out with their reasons.

    A selector without a target can be misled by none of them, so for it nothing is excluded.
    """
    candidates = [name for name in table.columns if name not in table.keep]
    reasons = {
        name: why for name in candidates if (why := reason_to_exclude(name, table.columns[name], table))
    }
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name in reasons if reasons[name] == reason]
        opening = "Excluded" if excludes else "Consider dropping"
        warn("no_feature", f"{opening} {listing(names)}. {reason}", features=names)
    usable = [name for name in table.features if name not in reasons]
    table = with_repeated_rows(table.with_features(usable) if excludes else table, "auto")
    view = table.with_features(usable)
    screen(view, view, folds)
    signs = audit(view, (), lambda name: (), engine=None) if view.target else []
    for sign in signs:
        evidence = f"{sign.feature!r} may be a leak. {sign.reason}"
        warn(
            "possible_leak",
            evidence,
            "If it is not known at prediction time, leave it out.",
            features=[sign.feature],
        )
    # A run would read the former as categories and stop at the latter, but here the caller's types and values stand.
    if codes := codes_among(view):
        evidence = (
            f"The whole numbers in {listing(codes)} say more about the target as labels than as amounts."
        )
        warn("codes", evidence, "If they are codes, list those columns in cat_features.", features=codes)
    if view.target and (odd := sentinels_in_target(view)[0]):
        warn(
            "sentinel",
            f"{listing(odd)} lies far from the other values of y.",
            "If it means missing, make it NaN.",
        )
    return table, reasons if excludes else {}


def screen(table: Table, seen: Table, folds: int) -> None:
    """Columns are set beside the target only in `seen`: the rows that the selection may see."""
    _warn_of_columns(table.without_parts())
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
