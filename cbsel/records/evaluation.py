"""The `evaluation` object of result.json. A field that has a default is left out of the file while it has that."""

from typing import Any

import msgspec
from msgspec import Struct

# Either end is None where the rows define none.
Interval = tuple[float | None, float | None]


class Conclusion(Struct, frozen=True):
    """The verdict, as it is stored."""

    outcome: str
    text: str
    # Whether either model surely beats the constant.
    beats_constant: bool | None = None
    # For `unclear`: rows, events, groups, dates, near_the_bar, best_guess, no_skill, ranks_only, no_outcomes,
    # no_new_rows or unsteady_lists.
    cause: str | None = None

    def followed_by(self, sentence: str) -> "Conclusion":
        return msgspec.structs.replace(self, text=f"{self.text} {sentence}".strip())

    def preceded_by(self, sentence: str) -> "Conclusion":
        return msgspec.structs.replace(self, text=f"{sentence} {self.text}")

    def overruled(self, outcome: str, text: str) -> "Conclusion":
        """That a list is as good as all features is no comfort beside a doubt, so only another doubt is still said."""
        if self.outcome in ("suspect", "decayed"):
            text = f"{text} {self.text}"
        return Conclusion(outcome, text, self.beats_constant)


class CVScores(Struct, frozen=True):
    """One fold has no spread."""

    selected: float
    selected_std: float | None
    all: float
    all_std: float | None


class UnseenScores(Struct, frozen=True, omit_defaults=True):
    skill_kept: float | None
    skill_interval: tuple[float, float] | None
    selected: float | None
    all: float | None
    constant: float | None
    # By the names of those three.
    intervals: dict[str, Interval]
    difference: float | None
    interval: Interval
    rows: int
    # From outer folds: the columns that each kept, and the mean Jaccard index of their lists and the final one.
    fold_sizes: list[int] | None = None
    agreement: float | None = None
    # From a second table: its name, and whether it flatters the list.
    table: str | None = None
    optimistic: bool | None = None


class DecayScores(Struct, frozen=True):
    decayed: bool
    earlier_skill: float
    earlier_interval: Interval
    later_skill: float
    later_interval: Interval


class Evaluation(Struct, frozen=True):
    method: str
    metric: str
    higher_is_better: bool
    selection_rows: int
    cv: CVScores
    test: UnseenScores | None
    verdict: Conclusion
    # Equal for runs whose CV scores can be compared.
    yardstick: str
    decay: DecayScores | None = None
    # The score of all features but the suspects.
    without_suspects: float | None = None


class Tuning(Struct, frozen=True):
    method: str
    pick: str
    metric: str
    higher_is_better: bool
    yardstick: str
    trials: int
    distinct_sets: int
    pruned_sets: int
    best_params: dict[str, Any]
    best_score: float
