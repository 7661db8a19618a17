"""A dry run: how many fits a config should need, and about how long they take here."""

import time
from dataclasses import dataclass

import numpy as np

from cbsel.engine import Engine, Fit
from cbsel.engine.cache import Cache
from cbsel.engine.learners.catboost.params import STOPPING_SHARE, sized_params
from cbsel.engine.workers import LocalWorkers
from cbsel.job.config.parsing import RunConfig, parse_config
from cbsel.job.context import Context
from cbsel.job.job import Job
from cbsel.job.observers import Observer
from cbsel.job.pipeline import prepared
from cbsel.job.stages.assessment import judges_itself
from cbsel.job.stages.resources import Resources, resources_for
from cbsel.judging.partition import Partition
from cbsel.judging.scorer_config import DEFAULT
from cbsel.response.base import Response
from cbsel.selectors.smallest.ranking import sizes_for
from cbsel.selectors.smallest.selector import SmallestMethod
from cbsel.table.splits import make_holdout, subsample
from cbsel.table.table import Table

PROBE_ROWS = 20_000
PROBE_TREES = (5, 25)
# Early stopping usually ends a scorer's fit near here, and a search meets about this many distinct sets.
TYPICAL_SCORER_TREES = 300
DISTINCT_SHARE = 0.4
# What a scorer's fit costs on average, as a share of one with all features.
TYPICAL_SCORED_SHARE = 0.7
STARTING_SECONDS = 2
# Testing on every row takes about this many times as long as a holdout.
EVERY_ROW_COST = 4


@dataclass
class Forecast:
    # None where the selector does not say.
    selector_fits: int | None
    scorer_fits: int
    seconds: float
    cores: int
    # Whether `evaluation=auto` may go on to test on every row.
    may_grow: bool


def forecast(job: Job, observer: Observer) -> Forecast:
    """The job's stages, up to its first fit."""
    config, context = parse_config(job.values, job.selector, job.estimator), Context(observer)
    with context.timed("reading"):
        inputs = prepared(job, config)
    table, rows = inputs.dataset.table, inputs.rows
    with resources_for(config, inputs, context) as resources:
        selector_fits, scorer_fits = _counts(config, resources, rows)
        drawn = min(getattr(part, "max_rows", None) or len(rows.seen) for part in config.selector.walk())
        seconds = (selector_fits or 0) * _seconds_per_fit(table, resources.engine, min(len(rows.seen), drawn))
        if resources.scorer:
            trained = len(rows.seen) * (1 - 1 / config.evaluation.fold_count)
            each = _seconds_per_fit(table, resources.scorer.engine, trained, TYPICAL_SCORER_TREES)
            seconds += scorer_fits * TYPICAL_SCORED_SHARE * each
        cores = resources.engine.workers.cores
    may_grow = config.evaluation.method == "auto" and rows.holdout is not None and rows.second is None
    if judges_itself(config.selector, rows, config.evaluation):
        may_grow = False
    elif may_grow and config.evaluation.every_row:
        selector_fits = selector_fits and EVERY_ROW_COST * selector_fits
        scorer_fits, seconds, may_grow = 2 * scorer_fits, EVERY_ROW_COST * seconds, False
    return Forecast(
        selector_fits,
        scorer_fits,
        STARTING_SECONDS + context.timings["reading"] + seconds / cores,
        cores,
        may_grow,
    )


def _counts(config: RunConfig, resources: Resources, rows: Partition) -> tuple[int | None, int]:
    """The fits of the selector, and of the scorer."""
    folds = config.evaluation.fold_count
    selector_fits = config.selector.expected_fits(rows.seen)
    searched = 0
    if config.tune.method != "none" and resources.scorer:
        from cbsel.tuning.search import Tuned

        tuned = Tuned(config.selector, resources.scorer, config.tune)
        space = tuned.space(rows.seen)
        trials = tuned.trial_count(space)
        searched = folds * (1 + round(DISTINCT_SHARE * trials))
        # Trials share their selector fits, unless they change the model.
        if selector_fits and any(key.startswith("catboost.") for key in space.distributions):
            selector_fits *= trials
    selections = 1 + len(rows.outer_folds)
    # For the kept and for all features: the CV, any holdout, and two fits in each outer fold. Then the model.
    cv_fits = 1 if resources.scorer and resources.scorer.needs_one_fold(rows.seen) else folds
    verdict = 1 + 2 * (cv_fits + (rows.holdout is not None) + 2 * len(rows.outer_folds))
    if config.evaluation.method == "none":
        verdict = 0
    if isinstance(config.selector, SmallestMethod):
        # The scorer tries each size in each fold.
        verdict += selections * len(sizes_for(rows.seen)) * (config.selector.cv_folds + 1)
    analyses = 2 * (folds + 1) if config.analyses else 0
    scorer_fits = selections * searched + verdict + analyses if resources.scorer else 0
    return None if selector_fits is None else selector_fits * selections, scorer_fits


def _seconds_per_fit(table: Table, engine: Engine, rows: float, most_trees: float = np.inf) -> float:
    """Time two tiny fits on one core, and extend the line through them. Nothing is stored."""
    rng = np.random.default_rng(0)
    probe = table.take(subsample(table, min(rows, PROBE_ROWS) / len(table), rng))
    probe = probe if probe.target else probe.with_target(Response(rng.random(len(probe)), derived=True))
    if engine.learner.name != DEFAULT:
        fit = Fit(probe, (), fold=make_holdout(probe, STOPPING_SHARE, seed=0), stop_early=True)
        started = time.perf_counter()
        Engine(LocalWorkers(1), Cache(), engine.params, learner=engine.learner).run([fit])
        return (time.perf_counter() - started) * rows / len(probe)
    params = sized_params(engine.params, round(rows))
    if engine.workers.are_remote:
        # This machine may lack the workers' GPU.
        params.pop("task_type", None)
    trees, quiet = min(most_trees, params.get("iterations", 1000)), Engine(LocalWorkers(1), Cache(), params)
    seconds = []
    for count in PROBE_TREES:
        started = time.perf_counter()
        quiet.run([Fit(probe, (), params={"iterations": count})])
        seconds.append(time.perf_counter() - started)
    per_tree = max(seconds[1] - seconds[0], seconds[1] / 4) / (PROBE_TREES[1] - PROBE_TREES[0])
    return (seconds[0] + per_tree * max(0, trees - PROBE_TREES[0])) * rows / len(probe)
