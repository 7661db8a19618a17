"""Null importance's statistics: from actual and null importances to scores and p-values."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.stats.corrections import adjust, max_t, pooled_p_values, standardise

# The mean null importance after rescaling, which makes the 1 in log_ratio negligible.
TYPICAL_NULL = 1000.0


@dataclass
class Importances:
    """Importances with a row per fit and a column per feature."""

    features: tuple[str, ...]
    actual: Array
    null: Array
    rescale: bool = False

    def __post_init__(self) -> None:
        # A feature that makes the loss worse is simply not important.
        self.actual, self.null = np.maximum(self.actual, 0), np.maximum(self.null, 0)
        if self.rescale and self.null.any():
            factor = TYPICAL_NULL / self.null.mean()
            self.actual, self.null = self.actual * factor, self.null * factor

    def p_values(self, correction: str) -> tuple[Array, Array]:
        """Pooled p-values, and the adjusted ones."""
        actual, null = standardise(self.actual.mean(axis=0), self.null)
        p = pooled_p_values(actual, null)
        return p, max_t(actual, null) if correction == "max_t" else adjust(p, correction)

    def could_pass(self, permutations: int, alpha: float, correction: str) -> bool:
        """Whether any feature would pass if no null value still to come exceeded its actual one."""
        p, adjusted = self.p_values(correction)
        if correction == "max_t":
            return bool(adjusted.min() * (1 + len(self.null)) / (1 + permutations) < alpha)
        best = p * (1 + self.null.size) / (1 + permutations * len(self.features))
        # Storey's estimate of the share of true nulls must not be flattered as well.
        best = np.where(p > 0.5, p, best) if correction == "storey" else best
        return bool(adjust(best, correction).min() < alpha)

    def statistics(self, correction: str) -> pd.DataFrame:
        mean = self.actual.mean(axis=0)
        low, median, upper_quartile, high = np.percentile(self.null, [5, 50, 75, 95], axis=0)
        p, adjusted = self.p_values(correction)
        columns = {
            "importance": mean,
            "null_median": median,
            "adjusted_p": adjusted,
            "p_value": p,
            "percentile": 100
            * (self.null < np.percentile(self.actual, 25, axis=0)).sum(axis=0)
            / len(self.null),
            "log_ratio": np.log(1e-10 + mean / (1 + upper_quartile)),
            "null_low": low,
            "null_high": high,
        }
        return pd.DataFrame(columns, index=list(self.features))

    def frame(self, round_number: int) -> pd.DataFrame:
        """A row per feature, with a column for each fit."""
        names = [f"actual_{i + 1}" for i in range(len(self.actual))]
        names += [f"null_{i + 1}" for i in range(len(self.null))]
        labels = pd.DataFrame({"round": round_number, "feature": self.features})
        return labels.join(pd.DataFrame(np.vstack([self.actual, self.null]).T.round(2), columns=names))


def permutations_needed(features: int, alpha: float, correction: str) -> tuple[int, int]:
    """The fewest permutations with which any feature can pass, and with which one can pass alone."""

    def fewest(passing: int) -> int:
        def passes(permutations: int) -> bool:
            if correction == "max_t":
                return 1 / (1 + permutations) < alpha
            p = np.where(np.arange(features) < passing, 1 / (1 + permutations * features), 1.0)
            return bool(adjust(p, correction)[0] < alpha)

        return bisect_left(range(10**9), True, lo=1, key=passes)

    return fewest(features), fewest(1)
