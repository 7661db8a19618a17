"""A selector that tries another's settings and keeps the best set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
import pandas as pd
from optuna.trial import TrialState

from cbsel.core.digests import digest
from cbsel.core.errors import OutOfTime, warn
from cbsel.core.result import SELECTED, Plot, SelectionResult
from cbsel.core.settings import settings_of
from cbsel.core.table import Table
from cbsel.engine import Engine
from cbsel.evaluation.scoring import Scorer
from cbsel.selectors.base import Selector
from cbsel.tuning.candidates import Candidates, FeatureSet
from cbsel.tuning.options import DEFAULT_TRIALS, TuneOptions
from cbsel.tuning.space import Space
from cbsel.tuning.storage import Destination, Directions, StoredStudies

Trials = list[tuple[dict[str, Any], FeatureSet]]


@dataclass(eq=False, repr=False)
class Tuned(Selector):
    selector: Selector
    scorer: Scorer
    options: TuneOptions
    destination: Destination | None = None

    def parts(self) -> Sequence[Selector]:
        return [self.selector]

    def settings(self) -> dict[str, Any]:
        return {}

    def space(self, table: Table) -> Space:
        return Space.build(self.selector, table, self.options.space, self.options.method == "grid")

    def trial_count(self, space: Space) -> int:
        if self.options.method != "grid":
            return self.options.n_trials or DEFAULT_TRIALS
        return len(space.grid()[: self.options.n_trials])

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        space = self.space(table)
        space.check(table, engine)
        candidates = Candidates(table, self.scorer, self.options.prune and self.options.method != "pareto")
        trials: Trials = []
        latest: list[SelectionResult] = []
        try:
            for trial in self._search(space, candidates, engine, latest):
                trials.append(trial)
        except OutOfTime:
            if not trials:
                if not latest:
                    raise
                return latest[0]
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
        result.config["tuning"] = {
            "method": self.options.method,
            "pick": self.options.pick,
            "metric": self.scorer.metric.name,
            "higher_is_better": self.scorer.metric.sign > 0,
            "yardstick": self.scorer.fingerprint(table),
            "trials": len(trials),
            "distinct_sets": len({features for _, features in trials}),
            "pruned_sets": len(candidates.pruned),
            "best_params": winner or {},
            "best_score": candidates.scores[chosen].mean,
        }
        return result

    def _search(
        self, space: Space, candidates: Candidates, engine: Engine, latest: list[SelectionResult]
    ) -> Iterator[tuple[dict[str, Any], FeatureSet]]:
        """Yields each trial once it is scored. `latest` holds the last selection, scored or not."""
        table, pareto = candidates.table, self.options.method == "pareto"
        directions: Directions = ["maximize" if self.scorer.metric.sign > 0 else "minimize"]
        if pareto:
            directions.append("minimize")
        count = self.trial_count(space)
        study = self._study(space, directions, engine)
        stored = self._stored(space, table, engine, directions)
        for number in range(1, count + 1):
            trial = study.ask(space.distributions)
            stage = f"Trial {number} of {count}"
            selector, configured = space.apply(trial.params, engine.within(stage))
            latest[:] = [selector.run(table, configured)]
            if latest[0].partial:
                raise OutOfTime
            features = frozenset(latest[0].selected_features)
            candidates.scorer = Scorer(
                self.scorer.engine.within(stage), self.scorer.metric, self.scorer.folds
            )
            candidates.score(frozenset(table.features))
            score = candidates.score(features)
            trial.set_user_attr("n_features", len(features))
            trial.set_user_attr("features", table.in_file_order(features))
            if features in candidates.pruned:
                trial.report(score.mean, len(score.by_fold))
                finished = study.tell(trial, state=TrialState.PRUNED)
            else:
                finished = study.tell(trial, [score.mean, len(features)] if pareto else score.mean)
            if stored:
                stored.add(finished)
            yield trial.params, features

    def _study(self, space: Space, directions: Directions, engine: Engine) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(seed=engine.seed("sampler") % 2**32)
        study = optuna.create_study(directions=directions, sampler=sampler)
        if self.options.method == "grid":
            grid = space.grid()
            if len(grid) > self.trial_count(space):
                warn(
                    f"tune.n_trials={self.options.n_trials} covers only the start of a grid of {len(grid)} points."
                )
            for point in grid[: self.options.n_trials]:
                study.enqueue_trial(point)
        return study

    def _stored(
        self, space: Space, table: Table, engine: Engine, directions: Directions
    ) -> StoredStudies | None:
        if self.destination is None:
            return None
        settings = digest(
            [[part.name, _study_settings(part)] for part in self.selector.walk()],
            [dict(engine.params), engine.root_seed, self.options.method, self.options.prune],
            [
                dict(self.scorer.engine.params),
                self.scorer.engine.root_seed,
                self.scorer.metric.name,
                self.scorer.folds,
            ],
        )
        ranges = {key: optuna.distributions.distribution_to_json(d) for key, d in space.distributions.items()}
        data = digest(table.digest, table.features, sorted(table.keep))
        fingerprint = {"data": data, "space": digest(list(ranges.items())), "settings": settings}
        return StoredStudies(
            self.destination, f"{self.selector.name}-{settings[:8]}", directions, fingerprint
        )


def _study_settings(selector: Selector) -> dict[str, Any]:
    """Without those that a stored study's day lacked, while they behave as then, so that it can go on."""
    declared = settings_of(type(selector))
    return {
        name: value
        for name, value in selector.settings().items()
        if name != "verbose" and (declared[name].formerly is None or value != declared[name].formerly)
    }


def _trials_frame(trials: Trials, candidates: Candidates, chosen: FeatureSet) -> pd.DataFrame:
    rows = [{"trial": number, **values} for number, (values, _) in enumerate(trials)]
    sets = [features for _, features in trials]
    everything = frozenset(candidates.table.features)
    if everything not in sets:
        rows, sets = [*rows, {"trial": "all features"}], [*sets, everything]
    front, numbers = candidates.front(), {features: k for k, features in enumerate(dict.fromkeys(sets))}
    frame = pd.DataFrame(rows).add_prefix("params_").rename(columns={"params_trial": "trial"})
    frame["n_features"] = [len(features) for features in sets]
    frame["score"] = [candidates.scores[features].mean for features in sets]
    frame["score_std"] = [candidates.scores[features].std for features in sets]
    frame["state"] = ["pruned" if features in candidates.pruned else "complete" for features in sets]
    frame["set"] = [numbers[features] for features in sets]
    frame["pareto"] = [features in front for features in sets]
    frame["chosen"] = frame.index == sets.index(chosen)
    marks = [frame["set"] == numbers[chosen], frame["pareto"], frame["state"] == "pruned"]
    frame["standing"] = np.select(marks, ["chosen", "Pareto front", "pruned"], "other")
    return frame


def _plots(frame: pd.DataFrame, keys: list[str], metric: str) -> list[Plot]:
    caption = (
        f"The score is the cross-validated {metric} on the rows that the search saw, so it is optimistic."
    )
    shared: dict[str, Any] = {"y": "score", "table": "trials", "caption": caption}
    plots = [
        Plot("Search score against feature count", "n_features", kind="scatter", series="standing", **shared)
    ]
    varied = [f"params_{key}" for key in keys if frame[f"params_{key}"].nunique() > 1]
    numeric = [name for name in varied if pd.api.types.is_numeric_dtype(frame[name])]
    series = next((name for name in varied if name not in numeric), None)
    kind: Any = "line" if len(numeric) == 1 and len(varied) <= 2 else "scatter"
    for name in numeric:
        title = f"Search score against {name.removeprefix('params_')}"
        plots.append(Plot(title, name, kind=kind, series=series, **shared))
    return plots
