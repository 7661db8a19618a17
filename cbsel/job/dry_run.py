"""A dry run: how many fits a config should need, and about how long they take here."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cbsel.core.splits import subsample
from cbsel.core.table import Table, Target
from cbsel.engine import Engine, Fit
from cbsel.engine.cache import Cache
from cbsel.engine.learners.catboost.params import sized_params
from cbsel.engine.workers import LocalWorkers
from cbsel.job.config.parsing import RunConfig, parse_config
from cbsel.job.observers import Observer
from cbsel.job.preparation import Setup, prepared

PROBE_ROWS = 20_000
PROBE_TREES = (5, 25)
# Early stopping usually ends a scorer's fit near here, and a search meets about this many distinct sets.
TYPICAL_SCORER_TREES = 300
DISTINCT_SHARE = 0.4
# What a scorer's fit costs on average, as a share of one with all features.
TYPICAL_SCORED_SHARE = 0.7
STARTING_SECONDS = 2


@dataclass
class Estimate:
    # None where the selector does not say.
    selector_fits: int | None
    scorer_fits: int
    seconds: float
    cores: int


def estimate(values: Mapping[str, Any], observer: Observer) -> Estimate:
    config = parse_config(values)
    with prepared(config, observer) as setup:
        loading = STARTING_SECONDS + setup.reading_seconds
        table, options = setup.dataset.table, config.evaluation
        for part in config.selector.walk():
            part.check(table)
        setup.engine.check_params(table, config.selector.needs_target())
        held_out = options.method == "holdout" and setup.unseen is None
        rows = len(table) * (1 - options.holdout_fraction if held_out else 1)
        selector_fits, scorer_fits = _counts(config, setup)
        limit = min(getattr(part, "max_rows", None) or rows for part in config.selector.walk())
        seconds = (selector_fits or 0) * _seconds_per_fit(table, setup.engine, min(rows, limit))
        if setup.scorer:
            trained = rows * (1 - 1 / options.fold_count)
            each = _seconds_per_fit(table, setup.scorer.engine, trained, TYPICAL_SCORER_TREES)
            seconds += scorer_fits * TYPICAL_SCORED_SHARE * each
        cores = setup.engine.workers.cores
    return Estimate(selector_fits, scorer_fits, loading + seconds / cores, cores)


def _counts(config: RunConfig, setup: Setup) -> tuple[int | None, int]:
    table, folds, method = setup.dataset.table, config.evaluation.fold_count, config.evaluation.method
    method = "holdout" if setup.unseen and method != "none" else method
    selector_fits, searched = config.selector.expected_fits(table), 0
    if config.tune.method != "none":
        from cbsel.tuning.search import Tuned

        assert isinstance(setup.selector, Tuned)
        space = setup.selector.space(table)
        trials = setup.selector.trial_count(space)
        searched = folds * (1 + round(DISTINCT_SHARE * trials))
        # Trials share their selector fits, unless they change the model.
        if selector_fits and any(key.startswith("catboost.") for key in space.distributions):
            selector_fits *= trials
    selections = 1 + folds if method == "nested" else 1
    verdict = {"none": 0, "cv": 2 * folds, "holdout": 2 * folds + 2, "nested": 6 * folds}[method]
    analyses = 2 * (folds + 1) if config.analyses else 0
    scorer_fits = selections * searched + verdict + analyses if setup.scorer else 0
    return None if selector_fits is None else selector_fits * selections, scorer_fits


def _seconds_per_fit(table: Table, engine: Engine, rows: float, most_trees: float = np.inf) -> float:
    """Time two tiny fits on one core, and extend the line through them. Nothing is stored."""
    rng = np.random.default_rng(0)
    probe = table.take(subsample(table, min(rows, PROBE_ROWS) / len(table), rng))
    probe = (
        probe
        if probe.target
        else probe.with_target(Target(rng.random(len(probe)), "regression", derived=True))
    )
    params = sized_params(engine.params, round(rows))
    trees, quiet = min(most_trees, params.get("iterations", 1000)), Engine(LocalWorkers(1), Cache(), params)
    seconds = []
    for count in PROBE_TREES:
        started = time.perf_counter()
        quiet.run([Fit(probe, (), params={"iterations": count})])
        seconds.append(time.perf_counter() - started)
    per_tree = max(seconds[1] - seconds[0], seconds[1] / 4) / (PROBE_TREES[1] - PROBE_TREES[0])
    return (seconds[0] + per_tree * max(0, trees - PROBE_TREES[0])) * rows / len(probe)
