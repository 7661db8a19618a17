"""Which values of `dataset.event` mean an event, and which that the follow-up was censored."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cbsel.core.dtypes import label_text
from cbsel.core.errors import InputError
from cbsel.core.wording import listing
from cbsel.datasets.names import as_list
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.rows import is_missing
from cbsel.datasets.schema.levels import holds_one_of, require_occurring

USUAL_EVENT, USUAL_CENSORED = ("1", "true"), ("0", "false")
# Under these names a 1 is as likely to mean no event. R's `cens` is not among them, since there it marks the event.
_CENSORING_NAME = re.compile(r"(?i)censor|cnsr|alive|surviv(ed|or)|living|event.?free")
# The share of the rows that lack a time may differ by this much between events and censored ones.
MOST_UNEVEN_LOSS, FEWEST_LOST = 0.25, 5


@dataclass(frozen=True)
class Events:
    name: str
    occurred: tuple[str, ...]
    censored: tuple[str, ...]
    # Whether `dataset.negative` named the censored values, which leaves the rows of any other unlabelled.
    skips_others: bool = False

    @classmethod
    def learn(cls, name: str, cells: pd.Series, options: DatasetOptions) -> "Events":
        occurred, censored = tuple(as_list(options.positive)), tuple(as_list(options.negative))
        for key, values in (("positive", occurred), ("negative", censored)):
            require_occurring(cells, values, f"dataset.{key}", f"the event {name!r}")
        found = _values_besides(cells, ())
        if len(found) > 2 and not censored and not isinstance(options.positive, list):
            raise InputError(
                f"The event {name!r} has {len(found):,} values, {listing(found)}, and must have two. To count some "
                f'as events and all others as censored, list them, as in "dataset.positive=[{found[-1]}]".'
            )
        if not occurred and _values_besides(cells, (*USUAL_EVENT, *USUAL_CENSORED)):
            raise InputError(
                f"The event {name!r} holds {listing(found)}. Name the value that means an event in dataset.positive."
            )
        if found and not occurred and _CENSORING_NAME.search(name):
            raise InputError(
                f"The name {name!r} suggests that {found[-1]} means no event. Name the value that means an event, as "
                f"in dataset.positive={found[0]}."
            )
        occurred = occurred or USUAL_EVENT
        if not holds_one_of(cells, occurred).any():
            raise InputError(
                f"The event {name!r} is {listing(found) or 'empty'} throughout, so no row has one."
            )
        others = _values_besides(cells, occurred) if options.positive else USUAL_CENSORED
        return cls(name, occurred, censored or others, skips_others=bool(censored))

    def read(self, parsed: Mapping[str, Parsed], target: str) -> dict[str, Parsed]:
        """The event becomes 1 or 0. Where it is unknown, so is the target."""
        cells = parsed[self.name].values
        if not self.skips_others and (unknown := _values_besides(cells, (*self.occurred, *self.censored))):
            raise InputError(
                f"The event {self.name!r} holds {listing(unknown)}, which the first table's does not. Write it as "
                "that does."
            )
        sides = [holds_one_of(cells, self.occurred), holds_one_of(cells, self.censored)]
        flags = pd.Series(np.select(sides, [1.0, 0.0], np.nan), cells.index)
        times = parsed[target]
        self._refuse_uneven_loss(flags, times.values.isna(), target)
        known_times = Parsed(times.values.where(flags.notna()), times.kind, times.unit)
        return {**parsed, self.name: Parsed(flags, "numeric"), target: known_times}

    def _refuse_uneven_loss(self, flags: pd.Series, lacks_time: pd.Series, target: str) -> None:
        """To drop such rows would select them by their outcome."""
        lost = lacks_time.groupby(flags).agg(["mean", "sum"])
        if lost["sum"].max() >= FEWEST_LOST and lost["mean"].max() - lost["mean"].min() > MOST_UNEVEN_LOSS:
            raise InputError(
                f"{target!r} is missing in {lost.at[0, 'mean']:.0%} of the censored rows and {lost.at[1, 'mean']:.0%} "
                "of those with an event, so leaving them out would bias the model. Give every row a time: for a "
                "censored one, that of its last follow-up."
            )


def _values_besides(cells: pd.Series, known: tuple[str, ...]) -> tuple[str, ...]:
    others = cells[~holds_one_of(cells, known) & ~is_missing(cells)]
    return tuple(sorted(map(label_text, others.astype(object).unique())))
