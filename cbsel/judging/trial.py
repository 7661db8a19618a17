"""What the folds found for a list that each of them chose for itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cbsel.judging.comparison import ALL, CONSTANT, KEPT, Comparison, Estimate, Predicted
from cbsel.judging.scorer import Scorer


@dataclass(frozen=True)
class InFold:
    """What was kept on a fold's training rows, and the predictions with those features and with all."""

    features: Sequence[str]
    predicted: Predicted


@dataclass(frozen=True)
class Trial:
    """From a selector that chose its size by the very predictions that judge it."""

    folds: Sequence[InFold]
    # The same, with each fold's size chosen by the other folds, so that the choice flatters nothing.
    cross_chosen: Sequence[Predicted]
    # Of the folds' models.
    scorer: Scorer
    trees: int
    # As many as the run's own scorer needs to go as far.
    full_trees: int
    # Whether the size is one at which no test could vouch for it.
    is_a_guess: bool = False


@dataclass(frozen=True)
class Checks:
    """What qualifies the folds' estimate for the final list. Each comparison is of `KEPT` beside `ALL`."""

    # The final list itself on the folds' rows. It was chosen on those, so this is if anything too good.
    fixed: Comparison | None = None
    cross_chosen: Comparison | None = None
    is_a_guess: bool = False
    # Whether the verdict rests on `fixed`, as the folds' lists do not speak for the final one.
    has_vetoed: bool = False

    def vetoes(self, found: Comparison) -> bool:
        """Whether the final list, flattered as it is, falls below the interval that the folds' own lists give."""
        if self.fixed is None:
            return False
        share, own = found.skill_kept(KEPT, ALL), self.fixed.skill_kept(KEPT, ALL)
        if share and own:
            return own.value < share.low
        return found.surely_beats(KEPT, CONSTANT) and self.fixed.share_saved(KEPT) <= 0

    def share(self, found: Comparison) -> Estimate | None:
        """The skill kept. The interval reaches up to the final list's own, as early folds may lack what it has."""
        share = None if found.shortage else found.skill_kept(KEPT, ALL)
        own = self.fixed.skill_kept(KEPT, ALL) if self.fixed else None
        return replace(share, high=max(share.high, min(own.value, 1))) if share and own else share
