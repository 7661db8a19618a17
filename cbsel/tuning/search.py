"""A selector that tries another's settings and keeps the best set."""

import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from typing import Any

import numpy as np
import optuna
import pandas as pd
from optuna.distributions import distribution_to_json
from optuna.trial import FrozenTrial, TrialState

from cbsel.core.digests import digest
from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError, OutOfTime, in_time
from cbsel.core.findings import warn
from cbsel.core.plain import plain
from cbsel.engine import Engine
from cbsel.judging.candidates import Candidates, FeatureSet
from cbsel.judging.scorer import CVScore, Scorer
from cbsel.metrics.intervals import fold_margin
from cbsel.records.evaluation import Tuning
from cbsel.selectors.contract import Method
from cbsel.table.blocks import check_cap
from cbsel.table.selection import SELECTED, Description, Plot, SelectionResult
from cbsel.table.splits import Fold
from cbsel.table.table import Table
from cbsel.tuning.options import DEFAULT_TRIALS, TuneOptions
from cbsel.tuning.proposals import Proposals
from cbsel.tuning.space import Space
from cbsel.tuning.storage import Destination, Directions, StoredStudies

Trials = list[tuple[dict[str, Any], FeatureSet]]


@dataclass(eq=False, repr=False)
class Tuned(Method):
    selector: Method
    scorer: Scorer
    options: TuneOptions
    destination: Destination | None = None

    def members(self) -> Sequence[Method]:
        return [self.selector]

    def settings(self) -> dict[str, Any]:
        return {}

    def describe_method(self) -> Description:
        return self.selector.describe_method()

    def check(self, table: Table) -> None:
        check_cap(table, self.options.max_features, "tune.max_features")

    def run_on_more_rows(self, earlier: SelectionResult, table: Table, engine: Engine) -> SelectionResult:
        """The study stands, and its winning settings select again."""
        tuning, space = earlier.config["tuning"], self.space(table)
        selector, configured = space.apply(tuning.best_params, engine)
        result = selector.run(table, configured)
        if table.column_count(result.selected_features) > (self._cap(space) or table.column_count()):
            return earlier
        result.config["tuning"] = tuning
        result.tables["trials"] = earlier.tables["trials"]
        result.plots = [*(plot for plot in earlier.plots if plot.table == "trials"), *result.plots]
        return result

    def _cap(self, space: Space) -> int | None:
        """The selector's own cap binds all features too, unless the search varies it."""
        is_searched = any(key.endswith("max_features") for key in space.distributions)
        own = None if is_searched else self.describe_method().max_features
        return min(filter(None, [self.options.max_features, own]), default=None)

    def _budget(self, space: Space) -> float | None:
        is_searched = any(key.endswith("max_cost") for key in space.distributions)
        return None if is_searched else self.describe_method().max_cost

    def space(self, table: Table) -> Space:
        return Space.build(self.selector, table, self.options.space, self.options.method == "grid")

    def trial_count(self, space: Space) -> int:
        if self.options.method != "grid":
            return self.options.n_trials or DEFAULT_TRIALS
        return len(space.grid()[: self.options.n_trials])

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        space = self.space(table)
        space.check(table, engine)
        prune = self.options.prune and self.options.method != "pareto"
        candidates = Candidates(table, self.scorer, prune, self._cap(space), self._budget(space))
        trials: Trials = []
        latest: list[SelectionResult] = []
        try:
            for trial in self._search(space, candidates, engine, latest):
                trials.append(trial)
        except OutOfTime:
            if not trials or not candidates.contenders():
                if not latest or not candidates.is_allowed(frozenset(latest[0].selected_features)):
                    raise
                return latest[0]
        if not candidates.contenders():
            raise InputError(
                f"No trial kept at most tune.max_features={self.options.max_features} features; the fewest was "
                f"{min(table.column_count(features) for _, features in trials)}. Raise it, widen tune.space, or use "
                "selector=smallest with selector.max_features."
            )
        chosen = candidates.within_one_se() if self.options.pick == "one_se" else candidates.best()
        winner = next((values for values, features in trials if features == chosen), None)
        selector, configured = space.apply(winner or max(trials, key=lambda trial: len(trial[1]))[0], engine)
        result = selector.run(table, configured)
        if winner is None:
            columns = result.by_feature()
            dropped = columns["status"] != SELECTED
            columns.loc[dropped, "reason"] = (
                "No tuned set beat all features. The selector's view: " + columns["reason"]
            )
            result = result.revised(table, columns.assign(status=SELECTED))
        frame = _trials_frame(trials, candidates, chosen)
        result.tables["trials"] = frame
        result.plots = [*_plots(frame, list(space.distributions), self.scorer.metric.name), *result.plots]
        result.config["tuning"] = Tuning(
            method=self.options.method,
            pick=self.options.pick,
            metric=self.scorer.metric.name,
            higher_is_better=self.scorer.metric.sign > 0,
            yardstick=self.scorer.fingerprint(table),
            trials=len(trials),
            distinct_sets=len({features for _, features in trials}),
            pruned_sets=len(candidates.pruned),
            best_params=winner or {},
            best_score=candidates.scores[chosen].mean,
        )
        return result

    def _search(
        self, space: Space, candidates: Candidates, engine: Engine, latest: list[SelectionResult]
    ) -> Iterator[tuple[dict[str, Any], FeatureSet]]:
        """Yields each trial once it is scored. `latest` holds the last selection, scored or not."""
        table = candidates.table
        directions: Directions = ["maximize" if self.scorer.metric.sign > 0 else "minimize"]
        if self.options.method == "pareto":
            directions.append("minimize")
        count = self.trial_count(space)
        study = self._study(space, directions, engine)
        stored = self._stored(space, table, engine, directions)
        rng = np.random.default_rng(engine.seed("untried points"))
        proposals = Proposals(study, space, rng)
        asked = enumerate(islice(iter(proposals.next, None), count), start=1)

        def tried(number: int, trial: optuna.Trial) -> FeatureSet:
            stage = f"Trial {number} of {count}"
            selector, configured = space.apply(trial.params, engine.in_stage(stage))
            result = selector.run(table, configured)
            if not (result.partial and latest):
                latest[:] = [result]
            if result.partial:
                raise OutOfTime
            features = frozenset(result.selected_features)
            if candidates.is_allowed(features):
                candidates.begin(features, stage)
            return features

        while batch := list(islice(asked, self.options.trials_per_batch)):
            works = [partial(tried, *item) for item in batch]
            sets = _scored_sets(works, candidates, f"Trial {batch[-1][0]} of {count}")
            for (_, trial), features in zip(batch, sets, strict=False):
                finished = _scored(trial, features, candidates)
                if stored:
                    stored.add(finished)
                yield trial.params, features
            if len(sets) < len(batch):
                raise OutOfTime

    def _study(self, space: Space, directions: Directions, engine: Engine) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            # The constant liar keeps a batch's points apart, and only Optuna 5 has it by default.
            sampler = optuna.samplers.TPESampler(seed=engine.seed("sampler") % 2**32, constant_liar=True)
        study = optuna.create_study(directions=directions, sampler=sampler)
        if self.options.method == "grid":
            grid = space.grid()
            if len(grid) > self.trial_count(space):
                warn(
                    "limit",
                    f"tune.n_trials={self.options.n_trials} covers only the start of a grid of {len(grid)} points.",
                )
            for point in grid[: self.options.n_trials]:
                study.enqueue_trial(point)
        return study

    def _stored(
        self, space: Space, table: Table, engine: Engine, directions: Directions
    ) -> StoredStudies | None:
        if self.destination is None:
            return None
        data = {
            "digest": digest(table.digest, table.features),
            "keep": sorted(table.keep),
            "blocks": table.blocks,
            "costs": table.costs,
        }
        # A list, as the order of the keys decides what a seeded sampler proposes.
        ranges = [
            [key, json.loads(distribution_to_json(entry))] for key, entry in space.distributions.items()
        ]
        study = {"data": data, "space": ranges, "settings": self._study_settings(engine)}
        return StoredStudies(
            self.destination, self.selector.name, directions, plain(study), self.scorer.metric.name
        )

    def _study_settings(self, engine: Engine) -> dict[str, Any]:
        """All that decides the trials and their scores, beside the data and the space. More trials extend a study."""
        options, scorer = self.options, self.scorer
        return {
            "selector": _settings_by_part(self.selector),
            "catboost": engine.params,
            "seed": engine.root_seed,
            "tune": {
                "method": options.method,
                "prune": options.prune,
                "max_features": options.max_features,
                "batch_size": options.trials_per_batch,
            },
            "scorer": {"name": scorer.engine.learner.name, **scorer.engine.params},
            "evaluation": {
                "seed": scorer.engine.root_seed,
                "metric": scorer.metric.name,
                "folds": scorer.folds,
            },
        }


def _settings_by_part(selector: Method) -> dict[str, Any]:
    """The selector's own, then those of the selectors that it holds. Where fits run makes no difference."""
    idle = {"verbose", "n_jobs", "cache_dir"}
    return {
        f"{place}_{part.name}": {name: value for name, value in part.settings().items() if name not in idle}
        for place, part in enumerate(selector.walk())
    }


def _scored_sets(
    trials: Sequence[Callable[[], FeatureSet]], candidates: Candidates, stage: str
) -> list[FeatureSet]:
    """Run these side by side. Their sets stop at the first trial that ran out of time."""
    score_all = partial(candidates.score, [frozenset(candidates.table.features)], stage)
    # No trial counts without the score of all features, but one selection is worth more than that.
    works: list[Callable[[], Any]] = [trials[0], score_all, *trials[1:]]
    first, _, *others = candidates.scorer.engine.side_by_side([partial(in_time, work) for work in works])
    sets: list[Any] = list(takewhile(lambda features: features is not None, [first, *others]))
    score_all()
    candidates.score(list(filter(candidates.is_allowed, sets)), stage)
    return sets


def _scored(trial: optuna.Trial, features: FeatureSet, candidates: Candidates) -> FrozenTrial:
    """A set over the cap is pruned without a fit, which also steers the sampler away from it."""
    study = trial.study
    size = candidates.table.column_count(features)
    trial.set_user_attr("n_features", size)
    trial.set_user_attr("features", candidates.table.in_file_order(features))
    if not candidates.is_allowed(features):
        return study.tell(trial, state=TrialState.PRUNED)
    score = candidates.scores[features]
    if features in candidates.pruned:
        trial.report(score.mean, len(score.by_fold))
        return study.tell(trial, state=TrialState.PRUNED)
    return study.tell(trial, [score.mean, size][: len(study.directions)])


def _trials_frame(trials: Trials, candidates: Candidates, chosen: FeatureSet) -> pd.DataFrame:
    rows = [{"trial": number, **values} for number, (values, _) in enumerate(trials)]
    sets = [features for _, features in trials]
    everything = frozenset(candidates.table.features)
    if everything not in sets:
        rows, sets = [*rows, {"trial": "all features"}], [*sets, everything]
    front, numbers = candidates.front(), {features: k for k, features in enumerate(dict.fromkeys(sets))}
    frame = pd.DataFrame(rows).add_prefix("params_").rename(columns={"params_trial": "trial"})
    frame["n_features"] = list(map(candidates.table.column_count, sets))
    scores = [candidates.scores.get(features) for features in sets]
    frame["score"] = [score.mean if score else np.nan for score in scores]
    frame["score_std"] = [score.std if score else np.nan for score in scores]
    folds = candidates.scorer.folds_of(candidates.table)
    of_chosen = candidates.scores[chosen].by_fold
    margins = [_margin_beside(score, of_chosen, folds) for score in scores]
    bounds = candidates.scorer.metric.bounds
    frame["score_low"] = (frame["score"] - margins).clip(*bounds)
    frame["score_high"] = (frame["score"] + margins).clip(*bounds)
    cut_short = [features in candidates.pruned or features not in candidates.scores for features in sets]
    frame["state"] = np.where(cut_short, "pruned", "complete")
    frame["set"] = [numbers[features] for features in sets]
    frame["pareto"] = [features in front for features in sets]
    frame["chosen"] = frame.index == sets.index(chosen)
    too_large = [not candidates.is_allowed(features) for features in sets]
    marks = [frame["set"] == numbers[chosen], too_large, frame["pareto"], cut_short]
    frame["standing"] = np.select(marks, ["chosen", "too large", "Pareto front", "pruned"], "other")
    return frame


def _margin_beside(score: CVScore | None, other: Array, folds: Sequence[Fold]) -> float:
    """Of the difference, fold by fold. Most of a score's own spread is the folds' luck, which every set shares."""
    if score is None:
        return np.nan
    difference = score.by_fold - other[: len(score.by_fold)]
    return float(fold_margin(difference[np.isfinite(difference)], folds))


def _plots(frame: pd.DataFrame, keys: list[str], metric: str) -> list[Plot]:
    caption = (
        f"The score is the cross-validated {metric} on the rows that the search saw, so it is optimistic."
    )
    shared: dict[str, Any] = {"y": "score", "table": "trials", "caption": caption}
    by_size = Plot(
        "CV score against feature count", "n_features", kind="scatter", series="standing", **shared
    )
    shared["interval"] = ("score_low", "score_high")
    shared["caption"] += " The 95% intervals are for the difference from the chosen set, on the same folds."
    varied = [f"params_{key}" for key in keys if frame[f"params_{key}"].nunique() > 1]
    numeric = [name for name in varied if pd.api.types.is_numeric_dtype(frame[name])]
    series = next((name for name in varied if name not in numeric), None)
    kind: Any = "line" if len(numeric) == 1 and len(varied) <= 2 else "scatter"
    curves = [
        Plot(f"CV score against {name.removeprefix('params_')}", name, kind=kind, series=series, **shared)
        for name in numeric
    ]
    return [*curves, by_size]
