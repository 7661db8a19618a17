"""Which values of `dataset.event` mean an event, and which that the follow-up was censored."""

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
        known_times = Parsed(times.values.where(flags.notna()), times.kind, times.unit)
        return {**parsed, self.name: Parsed(flags, "numeric"), target: known_times}


def _values_besides(cells: pd.Series, known: tuple[str, ...]) -> tuple[str, ...]:
    others = cells[~holds_one_of(cells, known) & ~is_missing(cells)]
    return tuple(sorted(map(label_text, others.astype(object).unique())))
