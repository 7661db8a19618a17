"""The stage that trains the final model, and runs the analyses of the selected set."""

from dataclasses import dataclass, field

import pandas as pd

from cbsel.analyses.base import AnalysisResult, Subject
from cbsel.analyses.effects import effects_in
from cbsel.analyses.protected import proxies
from cbsel.core.errors import OutOfTime
from cbsel.core.findings import warn
from cbsel.core.saved_model import SavedModel
from cbsel.job.config.parsing import RunConfig
from cbsel.job.stages.assessment import Assessment
from cbsel.job.stages.inputs import Inputs
from cbsel.job.stages.resources import Resources
from cbsel.records.result import ModelSummary


@dataclass
class Analysed:
    results: dict[str, AnalysisResult] = field(default_factory=dict)
    protected: dict[str, pd.DataFrame] = field(default_factory=dict)
    model: SavedModel | None = None
    summary: ModelSummary | None = None
    # Whether time ran out, here or earlier.
    partial: bool = False


def analyse(config: RunConfig, inputs: Inputs, resources: Resources, assessment: Assessment) -> Analysed:
    analysed = Analysed(partial=assessment.partial)
    try:
        if not analysed.partial:
            _fill(analysed, config, inputs, resources, assessment)
    except OutOfTime:
        analysed.partial = True
    if analysed.partial:
        _warn_of_partial_result(config)
    return analysed


def _fill(
    analysed: Analysed,
    config: RunConfig,
    inputs: Inputs,
    resources: Resources,
    assessment: Assessment,
) -> None:
    """Step by step, so that what ended in time stays."""
    dataset, rows, scorer = inputs.dataset, assessment.rows, resources.scorer
    selected = assessment.selection.selected_features
    kept = dataset.table.with_features(selected)
    if scorer and assessment.trees:
        analysed.model = scorer.model(kept, assessment.trees[0])
        learner = scorer.engine.learner.name
        analysed.summary = ModelSummary(learner, assessment.trees[0], len(kept), dict(scorer.variant))
        if effects := effects_in(analysed.model, kept):
            analysed.results["effects"] = effects
    if scorer:
        subject = Subject(rows.table.with_features(selected), scorer, rows.holdout, _file_rows(inputs))
        for analysis in config.analyses:
            analysed.results[analysis.name] = analysis.run(subject)
    if dataset.protected:
        analysed.protected = proxies(kept, dataset.protected, resources.engine)


def _file_rows(inputs: Inputs) -> int:
    if inputs.second and inputs.unseen and not inputs.second.shares_file:
        return inputs.dataset.file_rows + inputs.second.row_counts.total
    return inputs.dataset.file_rows


def _warn_of_partial_result(config: RunConfig) -> None:
    remedy = "Run the same command again to continue."
    if config.compute.cache_dir is None:
        remedy = "Allow more, or set compute.cache_dir so that each run continues the last."
    warn("partial", "The result is partial: compute.max_seconds ran out.", remedy)
