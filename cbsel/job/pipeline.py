"""A job, stage by stage. It writes no run folder, and knows no selector by name."""

import time
from collections.abc import Callable
from dataclasses import replace

from cbsel.analyses.base import Subject
from cbsel.analyses.effects import effects_in
from cbsel.analyses.protected import proxies
from cbsel.core.errors import OutOfTime
from cbsel.core.findings import collecting, warn
from cbsel.datasets.schema.schema import Schema
from cbsel.datasets.screening.hazards import screen
from cbsel.engine.compute import warm_up
from cbsel.job.assessment import Assessment, assess
from cbsel.job.config.parsing import RunConfig
from cbsel.job.contents import Analysed, Contents, gather
from cbsel.job.doubts import drift_of_scores, with_doubts
from cbsel.job.inputs import Inputs, read_inputs
from cbsel.job.job import Job
from cbsel.job.observers import Observer
from cbsel.job.tools import Journal, Tools, equipped
from cbsel.judging.partition import has_small_holdout

BeforeFitting = Callable[[RunConfig, Inputs, Tools], None]


def run_stages(
    job: Job, observer: Observer, journal: Journal, before_fitting: BeforeFitting | None = None
) -> tuple[RunConfig, Schema, Contents]:
    started, provenance = time.monotonic(), job.provenance()
    with collecting() as findings:
        config = job.configure()
        warm_up(config.compute)

        # Read, filter out the rows and columns that cannot be used, and split.
        inputs = read_inputs(job, config)
        if job.sweep and config.evaluation.method == "auto" and config.evaluation.every_row is None:
            # Jobs are compared on the same rows. The saved config says which, so that one replays by itself.
            config.evaluation.every_row = config.values["evaluation"]["every_row"] = has_small_holdout(
                inputs.rows
            )
        observer.dataset(inputs.summary, inputs.dataset.excluded)

        with equipped(config, inputs, observer.progress, journal) as tools:
            screen(inputs.dataset.table, inputs.rows.seen, config.evaluation.fold_count)
            if before_fitting:
                before_fitting(config, inputs, tools)

            # Select and judge.
            fitting_started = time.monotonic()
            assessment = _assess(job, config, inputs, tools)
            analysed = _analyse(job, config, inputs, tools, assessment)
            fitting_ended = time.monotonic()
        if analysed.partial:
            _warn_of_partial_result(config)
        contents = gather(job, config, inputs, assessment, analysed)

    timings = {
        "reading": inputs.seconds,
        "fitting": fitting_ended - fitting_started,
        "profiling": time.monotonic() - fitting_ended,
        "total": time.monotonic() - started,
    }
    provenance = replace(provenance, timings=timings)
    result = replace(contents.result, findings=findings, fits=tools.engine.counts.fits, provenance=provenance)
    return config, inputs.dataset.schema, replace(contents, result=result)


def _assess(job: Job, config: RunConfig, inputs: Inputs, tools: Tools) -> Assessment:
    options = config.evaluation
    if inputs.suspects and options.method == "auto":
        # More rows would only sharpen a comparison that a leak makes moot.
        options = replace(options, method="holdout")
    if job.check and inputs.unseen is None:
        # A check judges only on the later table.
        options = replace(options, method="none")
    trees = job.check.trees if job.check else None
    assessment = assess(
        tools.selector, inputs.rows, tools.engine, tools.scorer, options, tools.fold_selector, trees
    )
    if not job.check:
        inputs.require_shared_levels(assessment.selection)
    if tools.scorer is None:
        return assessment
    try:
        return with_doubts(assessment, inputs, tools.scorer, is_check=job.check is not None)
    except OutOfTime:
        return Assessment(assessment.selection, assessment.rows, unscored=True)


def _analyse(job: Job, config: RunConfig, inputs: Inputs, tools: Tools, assessment: Assessment) -> Analysed:
    analysed = Analysed(partial=assessment.partial)
    if analysed.partial:
        return analysed
    rows = assessment.rows
    dataset, selected = inputs.dataset, assessment.selection.selected_features
    input_rows = dataset.file_rows
    if inputs.second and inputs.unseen and not inputs.second.shares_file:
        input_rows += inputs.second.row_counts.total
    try:
        if tools.scorer and assessment.trees:
            kept = dataset.table.with_features(selected)
            analysed.model = tools.scorer.model(kept, assessment.trees[0])
            if effects := effects_in(analysed.model, kept):
                analysed.results["effects"] = effects
        if tools.scorer:
            analysed.score_psi = drift_of_scores(
                assessment, inputs, tools.scorer, job.check.trees if job.check else None
            )
            subject = Subject(rows.table.with_features(selected), tools.scorer, rows.holdout, input_rows)
            for analysis in config.analyses:
                analysed.results[analysis.name] = analysis.run(subject)
        if dataset.protected:
            analysed.protected = proxies(
                dataset.table.with_features(selected), dataset.protected, tools.engine
            )
    except OutOfTime:
        analysed.partial = True
    return analysed


def _warn_of_partial_result(config: RunConfig) -> None:
    remedy = "Run the same command again to continue."
    if config.compute.cache_dir is None:
        remedy = "Allow more, or set compute.cache_dir so that each run continues the last."
    warn("partial", "The result is partial: compute.max_seconds ran out.", remedy)
