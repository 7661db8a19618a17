"""A target's labels, joined into two classes by `dataset.positive` and `dataset.negative`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array, label_text
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.wording import counted, listing
from cbsel.datasets.names import as_list
from cbsel.datasets.numbers import DOUBTFUL_CLASSES
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.rows import MISSING_TARGET, is_missing
from cbsel.datasets.schema.levels import UNSEEN_LEVELS, holds_one_of, require_occurring

# A class of more labels than this is named after the first few.
MOST_IN_A_NAME = 3


@dataclass(frozen=True)
class Grouping:
    negative: tuple[str, ...]
    positive: tuple[str, ...]
    # Whether a label in neither list is negative. If not, its rows are unlabelled.
    others_are_negative: bool

    @classmethod
    def learn(cls, cells: pd.Series, options: DatasetOptions) -> "Grouping":
        positive, negative = tuple(as_list(options.positive)), tuple(as_list(options.negative))
        is_positive = holds_one_of(cells, positive)
        is_negative = holds_one_of(cells, negative)
        if both := _labels(cells, is_positive & is_negative):
            raise InputError(f"{listing(both)} is in dataset.positive and dataset.negative. Choose one.")
        others = _labels(cells, ~is_positive & ~is_negative)
        if not positive and len(others) != 1:
            raise InputError(f"dataset.negative needs dataset.positive. Choose from {listing(others, 12)}.")
        if negative:
            return cls(negative, positive or others, others_are_negative=False)
        if doubtful := [label for label in others if label.lower() in DOUBTFUL_CLASSES]:
            raise InputError(
                f"The target {options.target!r} holds {listing(doubtful)}, which could be negative or mean missing. "
                "List the negative labels in dataset.negative."
            )
        if not others:
            raise InputError("dataset.positive lists every label of the target. Leave some to be negative.")
        return cls(others, positive, others_are_negative=True)

    @property
    def classes(self) -> tuple[str, str]:
        return _name(self.negative), _name(self.positive)

    def joined(self, parsed: Parsed) -> Parsed:
        """Each row's class, and missing where it has none."""
        cells = parsed.values
        codes = np.select(
            [holds_one_of(cells, self.positive), holds_one_of(cells, self.negative)], [1, 0], -1
        )
        is_other = (codes < 0) & ~is_missing(cells)
        if is_other.any() and self.others_are_negative:
            codes[is_other] = 0
            rows, labels = counted(int(is_other.sum()), "row"), listing(_labels(cells, is_other))
            warn(
                UNSEEN_LEVELS,
                f"Counted as negative: {rows} with labels that the first table lacks, {labels}.",
            )
        classes = pd.Series(pd.Categorical.from_codes(codes, self.classes), index=cells.index)
        return Parsed(classes, "categorical")

    def require_its_spelling(self, cells: pd.Series) -> None:
        """In later rows, a label in other capitals would lose its class, and with it the verdict."""
        own = {label.casefold(): label for label in (*self.negative, *self.positive)}
        for label in _labels(cells, ~holds_one_of(cells, [*self.negative, *self.positive])):
            if label.casefold() in own:
                raise InputError(
                    f"The target holds {label!r}, where the first table has {own[label.casefold()]!r}. Spell it so."
                )

    def why_unlabelled(self, cells: pd.Series) -> str:
        others = _labels(cells, ~holds_one_of(cells, [*self.negative, *self.positive]))
        if self.others_are_negative or not others:
            return MISSING_TARGET
        return f"a target in neither class, such as {listing(others)}"


def joins_labels(options: DatasetOptions) -> bool:
    """If not, the labels are the classes."""
    if options.event:
        return False
    return options.negative is not None or not isinstance(options.positive, str | None)


def require_known_labels(cells: pd.Series, options: DatasetOptions) -> None:
    """A mistyped label would put its rows in the wrong class, or in none."""
    for key, labels in (("positive", options.positive), ("negative", options.negative)):
        require_occurring(cells, as_list(labels), f"dataset.{key}", f"the target {options.target!r}")


def _labels(cells: pd.Series, among: Array) -> tuple[str, ...]:
    """The commonest first."""
    counts = cells[among & ~is_missing(cells)].astype(object).value_counts()
    return tuple(map(label_text, counts.index))


def _name(labels: tuple[str, ...]) -> str:
    rest = f" or {len(labels) - MOST_IN_A_NAME} more" if len(labels) > MOST_IN_A_NAME else ""
    return " or ".join(labels[:MOST_IN_A_NAME]) + rest
