"""The map from the features that models see to the user's own columns.

A date offers parts such as its weekday, and a text offers a score that is learnt from the target. Any other
feature is its own source.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from cbsel.core.dtypes import Array

if TYPE_CHECKING:
    from cbsel.table.table import Table

CYCLES = ("hour", "weekday", "day of the month", "month")
GAP, LENGTH, PLACE, TEXT = "gap", "length", "place in time", "text"


@dataclass(frozen=True)
class Part:
    """A feature that is derived from the user's columns. A gap has two of those, the later date first."""

    sources: tuple[str, ...]
    # One of the `CYCLES`, a `GAP`, a `LENGTH` or a `PLACE` in days, or the score of a `TEXT`.
    kind: str
    # For a text: the class that it scores, by its code. Any other target has one output.
    output: int = 0
    # Whether it may be the rows' own clock. Its values are at hand, but no selector is offered it.
    withheld: bool = False


class Text(Protocol):
    """The words of a column."""

    @property
    def codes(self) -> Array:
        """For every row of the file: a code that equal texts share."""

    def scores_from(self, training: "Table", output: int) -> Array:
        """For every row of the file, learnt from these rows. Theirs come from models that did not see them."""


@dataclass(frozen=True, eq=False)
class FeatureMap:
    parts: Mapping[str, Part] = field(default_factory=dict)
    # By source. A table whose scores came from a schema has none, and cannot learn them again.
    texts: Mapping[str, Text] = field(default_factory=dict)
    # A gap may end at a covariate, which every model has, and so no list.
    covariates: tuple[str, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        """No fit reads the words."""
        return self.__dict__ | {"texts": {}}

    def sources_of(self, features: Iterable[str]) -> list[str]:
        """The user's own columns behind these features."""
        behind = (self._judged_sources(name) if name in self.parts else [name] for name in features)
        return list(dict.fromkeys(source for sources in behind for source in sources))

    def all_sources_of(self, feature: str) -> tuple[str, ...]:
        """With any that is a covariate."""
        return self.parts[feature].sources if feature in self.parts else (feature,)

    def _judged_sources(self, part: str) -> list[str]:
        return [source for source in self.parts[part].sources if source not in self.covariates]

    def owner_of(self, feature: str) -> str:
        """The one column that answers for it. For a gap, that is the later date."""
        return self.sources_of([feature])[0]

    def running_counts(self, units: Iterable[Iterable[str]]) -> Iterator[int]:
        """How many of the user's columns the first of these lists of features needs, the first two, and so on."""
        needed: set[str] = set()
        for unit in units:
            needed.update(self.sources_of(unit))
            yield len(needed)

    def of_kind(self, *kinds: str) -> list[str]:
        return [name for name, part in self.parts.items() if part.kind in kinds]

    def withheld(self) -> list[str]:
        return [name for name, part in self.parts.items() if part.withheld]

    def of_dates(self) -> list[str]:
        return [name for name, part in self.parts.items() if part.kind != TEXT]

    def described(self, feature: str, source: str) -> str:
        """What a part is of one of its sources, such as `hour` or `gap to booked`."""
        part = self.parts[feature]
        if part.kind == GAP:
            return f"gap to {next(other for other in part.sources if other != source)}"
        return "words" if part.kind == TEXT else part.kind

    def text_scores(self, features: Iterable[str], training: "Table") -> dict[str, Array]:
        """Of those of these features that can be learnt again."""
        return {
            name: self.texts[self.owner_of(name)].scores_from(training, self.parts[name].output)
            for name in set(features).intersection(self.of_kind(TEXT))
            if self.owner_of(name) in self.texts
        }
