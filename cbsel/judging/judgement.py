"""The `evaluation` object of result.json: a verdict, with the figures behind it and what qualifies it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from cbsel.core.findings import warn
from cbsel.core.table import Table
from cbsel.judging.comparison import CONSTANT, FEWEST_DATES, Comparison
from cbsel.judging.options import EvaluationOptions
from cbsel.judging.partition import Partition
from cbsel.judging.verdict import ALL, KEPT, Verdict, verdict

MODELS = {"selected": KEPT, "all": ALL, "constant": CONSTANT}
# Folds whose lists share less than this with the final one say little of it.
LEAST_AGREEMENT = 0.3
# Unseen rows of one class have a cause if chance would give them this seldom.
BY_CHANCE = 0.001


def judge(
    found: Comparison | None,
    selected: Sequence[str],
    fold_lists: Sequence[Sequence[str]],
    rows: Partition,
    options: EvaluationOptions,
) -> dict[str, Any]:
    """The keys `test` and `verdict`. `fold_lists` are those that were tested in place of `selected`, if any."""
    second = rows.second
    total = len(rows.seen.features)
    columns = [len(rows.seen.sources_of(features)) for features in (selected, rows.seen.features)]
    said = verdict(found, len(selected), total, options.tolerance, second.lacking if second else 0, columns)
    if found is None:
        return {"test": None, "verdict": asdict(said)}
    test = _figures(found)
    if rows.holdout and (cause := missing_outcomes(rows.seen, found.tested)):
        said = replace(said, outcome="unclear", text=f"No verdict: {cause}", cause="no_outcomes")
    else:
        _warn_of_few_rows(found, rows)
    if fold_lists:
        test |= {"fold_sizes": list(map(len, fold_lists)), "agreement": _agreement(selected, fold_lists)}
        if 0 < len(selected) < total:
            said = _with_fold_lists(said, len(selected), test["fold_sizes"], test["agreement"])
    if second:
        test |= {"table": second.name, "optimistic": bool(second.caveat)}
        said = said.followed_by(second.caveat)
    return {"test": test, "verdict": asdict(said)}


def missing_outcomes(seen: Table, tested: Table) -> str:
    """A sentence, if the later rows hold one class where the earlier ones make that all but impossible."""
    labels = tested.without_copies().y
    if not labels.is_classes or len(np.unique(labels.values)) > 1:
        return ""
    only = labels.values[0]
    usual_share = float(np.mean(seen.y.values == only))
    independent = len(labels.values) if tested.group is None else len(np.unique(tested.group))
    if usual_share**independent > BY_CHANCE:
        return ""
    return (
        f"all {len(tested):,} unseen rows are of class {labels.classes[only]!r}, while {1 - usual_share:.0%} of the "
        "earlier ones are not, as when outcomes are not yet in."
    )


def _figures(found: Comparison) -> dict[str, Any]:
    scores = {name: found.score(model) for name, model in MODELS.items()}
    difference = found.difference(KEPT, ALL)
    share = None if found.shortage else found.skill_kept(KEPT, ALL)
    return {
        "skill_kept": share and share.value,
        "skill_interval": share and [share.low, share.high],
        **{name: score.value for name, score in scores.items()},
        "intervals": {name: [score.low, score.high] for name, score in scores.items()},
        "difference": scores["selected"].value - scores["all"].value,
        "interval": [difference.low, difference.high],
        "rows": len(found.tested),
    }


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
    final = set(selected)
    return float(
        np.mean([len(final & own) / len(final | own) if final | own else 1 for own in map(set, fold_lists)])
    )


def _with_fold_lists(said: Verdict, kept: int, sizes: list[int], agreement: float) -> Verdict:
    if agreement >= LEAST_AGREEMENT and min(sizes) > 0:
        if agreement == 1:
            return said
        return said.followed_by(
            f"Each fold chose its own list, and those agree {agreement:.0%} with this one."
        )
    counts = f"{', '.join(map(str, sizes[:-1]))} and {sizes[-1]}" if len(sizes) > 1 else str(sizes[0])
    evidence = (
        f"The outer folds kept {counts} columns and agree only {agreement:.0%} with the final list, so their score "
        f"says little of its {kept}."
    )
    warn("unsteady_lists", evidence)
    return replace(said.followed_by(evidence), cause="unsteady_lists" if said.outcome == "unclear" else None)
