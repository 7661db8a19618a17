"""Which rows the selection may see, and which are kept from it to judge it on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cbsel.core.digests import derive_seed
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.judging.options import EvaluationOptions
from cbsel.judging.scorer import Scorer
from cbsel.table.splits import Fold, fair_folds, make_folds, make_holdout, own_folds, time_to_follow
from cbsel.table.table import Table

MOST_FURTHER_FOLDS = 9
# On the league's tables, a smaller holdout seldom decides.
LARGE_HOLDOUT_ROWS, LARGE_HOLDOUT_EVENTS, LARGE_HOLDOUT_GROUPS = 1500, 200, 100


@dataclass(frozen=True)
class Unseen:
    """A second table with a target. `caveat` says why a verdict from it is too good, if it is."""

    name: str
    table: Table
    caveat: str
    # How many of the first table's features it does not have.
    lacking: int


@dataclass(frozen=True)
class Partition:
    # The rows that the folds index: with a second table, those of both.
    table: Table
    seen: Table
    holdout: Fold | None = None
    # In each of these, the whole selection is repeated.
    outer_folds: Sequence[Fold] = ()
    # The second table, if the holdout is that.
    second: Unseen | None = None


def partition_rows(
    table: Table, seed: int, options: EvaluationOptions, second: Unseen | None = None
) -> Partition:
    """`seed` is the scorer's."""
    if table.target is None or options.method == "none":
        return Partition(table, table)
    if second:
        both = table.followed_by(second.table)
        (holdout,) = _fair(both, [Fold(np.arange(len(table)), np.arange(len(table), len(both)))])
        return Partition(both, table.take(holdout.train).learnt_on(), holdout, second=second)
    if options.method in ("auto", "holdout"):
        holdout = make_holdout(table, options.holdout_fraction, derive_seed(seed, "holdout"))
        _warn_of_unused_rows(table, holdout)
        (holdout,) = _fair(table, [holdout])
        return Partition(table, table.take(holdout.train).learnt_on(), holdout)
    if options.method == "nested":
        folds = make_folds(table, options.fold_count, derive_seed(seed, "outer folds"))
        return Partition(table, table, outer_folds=_fair(table, folds))
    if table.settled is not None:
        _fair(table, make_folds(table, options.fold_count, seed))
    return Partition(table, table)


def _fair(table: Table, folds: Sequence[Fold]) -> list[Fold]:
    if trimmed := fair_folds(table, folds):
        return trimmed
    if table.settled is None:
        raise InputError("The rows to test on all helped to choose selector.current. Add later rows.")
    raise InputError("evaluation.gap leaves too few rows to train on. Shorten it, or add earlier rows.")


def has_small_holdout(rows: Partition) -> bool:
    """By the table alone, so that all the jobs of a sweep agree."""
    return rows.holdout is not None and rows.second is None and not is_large(rows.holdout, rows.table)


def is_large(fold: Fold, table: Table) -> bool:
    """Whether its test rows alone may well decide a verdict."""
    share = len(fold.test) / len(table)
    if table.group is not None and share * len(np.unique(table.group)) < LARGE_HOLDOUT_GROUPS:
        return False
    return share * table.y.event_count >= LARGE_HOLDOUT_EVENTS and len(fold.test) >= LARGE_HOLDOUT_ROWS


def folds_beside(rows: Partition, scorer: Scorer, options: EvaluationOptions) -> list[Fold]:
    """Folds of about the holdout's size, which test the rows that it trained on."""
    assert rows.holdout is not None
    seen, held_out = rows.holdout.train, rows.holdout.test
    count = int(np.clip(round(1 / options.holdout_fraction) - 1, 2, MOST_FURTHER_FOLDS))
    seed = scorer.engine.seed("outer folds")
    if own_folds(rows.table) is not None:
        folds = fair_folds(rows.table, make_folds(rows.table, count, seed))
        return [fold for fold in folds if fold.test[0] not in held_out]
    if time_to_follow(rows.table) is not None:
        # The earliest rows can only be trained on, and the holdout's, which come last, only tested on.
        earlier = fair_folds(rows.seen, make_folds(rows.seen, max(1, count - 1), seed))
        return [Fold(seen[fold.train], seen[fold.test]) for fold in earlier]
    return [
        Fold(np.sort(np.append(seen[fold.train], held_out)), seen[fold.test])
        for fold in fair_folds(rows.seen, make_folds(rows.seen, count, seed))
    ]


def _warn_of_unused_rows(table: Table, holdout: Fold) -> None:
    seen, tested = len(holdout.train) / len(table), len(holdout.test) / len(table)
    if len(holdout.train) + len(holdout.test) < len(table):
        warn(
            "unused_rows",
            f"To test on later rows of new groups, the holdout selects on {seen:.1%} of the rows, tests "
            f"on {tested:.1%} and leaves {1 - seen - tested:.1%} unused.",
            "evaluation.split=time (later rows of any group) and evaluation.split=group (new groups at "
            "any time) use them all.",
        )
