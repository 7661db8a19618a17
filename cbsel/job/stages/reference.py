"""The stage that sums up a run's rows and its model's scores, for later tables to be set beside."""

from collections.abc import Sequence

from cbsel.core.dtypes import Array
from cbsel.datasets.dataset import Dataset
from cbsel.datasets.screening.overlap import row_digests
from cbsel.drift.earlier import Earlier
from cbsel.drift.features import LARGE_PSI
from cbsel.drift.outcomes import Distribution, EarlierTarget, score_distributions, score_shift
from cbsel.engine.design import design_of
from cbsel.engine.training import Model
from cbsel.judging.decay import UnseenSkill
from cbsel.records.reference import Reference
from cbsel.stats.association import thinned
from cbsel.stats.samples import Sample
from cbsel.table.table import Table

# More would change no bin's share by much.
MOST_ROWS = 100_000


def reference_of(
    dataset: Dataset, kept: Sequence[str], model: Model | None, unseen: UnseenSkill | None
) -> Reference:
    table = dataset.table.with_features(dataset.table.inputs)
    skill = unseen and unseen.skill
    return Reference(
        skill=(skill.value, float(skill.low), float(skill.high)) if skill else None,
        scores=_scores(dataset.table.with_features(kept), model, unseen) if model else [],
        target=EarlierTarget.of(Sample.of(table)) if table.target else None,
        features=Earlier.of(thinned(table, MOST_ROWS)),
        rows=row_digests(table, dataset.schema, dataset.table.with_features(kept).inputs),
    )


def scored(table: Table, model: Model) -> tuple[Sample, Array]:
    """`table` has the model's features."""
    sample = Sample.of(thinned(table, MOST_ROWS))
    return sample, model.predict(design_of(sample.table))


def _scores(table: Table, model: Model, unseen: UnseenSkill | None) -> list[list[Distribution]]:
    """A model is surer of its own rows than of new ones, and the folds' models are not quite this one.

    So where the two differ, later scores have shifted only if they are like neither.
    """
    own = score_distributions(*scored(table, model))
    if unseen is None or score_shift(own, Sample(unseen.rows), unseen.rates).psi < LARGE_PSI:
        return [own]
    return [own, score_distributions(Sample(unseen.rows), unseen.rates)]
