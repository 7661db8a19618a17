"""The stage that says what the score would be without the suspected leaks."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from cbsel.core.wording import counted, listing, number
from cbsel.job.stages.assessment import Assessment
from cbsel.judging.comparison import compare_sets
from cbsel.judging.scorer import Scorer
from cbsel.records.evaluation import Evaluation

MOST_NAMED = 30


def with_suspects(
    suspects: Sequence[str], scorer: Scorer, assessment: Assessment, evaluation: Evaluation
) -> Evaluation:
    if not suspects:
        return evaluation
    rows = assessment.rows
    covariates = tuple(name for name in rows.seen.covariates if name not in suspects)
    seen, table = (replace(own, covariates=covariates) for own in (rows.seen, rows.table))
    honest = seen.without_columns(suspects).features
    (in_cv,) = scorer.cross_validate(seen, [honest])
    without_them = in_cv.mean
    with_them: float | None = evaluation.cv.all
    if evaluation.test:
        folds = [rows.holdout] if rows.holdout else rows.outer_folds
        without_them = compare_sets(table, [honest], folds, scorer, [in_cv.trees]).score(0).value
        with_them = evaluation.test.all
    them = "it" if len(suspects) == 1 else "them"
    text = (
        f"The score may rest on a leak in {counted(len(suspects), 'column')}: {listing(suspects, MOST_NAMED)}. "
        f"Without {them}, {scorer.metric.name} is {number(without_them, 3)}, against {number(with_them, 3)} with "
        "all features."
    )
    verdict = evaluation.verdict.overruled("suspect", text)
    return msgspec.structs.replace(evaluation, without_suspects=without_them, verdict=verdict)
