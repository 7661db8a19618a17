"""The one door to the learners."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import numpy as np

from cbsel.core.digests import derive_seed, digest
from cbsel.core.errors import FitError, OutOfTime
from cbsel.engine.cache import Cache
from cbsel.engine.fit import Answer, Fit
from cbsel.engine.fit_queue import queue_for, while_leading
from cbsel.engine.learner import Learner
from cbsel.engine.learners.catboost.learner import CatBoostLearner
from cbsel.engine.learners.catboost.params import (
    SELECTOR_PARAMS,
    merge_params,
)
from cbsel.engine.processes import Outcome
from cbsel.engine.workers import LocalWorkers, Workers
from cbsel.table.table import Table

DEFAULT_SEED = 42
DEFAULT_TOLERANCE = 0.05

T = TypeVar("T")

# Told the stage's label, how many fits just ended, and how many the stage may still need.
OnProgress = Callable[[str, int, int], None]


def seed_from(random_state: int | np.random.RandomState | None) -> int | None:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return random_state


@dataclass
class FitCounts:
    """What an engine and all its reconfigured copies have done."""

    fits: dict[str, dict[str, int]] = field(
        default_factory=lambda: {role: {"run": 0, "cached": 0} for role in ("selector", "scorer")}
    )
    seen: set[str] = field(default_factory=set)
    # A task may find in the cache a fit that another has asked for and not yet heard of.
    started: set[str] = field(default_factory=set)
    checked_params: set[str] = field(default_factory=set)
    abandoned_batches: int = 0

    def count(self, key: str, role: str) -> None:
        if key not in self.seen:
            self.seen.add(key)
            self.fits[role]["run" if key in self.started else "cached"] += 1


@dataclass(frozen=True, eq=False)
class Engine:
    """Runs a selector's fits side by side, and answers from its cache those that it has run before.

    A selector's `select` is given one, so you need not build it. It sees to the seed, the CatBoost parameters and the
    time budget. A selector needs only `run` and `seed`.

    Attributes
    ----------
    params : mapping
        The CatBoost parameters that each fit starts from.
    root_seed : int
        The run's seed. All other seeds are derived from it.

    Examples
    --------
    >>> from cbsel import Fit, SelectionResult, Selector, demo_data
    >>> class Used(Selector):
    ...     def select(self, table, engine):
    ...         fits = [Fit(table, ask=("gain",), seed=("used", k), params={"iterations": 10}) for k in range(2)]
    ...         gain = sum(answer["gain"] for answer in engine.run(fits, "Gain"))
    ...         status = ["selected" if own > 0 else "rejected" for own in gain]
    ...         return SelectionResult.from_columns(table, {"status": status, "reason": "By its gain."})
    >>> "debt_to_income" in Used().fit(*demo_data(rows=300)).get_feature_names_out()
    True
    """

    workers: Workers = field(default_factory=LocalWorkers)
    cache: Cache = field(default_factory=Cache)
    params: Mapping[str, Any] = field(default_factory=lambda: merge_params(SELECTOR_PARAMS))
    root_seed: int = DEFAULT_SEED
    role: str = "selector"
    progress: OnProgress = lambda label, ended, left: None
    # On the clock of time.monotonic.
    deadline: float | None = None
    counts: FitCounts = field(default_factory=FitCounts)
    learner: Learner = field(default_factory=CatBoostLearner)
    # In a run: the scorer's engine, and the share of the skill whose loss the verdict counts as none.
    judge: "Engine | None" = None
    tolerance: float = DEFAULT_TOLERANCE

    def configured(self, params: Mapping[str, Any] | None = None, seed: int | None = None) -> "Engine":
        """The same engine with more parameters or another seed."""
        seed = self.root_seed if seed is None else int(seed)
        return replace(self, params=self.learner.merged(self.params, params), root_seed=seed)

    def in_stage(self, stage: str) -> "Engine":
        """The same engine, with progress reported as part of a larger stage."""
        return replace(
            self,
            progress=lambda label, *counts: self.progress(f"{stage}: {label}", *counts),
            judge=self.judge and self.judge.in_stage(stage),
        )

    def seed(self, *labels: object) -> int:
        """Derive a seed for a selector's own random draws.

        Parameters
        ----------
        *labels : str or int
            What the seed is for, as in `engine.seed("subsample", 3)`.

        Returns
        -------
        int
            A seed that depends on the run's seed and these labels alone.

        Examples
        --------
        >>> from cbsel import Engine
        >>> engine = Engine()
        >>> engine.seed("rows", 1) == engine.seed("rows", 1) != engine.seed("rows", 2)
        True
        """
        return derive_seed(self.root_seed, *labels)

    def check_params(self, table: Table, for_target: bool = True) -> None:
        """Raise `InputError` if this engine's parameters do not suit the table, or its learner would refuse them."""
        key = "catboost" if self.role == "selector" else self.role
        target = table.target if for_target else None
        self.learner.check_columns(self.params, table, key)
        if target and "loss_function" in self.params:
            asked_by = f"{key}.loss_function={self.params['loss_function']}"
            table.check_target(asked_by, target.under(self.params).objective)
        mark = digest(
            self.learner.cache_key,
            dict(self.params),
            target and [target.task, target.classes, target.choice.name],
        )
        # The check is a fit on this machine, which may lack the workers' GPU.
        needs_their_hardware = self.workers.are_remote and self.params.get("task_type") == "GPU"
        if mark not in self.counts.checked_params and not needs_their_hardware:
            self.learner.check_target(self.params, target, key)
            self.counts.checked_params.add(mark)

    def check_time(self) -> None:
        """Raise `OutOfTime` after the deadline. Fits do so by themselves; other long work calls this."""
        if self.deadline is not None and time.monotonic() > self.deadline:
            self.counts.abandoned_batches += 1
            raise OutOfTime

    def settled(self, fit: Fit) -> Fit:
        """The fit as it will run, with this engine's seed and parameters."""
        params = self.learner.settled(self.params, fit)
        return replace(fit, seed=self.seed(fit.seed), params=params, learner=self.learner)

    def run(self, fits: Iterable[Fit], label: str = "Fitting", upcoming: int = 0) -> list[Answer]:
        """Run a batch of fits, and wait for their answers. Larger batches keep more cores busy.

        Parameters
        ----------
        fits : iterable of Fit
            The models to fit, each with its questions.
        label : str, default "Fitting"
            What the progress display calls this work.
        upcoming : int, default 0
            How many more fits the caller expects under this label. It serves the estimate of the time left.

        Returns
        -------
        list of dict
            An answer for each fit, in order. It has an array for each question, by the question's name.

        Raises
        ------
        FitError
            If a model cannot be fitted on its data. It is a `RuntimeError`.
        OutOfTime
            If the time budget ends first. If `select` lets it pass, every feature is marked as undecided.
        """
        outcomes = self.attempt(fits, label, upcoming)
        for outcome in outcomes:
            if isinstance(outcome, FitError):
                raise outcome
        return cast(list[Answer], outcomes)

    def attempt(self, fits: Iterable[Fit], label: str, upcoming: int = 0) -> list[Answer | FitError]:
        """Like `run`, but a fit that fails on its data gives its error in place of an answer."""
        final = [self.settled(fit) for fit in fits]
        keys = [fit.key() for fit in final]
        outcomes: dict[str, Outcome] = {}
        missing: dict[str, Fit] = {}
        for key, fit in dict(zip(keys, final, strict=True)).items():
            if (answer := self.cache.get(key)) is None:
                missing[key] = fit
            else:
                outcomes[key] = answer
                self.counts.count(key, self.role)
        if missing:
            self.counts.started.update(missing)
            outcomes |= self._run_missing(missing, label, upcoming)
        if any(isinstance(outcome, OutOfTime) for outcome in outcomes.values()):
            self.counts.abandoned_batches += 1
            raise OutOfTime
        return cast(list[Answer | FitError], [outcomes[key] for key in keys])

    def side_by_side(self, works: Sequence[Callable[[], T]]) -> list[T]:
        """As if each were called in turn, but their fits share one queue."""
        with queue_for(self.workers, self.cache.put, self.deadline) as queue:
            return queue.side_by_side(works)

    def _run_missing(self, fits: dict[str, Fit], label: str, upcoming: int) -> dict[str, Outcome]:
        left, progress = set(fits), while_leading(self.progress)

        def heard(key: str, outcome: Outcome) -> None:
            left.remove(key)
            if isinstance(outcome, dict):
                self.counts.count(key, self.role)
                progress(label, 1, len(left) + upcoming)

        progress(label, 0, len(fits) + upcoming)
        with queue_for(self.workers, self.cache.put, self.deadline) as queue:
            outcomes = queue.outcomes(fits, heard)
        self.cache.flush()
        return outcomes
