"""The stages of a check that score a run's model on later rows, beside all features where those can be trained."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from cbsel.core.saved_model import SavedModel
from cbsel.core.wording import listing
from cbsel.datasets.dataset import Dataset
from cbsel.engine.design import design_of
from cbsel.engine.saving import restored
from cbsel.engine.training import Model
from cbsel.engine.workers import share_of_cores
from cbsel.job.config.parsing import RunConfig
from cbsel.job.stages.decay import decayed
from cbsel.job.stages.reference import reference_of
from cbsel.judging.comparison import Comparison, Estimate, compare_given
from cbsel.judging.decay import cross_validated_skill
from cbsel.judging.judgement import judge, judge_alone
from cbsel.judging.options import EvaluationOptions
from cbsel.judging.partition import Partition, Unseen
from cbsel.judging.scorer import Scorer
from cbsel.judging.trial import Checks
from cbsel.prediction.predict import trained_model
from cbsel.records.contents import Contents
from cbsel.records.evaluation import CVScores, Evaluation
from cbsel.records.reference import Reference
from cbsel.report.summary import open_suspects
from cbsel.table.splits import Fold
from cbsel.table.table import Table


@dataclass(frozen=True)
class InUse:
    """What `predict` uses, and what its rows were like."""

    features: Sequence[str]
    model: Model | None
    reference: Reference


def in_use(run: Contents, first: Dataset, config: RunConfig, scorer: Scorer | None) -> InUse:
    """Whatever the run did not save is made from its own table."""
    kept, model, unseen = run.result.inputs(), None, None
    if run.model:
        model = model_of(run.model, first, kept, config)
    elif first.schema.target:
        model = trained_model(run.result, run.config, first, kept, config.scorer.estimator)
    if run.reference and (run.reference.scores or model is None):
        return InUse(kept, model, run.reference)
    if scorer:
        trees = [scorer.score(first.table, own).trees for own in (kept, first.table.features)]
        unseen = cross_validated_skill(first.table, kept, trees, scorer)
    return InUse(kept, model, reference_of(first, kept, model, unseen))


def model_of(saved: SavedModel, dataset: Dataset, kept: Sequence[str], config: RunConfig) -> Model:
    schema = dataset.schema
    assert schema.target is not None
    threads = share_of_cores(config.compute.n_jobs)
    return restored(saved, schema.target.without_rows(), len(kept), threads, config.scorer.learner(schema))


def evaluated(
    run: Contents, used: InUse, first: Table, later: Unseen, scorer: Scorer, options: EvaluationOptions
) -> Evaluation:
    """`first` has no rows if the run's own table is not at hand."""
    model, tested = used.model, later.table
    assert model is not None
    predicted = tested.y.expected(model.predict(design_of(tested.with_features(used.features))))
    constant = tested.y.expected(np.repeat(np.array([model.constant]), len(tested), axis=0))
    own = run.result.evaluation
    if len(first):
        first = first.with_features(tested.features)
        both, every = first.followed_by(tested), scorer.score(first, first.features)
        fold = Fold(np.arange(len(first)), np.arange(len(first), len(both)))
        is_all = set(used.features) == set(first.features)
        (with_all,) = [predicted] if is_all else scorer.predict([(both, fold)], [every.trees])
        found = compare_given(
            tested, [predicted, with_all], constant, scorer.baseline(both, [fold])[0], scorer
        )
        test, verdict = judge(
            found, used.features, [], Partition(both, first, fold, second=later), options, Checks()
        )
        kept = None if own else scorer.score(first, used.features)
        cv = CVScores(kept.mean, kept.std, every.mean, every.std) if kept else None
    else:
        found, cv = compare_given(tested, [predicted, predicted], constant, constant, scorer), None
        test, verdict = judge_alone(found, np.asarray(model.constant), later)
    evaluation = Evaluation(
        method="holdout",
        metric=scorer.metric.name,
        higher_is_better=scorer.metric.sign > 0,
        selection_rows=run.result.dataset.rows,
        cv=cv or _required(own).cv,
        test=test,
        verdict=verdict,
        yardstick=own.yardstick if own else scorer.fingerprint(first),
    )
    return _with_doubts(evaluation, run, used, found, later.name)


def _required(evaluation: Evaluation | None) -> Evaluation:
    """A run that saved a model was scored."""
    assert evaluation is not None
    return evaluation


def _with_doubts(
    evaluation: Evaluation, run: Contents, used: InUse, found: Comparison, table: str
) -> Evaluation:
    """A check is asked about decay, and so that comes last."""
    if suspects := open_suspects(run.result):
        verdict = evaluation.verdict.overruled(
            "suspect", f"The score may rest on a leak in {listing(suspects)}."
        )
        evaluation = msgspec.structs.replace(evaluation, verdict=verdict)
    skill = used.reference.skill
    return (
        decayed(evaluation, Estimate(*skill) if skill else None, found, table)
        if used.features
        else evaluation
    )
