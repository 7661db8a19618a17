"""A target that is proportional to an exposure, such as claims to the years insured."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.response.base import Residuals, Response
from cbsel.response.objectives import Poisson


@dataclass(frozen=True, eq=False)
class Rates(Response):
    """Models learn it per unit of exposure, and their predictions are scored in the target's own unit."""

    exposure: Array = field(repr=False)

    @property
    def role_values(self) -> list[Array]:
        return [self.exposure]

    def tally(self) -> dict[str, Any]:
        return {"mean": self.mean, "exposure": self.exposure.sum()}

    def facets(self) -> list[Response]:
        """A column can give away the target or its rate. One that only follows the exposure gives away neither."""
        if self.size is None:
            return super().facets()
        return [Response(values, derived=True) for values in (self.values, self.rates)]

    @property
    def mass(self) -> Array:
        return self.weights * self.exposure

    @property
    def training_weight(self) -> Array:
        weight = self.exposure**self.objective.exposure_power * self.weights
        return weight / weight.mean()

    @property
    def size(self) -> Array | None:
        return self.exposure if np.ptp(self.exposure) else None

    @property
    def rates(self) -> Array:
        return self.values / self.exposure

    @property
    def is_a_rate(self) -> bool:
        return True

    def expected(self, rates: Array) -> Array:
        return rates * self.exposure

    def rates_in(self, predicted: Array) -> Array:
        return predicted / self.exposure

    def signal(self, predicted: Array) -> Residuals:
        if not (isinstance(self.objective, Poisson) and self._ends_at_events()):
            return super().signal(predicted)
        # The martingale residual, whose variance is the expected count. Such an exposure is an outcome, so
        # neither its trend nor shuffles within its bands nor a scale that follows it may enter.
        return replace(self.leaving(self.values - predicted, variance=predicted), row_size=None)

    def _ends_at_events(self) -> bool:
        """Whether the exposure is a follow-up that an event ends: no row has two, and those with one are not longer."""
        events, exposure = self.values, self.exposure
        if self.size is None or not np.isin(events, (0, 1)).all() or not events.any():
            return False
        # Exposures that were fixed beforehand would draw events in proportion to their length.
        if_fixed = np.average(exposure, weights=exposure)
        halfway = (exposure.mean() + if_fixed) / 2
        return bool(exposure[events == 1].mean() < halfway)
