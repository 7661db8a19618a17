"""What comes before the comparison with all features: a model that has decayed, and a score that may rest on a leak."""

from dataclasses import replace
from typing import Any

from cbsel.core.dtypes import Array
from cbsel.core.table import Table
from cbsel.core.wording import counted, listing, number
from cbsel.engine.design import design_of
from cbsel.engine.saving import restored
from cbsel.job.assessment import Assessment
from cbsel.job.auditing import without_features
from cbsel.job.inputs import Inputs
from cbsel.judging.comparison import Predicted, compare
from cbsel.judging.decay import decay_of
from cbsel.judging.scorer import Scorer
from cbsel.stats.outcome_drift import score_psi

MOST_NAMED = 30


def with_doubts(assessment: Assessment, inputs: Inputs, scorer: Scorer, is_check: bool) -> Assessment:
    """A check is asked about decay, so there that names the outcome. Elsewhere a leak does, which may explain it."""
    if assessment.summary is None:
        return assessment
    summary = assessment.summary | {"decay": None, "without_suspects": None}
    steps = [_with_decay, _with_suspects]
    for step in steps[::-1] if is_check else steps:
        summary = step(summary, assessment, inputs, scorer)
    return replace(assessment, summary=summary)


def _with_decay(
    summary: dict[str, Any], assessment: Assessment, inputs: Inputs, scorer: Scorer
) -> dict[str, Any]:
    second, found = assessment.rows.second, assessment.comparison
    if second is None or found is None:
        return summary
    first = assessment.rows.seen
    sets = [assessment.selection.selected_features, first.features]
    decay = decay_of(found, first, sets, assessment.trees, scorer)
    if decay is None:
        return summary
    figures = {
        "decayed": decay.decayed,
        "earlier_skill": decay.earlier.value,
        "earlier_interval": [decay.earlier.low, decay.earlier.high],
        "later_skill": decay.later.value,
        "later_interval": [decay.later.low, decay.later.high],
    }
    verdict = summary["verdict"]
    if decay.decayed:
        verdict = _overruled(verdict, "decayed", decay.text(second.name))
    else:
        verdict = verdict | {"text": f"{decay.text(second.name)} {verdict['text']}"}
    return summary | {"decay": figures, "verdict": verdict}


def _with_suspects(
    summary: dict[str, Any], assessment: Assessment, inputs: Inputs, scorer: Scorer
) -> dict[str, Any]:
    suspects, rows = inputs.suspects, assessment.rows
    if not suspects:
        return summary
    honest = without_features(rows.seen, suspects).features
    (in_cv,) = scorer.cross_validate(rows.seen, [honest])
    score, with_them = in_cv.mean, summary["cv"]["all"]
    if folds := [rows.holdout] if rows.holdout else rows.outer_folds:
        jobs = [(rows.table.with_features(honest), fold) for fold in folds]
        predictions = scorer.predict(jobs, [in_cv.trees] * len(folds))
        found = compare(
            rows.table, [Predicted(fold, [own]) for fold, own in zip(folds, predictions, strict=True)], scorer
        )
        score, with_them = found.score(0).value, summary["test"]["all"]
    them = "it" if len(suspects) == 1 else "them"
    text = (
        f"The score may rest on a leak in {counted(len(suspects), 'column')}: {listing(suspects, MOST_NAMED)}. "
        f"Without {them}, {scorer.metric.name} is {number(score, 3)}, against {number(with_them, 3)} with all features."
    )
    return summary | {"without_suspects": score, "verdict": _overruled(summary["verdict"], "suspect", text)}


def _overruled(verdict: dict[str, Any], outcome: str, text: str) -> dict[str, Any]:
    """That a list is as good as all features is no comfort beside a doubt, so only another doubt is still said."""
    if verdict["outcome"] in ("suspect", "decayed"):
        text = f"{text} {verdict['text']}"
    return verdict | {"outcome": outcome, "text": text, "cause": None}


def drift_of_scores(
    assessment: Assessment, inputs: Inputs, scorer: Scorer, trees: int | None
) -> float | None:
    """The PSI of one model's scores, from rows of the first table that it never saw to all those of the second."""
    if inputs.second is None:
        return None
    first = inputs.dataset.table.with_features(assessment.selection.selected_features)
    fold = scorer.folds_of(first)[-1]
    trees = assessment.trees[0] if assessment.trees else trees or scorer.tree_counts([first])[0]
    saved = scorer.model(first.take(fold.train), trees, "Scoring both tables")
    model = restored(saved, first.y, len(first.features), threads=1, learner=scorer.engine.learner)
    before, after = first.take(fold.test), inputs.second.table.every_row or inputs.second.table

    def scores(rows: Table) -> Array:
        return model.predict(design_of(replace(rows, exposure=None).with_features(first.features)))

    return score_psi(scores(before), scores(after), before.weight, after.weight)
