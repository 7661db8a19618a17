"""Whether a model still works on a second table: its skill there, beside an honest estimate from the first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.judging.comparison import ALL, KEPT, Comparison, Estimate, compare_sets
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
        had_some_to_lose = self.earlier.low > 0 or self.later.high < 0
        return bool(had_some_to_lose and is_large and self._excess(1, worst=False) < 0)

    def text(self, table: str) -> str:
        figures = f"{_beside_a_constant(self.later, table)} In the first table it was {_side(self.earlier)}."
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


def without_an_earlier_skill(later: Estimate, table: str) -> str:
    return f"The first table was too small to tell whether the model has decayed: {_beside_a_constant(later, table)}"


def _beside_a_constant(skill: Estimate, table: str) -> str:
    if skill.value < 0:
        return f"on {table} it does worse than a constant, with a loss that is {-skill.value:.1%} higher."
    return f"its loss is {_side(skill)} a constant's on {table}."


def _side(skill: Estimate) -> str:
    return f"{abs(skill.value):.1%} {'above' if skill.value < 0 else 'below'}"


@dataclass(frozen=True)
class UnseenSkill:
    """Of a list's models, on rows of their own table that they did not see."""

    # None if those are too few.
    skill: Estimate | None
    rows: Table
    rates: Array

    @classmethod
    def of(cls, found: Comparison) -> "UnseenSkill":
        rates = found.tested.y.rates_in(found.predictions[KEPT])
        return cls(None if found.shortage else found.skill(KEPT), found.tested, rates)


def cross_validated_skill(
    first: Table, kept: Sequence[str], trees: Sequence[int], scorer: Scorer
) -> UnseenSkill:
    """`trees` are the counts for the kept features and for all.

    The kept ones were chosen on these rows, so their CV flatters them. That of all features does not, and the
    lower of the two counts.
    """
    found = compare_sets(first, [kept, first.features], scorer.folds_of(first), scorer, trees)
    own = UnseenSkill.of(found)
    lower = min(filter(None, [own.skill, found.skill(ALL)]), key=lambda skill: skill.value, default=None)
    return replace(own, skill=own.skill and lower)
