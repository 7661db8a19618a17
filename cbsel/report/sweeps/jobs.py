"""Saved runs as the jobs of a sweep: each one's table, method and seed, and its figures on unseen rows."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from cbsel.core.errors import InputError
from cbsel.metrics.intervals import WIDENING_OVER_FOLDS
from cbsel.records.evaluation import Evaluation, Tuning, UnseenScores
from cbsel.records.folder import SavedRun
from cbsel.records.result import Attempt
from cbsel.records.settings import flat_settings
from cbsel.report.sweeps.estimates import Figure

SEEDS = ("seed", "evaluation.seed")
# These change no result.
_IDLE = ("compute", "hydra", "tracking", "tune.storage", "tune.study_name", "evaluation.every_row")
_PLACES = ("dataset", "dataset.path", "dataset.test_path", "dataset.query", "dataset.max_rows")


@dataclass(eq=False)
class SweepJob:
    run: SavedRun
    name: str
    # The words of its command that other jobs lack.
    typed: dict[str, str]
    table: str = ""
    method: str = ""

    @property
    def result(self) -> Attempt:
        return self.run.attempt

    @property
    def evaluation(self) -> Evaluation | None:
        """None for a run that failed after scoring, as when the disk fills. Its scores must not take a rank."""
        return self.result.evaluation if self.run.has_selection else None

    @property
    def scored(self) -> Evaluation | Tuning | None:
        """What names the metric."""
        return (self.evaluation or self.result.tuning) if self.run.has_selection else None

    @property
    def metric(self) -> str | None:
        return self.scored.metric if self.scored else None

    @property
    def higher_is_better(self) -> bool:
        return bool(self.scored and self.scored.higher_is_better)

    @property
    def test(self) -> UnseenScores | None:
        return self.evaluation.test if self.evaluation else None

    def unseen_score(self, model: str) -> float | None:
        """`model` is selected or all."""
        return getattr(self.test, model, None)

    @property
    def cv_score(self) -> float | None:
        scored = self.scored
        if isinstance(scored, Tuning):
            return scored.best_score
        return scored.cv.selected if scored else None

    def cv_score_of(self, model: str) -> float | None:
        """A study alone has no score of all features."""
        return self.evaluation.cv.all if model == "all" and self.evaluation else self.cv_score

    @property
    def kept(self) -> int:
        return len(self.result.selected_features)

    @property
    def offered(self) -> int:
        return len(self.result.judged)

    @property
    def seconds(self) -> float | None:
        return self.result.provenance.timings.get("total")

    @property
    def overrides(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.typed.items())

    @cached_property
    def settings(self) -> dict[str, str]:
        """Empty for a run that has lost its config."""
        try:
            return flat_settings(self.run.config)
        except InputError:
            return {}

    @property
    def seed(self) -> tuple[str | None, ...]:
        return tuple(map(self.settings.get, SEEDS))

    @property
    def split(self) -> str | None:
        """The seed that chose the unseen rows."""
        seed, of_splits = self.seed
        return seed if of_splits in (None, "null") else of_splits

    @property
    def fold_count(self) -> int:
        """Of its unseen rows. A holdout is one."""
        return len(self.test.fold_sizes or [None]) if self.test else 0

    @cached_property
    def shards(self) -> pd.DataFrame | None:
        """None for a run that stored no losses of unseen rows."""
        shards = self.run.table("unseen_parts") if self.test else None
        return shards if shards is not None and shards["constant_loss"].sum() > 0 else None

    def ratio(self, top: Callable[[pd.DataFrame], pd.Series], bottom: str) -> Figure:
        assert self.shards is not None
        return Figure.ratio(self.shards, top(self.shards), self.shards[bottom], self.widening, self.seed)

    def score(self, model: str) -> Figure:
        """In the metric. `model` is selected or all."""
        assert self.shards is not None
        value = self.unseen_score(model)
        return Figure.jackknifed(
            self.shards,
            float("nan") if value is None else value,
            self.shards[f"{model}_without"],
            self.widening,
        )

    @property
    def widening(self) -> float:
        return WIDENING_OVER_FOLDS if self.evaluation and self.evaluation.method == "nested" else 1.0


def as_jobs(runs: Sequence[SavedRun]) -> list[SweepJob]:
    base = Path(os.path.commonpath([run.folder.absolute().parent for run in runs]))
    commands = [dict(_overrides(run)) for run in runs]
    shared = set.intersection(*(set(command.items()) for command in commands))
    jobs = [
        SweepJob(
            run,
            run.folder.absolute().relative_to(base).as_posix(),
            dict(item for item in command.items() if item not in shared),
        )
        for run, command in zip(runs, commands, strict=True)
    ]
    finished = [job for job in jobs if job.run.has_selection]
    _name_tables(finished)
    _name_methods(finished)
    return jobs


def grouped(jobs: Sequence[SweepJob], key: Callable[[SweepJob], Any]) -> dict[Any, list[SweepJob]]:
    groups = defaultdict(list)
    for job in jobs:
        groups[key(job)].append(job)
    return dict(groups)


def differing(settings: Sequence[Mapping[str, str]]) -> list[str]:
    """The keys that have several values. To lack a key is no value, as only some selectors have each."""
    values = defaultdict(set)
    for own in settings:
        for key, value in own.items():
            values[key].add(value)
    return [key for key in values if len(values[key]) > 1]


def _overrides(run: SavedRun) -> list[tuple[str, str]]:
    words = [word.partition("=") for word in run.attempt.provenance.command if not word.startswith("-")]
    return [(key.lstrip("+"), value) for key, equals, value in words if equals]


def _is_of(key: str, groups: Sequence[str]) -> bool:
    return any(key == group or key.startswith(f"{group}.") for group in groups)


def _name_tables(jobs: Sequence[SweepJob]) -> None:
    """One table is the same rows, columns and target, wherever its file lies."""

    def identity(job: SweepJob) -> tuple[str, str | None]:
        dataset = job.run.result.dataset
        return dataset.digest, dataset.second.digest if dataset.second else None

    tables = list(grouped(jobs, identity).values())
    for name, namesakes in grouped(
        [own[0] for own in tables], lambda job: job.run.result.dataset.name
    ).items():
        keys = [key for key in differing([job.settings for job in namesakes]) if _is_of(key, ["dataset"])]
        # By default that follows from the others.
        keys = [key for key in keys if key != "dataset.max_rows"] or keys
        labels = [
            " ".join(f"{key.removeprefix('dataset.')}={job.settings.get(key)}" for key in keys)
            for job in namesakes
        ]
        for number, (first, label) in enumerate(zip(namesakes, labels, strict=True), start=1):
            label = label if labels.count(label) == 1 else f"{label} version {number}".strip()
            first.table = f"{name} ({label})" if len(namesakes) > 1 else name
    for first, *others in tables:
        for job in others:
            job.table = first.table


def _name_methods(jobs: Sequence[SweepJob]) -> None:
    """A method is all the settings but the data's and the seeds. Its name is what sets it apart from the others."""
    # A key such as dataset.keep leaves the table as it is, and so belongs to the method if it varies on one.
    varied = {
        key
        for own in grouped(jobs, lambda job: job.table).values()
        for key in differing([job.settings for job in own])
    }

    def of_method(words: Mapping[str, str]) -> dict[str, str]:
        return {
            key: value
            for key, value in words.items()
            if not _is_of(key, [*SEEDS, *_IDLE])
            and (not _is_of(key, ["dataset"]) or key in varied - {*_PLACES})
        }

    methods = list(
        grouped(jobs, lambda job: json.dumps(of_method(job.settings) or job.name, sort_keys=True)).values()
    )
    # The user's own words are the better name, if they tell the methods apart.
    labels = [of_method(own[0].typed) for own in methods]
    are_apart = len({json.dumps(label, sort_keys=True) for label in labels}) == len(methods)
    if not (are_apart and all(labels) and len({job.run.sweep for job in jobs}) == 1):
        labels = _differences([of_method(own[0].settings) for own in methods])
    for own, label in zip(methods, labels, strict=True):
        words = [value if key == "selector" else f"{key}={_tidy(value)}" for key, value in label.items()]
        for job in own:
            job.method = " ".join(words) or own[0].run.result.selector["name"] + (
                "" if len(methods) == 1 else f" ({own[0].name})"
            )


def _tidy(value: str) -> str:
    """Hydra's range gives numbers such as 0.47000000000000003."""
    return f"{float(value):.12g}" if re.fullmatch(r"-?\d+\.\d{13,}", value) else value


def _differences(settings: Sequence[Mapping[str, str]]) -> list[dict[str, str]]:
    """Of each method from the others. The settings of a selector or a scorer are set only beside its namesakes'."""
    common = [key for key in differing(settings) if not key.startswith(("selector.", "scorer."))]
    labels = []
    for own in settings:
        keys = ["selector", *common]
        for group in ("selector", "scorer"):
            namesakes = [other for other in settings if other.get(group) == own.get(group)]
            lacked = [key for key in own if any(key not in other for other in namesakes)]
            keys += [key for key in (*differing(namesakes), *lacked) if key.startswith(f"{group}.")]
        labels.append({key: own[key] for key in keys if key in own})
    return labels
