"""Where a study's next trial comes from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import optuna
from optuna.trial import TrialState

from cbsel.tuning.space import Space

# A sampler that has settled proposes the same few points, so it gets this many chances to move on.
ASKS_PER_TRIAL = 5
# A space that cannot be listed has no other source of points.
ASKS_IN_AN_ENDLESS_SPACE = 100


@dataclass
class Proposals:
    study: optuna.Study
    space: Space
    rng: np.random.Generator
    _tried: set[tuple[Any, ...]] = field(default_factory=set)

    def next(self) -> optuna.Trial | None:
        """None once every point has been tried."""
        if trial := self._sampled(ASKS_PER_TRIAL if self.space.is_listable else ASKS_IN_AN_ENDLESS_SPACE):
            return trial
        points = self.space.grid() if self.space.is_listable else []
        if not (untried := [point for point in points if _mark(point) not in self._tried]):
            return None
        self.study.enqueue_trial(untried[self.rng.integers(len(untried))])
        return self._sampled(len(points))

    def _sampled(self, asks: int) -> optuna.Trial | None:
        for _ in range(asks):
            trial = self.study.ask(self.space.distributions)
            if _mark(trial.params) not in self._tried:
                self._tried.add(_mark(trial.params))
                return trial
            # Samplers ignore failed trials, and storage never sees them.
            self.study.tell(trial, state=TrialState.FAIL)
        return None


def _mark(point: dict[str, Any]) -> tuple[Any, ...]:
    """A sampler's steps differ from the grid's in their last digits."""
    return tuple(float(f"{v:.10g}") if isinstance(v, float) else v for _, v in sorted(point.items()))
