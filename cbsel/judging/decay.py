"""Whether a model still works on a second table: its skill there, beside an honest estimate from the first."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cbsel.judging.comparison import KEPT, Comparison, Estimate, compare_sets
from cbsel.judging.scorer import Scorer
from cbsel.table.table import Table

# A model has decayed if it has surely lost some of its skill, and seems to have lost this share.
LARGE_LOSS = 0.2


@dataclass(frozen=True)
class Decay:
    # Each as a share of a constant's loss.
    earlier: Estimate
    later: Estimate

    @property
    def decayed(self) -> bool:
        is_large = self.later.value <= (1 - LARGE_LOSS) * self.earlier.value
        return bool(self.earlier.low > 0 and is_large and self._excess(1, worst=False) < 0)

    def text(self, table: str) -> str:
        figures = (
            f"its loss is {self.later.value:z.1%} below a constant's on {table}, and was {self.earlier.value:z.1%} "
            "below in the first table."
        )
        if self.decayed:
            return f"The model has decayed: {figures}"
        if self.earlier.low <= 0:
            return f"The model had no sure skill to lose: {figures}"
        if self._excess(1 - LARGE_LOSS, worst=True) > 0:
            return f"The model still works: {figures}"
        return f"The rows cannot tell whether the model has decayed: {figures}"

    def _excess(self, share: float, worst: bool) -> float:
        """One end of the interval for the later skill less this share of the earlier. The two share no row."""
        earlier, later = self.earlier, self.later
        gap = later.value - share * earlier.value
        if worst:
            return gap - float(np.hypot(later.value - later.low, share * (earlier.high - earlier.value)))
        return gap + float(np.hypot(later.high - later.value, share * (earlier.value - earlier.low)))


def decay_of(
    later: Comparison, first: Table, sets: Sequence[Sequence[str]], trees: Sequence[int], scorer: Scorer
) -> Decay | None:
    """`sets` are the kept features and all features. None if either table is too small to tell.

    The kept ones were chosen on these rows, so their CV flatters them. That of all features does not, and the
    lower of the two counts.
    """
    now = None if later.shortage else later.skill(KEPT)
    if now is None or not sets[KEPT]:
        return None
    folds = scorer.folds_of(first)

    def out_of_fold(features: Sequence[str], count: int) -> Estimate | None:
        found = compare_sets(first, [features], folds, scorer, [count])
        return None if found.shortage else found.skill(0)

    estimates = scorer.engine.side_by_side(
        [partial(out_of_fold, *each) for each in zip(sets, trees, strict=True)]
    )
    then = min(filter(None, estimates), key=lambda estimate: estimate.value, default=None)
    return Decay(then, now) if then else None
