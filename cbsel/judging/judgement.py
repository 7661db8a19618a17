"""A verdict, with the figures behind it and what qualifies it."""

from collections.abc import Sequence

import msgspec
import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.findings import warn
from cbsel.core.formulas import jaccard_index
from cbsel.judging.comparison import ALL, CONSTANT, FEWEST_DATES, KEPT, Comparison, Estimate
from cbsel.judging.options import EvaluationOptions
from cbsel.judging.partition import Partition, Unseen
from cbsel.judging.trial import Checks
from cbsel.judging.verdict import verdict
from cbsel.records.evaluation import Conclusion, UnseenScores
from cbsel.table.table import Table

MODELS = {"selected": KEPT, "all": ALL, "constant": CONSTANT}
# Folds whose lists share less than this with the final one say little of it.
LEAST_AGREEMENT = 0.3
# Unseen rows of one class have a cause if chance would give them this seldom.
ONE_CLASS_P = 0.001


def judge(
    found: Comparison | None,
    selected: Sequence[str],
    fold_lists: Sequence[Sequence[str]],
    rows: Partition,
    options: EvaluationOptions,
    checks: Checks,
) -> tuple[UnseenScores | None, Conclusion]:
    """`fold_lists` are those that were tested in place of `selected`, if any."""
    second, seen = rows.second, rows.seen
    total = len(seen.features)
    columns = [seen.column_count(selected), seen.column_count()]
    said = verdict(
        found, len(selected), total, options.tolerance, second.lacking if second else 0, columns, checks
    )
    if found is None:
        return None, said
    test = _figures(found, checks.share(found))
    if rows.holdout and (cause := missing_outcomes(seen.y.constant, found.tested)):
        said = Conclusion("unclear", f"No verdict: {cause}", said.beats_constant, "no_outcomes")
    else:
        _warn_of_few_rows(found, rows)
    if fold_lists:
        sizes, agreement = list(map(seen.column_count, fold_lists)), _agreement(selected, fold_lists)
        test = msgspec.structs.replace(test, fold_sizes=sizes, agreement=agreement)
        if checks.has_vetoed:
            said = said.followed_by(
                "Each fold tested this very list, since the lists that the folds chose would flatter it."
            )
        elif 0 < len(selected) < total:
            said = _with_fold_lists(said, columns[0], sizes, agreement)
    if second:
        test = msgspec.structs.replace(test, table=second.name, optimistic=bool(second.caveat))
        said = said.followed_by(second.caveat)
    return test, said


def judge_alone(found: Comparison, constant: Array, second: Unseen) -> tuple[UnseenScores, Conclusion]:
    """Of a saved model, where no other can be trained. `constant` is that of its own rows."""
    figures = _figures(found, None)
    has_a_constant = not found.tested.covariates
    test = msgspec.structs.replace(
        figures,
        all=None,
        constant=figures.constant if has_a_constant else None,
        intervals={name: figures.intervals[name] for name in ["selected", *["constant"] * has_a_constant]},
        difference=None,
        interval=(None, None),
        table=second.name,
        optimistic=bool(second.caveat),
    )
    if cause := missing_outcomes(constant, found.tested):
        return test, Conclusion("unclear", f"No verdict: {cause}", cause="no_outcomes")
    text = "Without the run's own table as it was, the list is not compared with all features."
    return test, Conclusion("not_tested", text, found.surely_beats(KEPT, CONSTANT)).followed_by(second.caveat)


def missing_outcomes(constant: Array, tested: Table) -> str:
    """A sentence, if the later rows hold one class where the earlier rows' shares make that all but impossible."""
    labels = tested.without_copies().y
    if not labels.is_classes or len(np.unique(labels.values)) > 1:
        return ""
    only = labels.values[0]
    usual_share = float(constant[only])
    independent = len(labels.values) if tested.group is None else len(np.unique(tested.group))
    if usual_share**independent > ONE_CLASS_P:
        return ""
    return (
        f"all {len(tested):,} unseen rows are of class {labels.classes[only]!r}, while {1 - usual_share:.0%} of the "
        "earlier ones are not, as when outcomes are not yet in."
    )


def _figures(found: Comparison, share: Estimate | None) -> UnseenScores:
    scores = {name: found.score(model) for name, model in MODELS.items()}
    difference = found.difference(KEPT, ALL)
    return UnseenScores(
        skill_kept=share.value if share else None,
        skill_interval=share.ends if share else None,
        selected=scores["selected"].value,
        all=scores["all"].value,
        constant=scores["constant"].value,
        intervals={name: score.ends for name, score in scores.items()},
        difference=scores["selected"].value - scores["all"].value,
        interval=difference.ends,
        rows=len(found.tested),
    )


def _warn_of_few_rows(found: Comparison, rows: Partition) -> None:
    is_own_holdout = rows.holdout is not None and rows.second is None
    if found.shortage and rows.second:
        warn("few_rows", "The second table is too small for a verdict.", "Give it more rows.")
    elif found.shortage and is_own_holdout:
        warn("few_rows", "The holdout is too small for a verdict.", "evaluation=nested tests on every row.")
    if found.stretch_of_row is not None and (dates := found.stretch_of_row.max() + 1) < FEWEST_DATES:
        warn(
            "few_rows",
            f"The unseen rows span too few dates ({dates}) to show how scores vary over time, so the interval "
            "speaks for those dates alone.",
            "evaluation=nested tests on more of them." if is_own_holdout else "",
        )


def _agreement(selected: Sequence[str], fold_lists: Sequence[Sequence[str]]) -> float:
    """The mean Jaccard index of a fold's list and the final one."""
    return float(np.mean([jaccard_index(set(selected), set(own)) for own in fold_lists]))


def _with_fold_lists(said: Conclusion, kept: int, sizes: list[int], agreement: float) -> Conclusion:
    if agreement >= LEAST_AGREEMENT and min(sizes) > 0:
        if agreement == 1:
            return said
        return said.followed_by(
            f"Each fold chose its own list, and those agree {agreement:.0%} with this one."
        )
    counts = " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)}))
    evidence = (
        f"The outer folds kept {counts} columns and agree only {agreement:.0%} with the final list, so their score "
        f"says little of its {kept}."
    )
    cause = "unsteady_lists" if said.outcome == "unclear" else None
    return msgspec.structs.replace(said.followed_by(evidence), cause=cause)
