"""What a run is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cbsel.datasets.new_rows import IN_CONFIG
from cbsel.datasets.schema.schema import Schema
from cbsel.job.check import Check, FrozenList
from cbsel.job.config.parsing import RunConfig, parse_config
from cbsel.records.migrations import note_removed
from cbsel.records.result import Provenance
from cbsel.selectors.base import Selector


@dataclass(frozen=True)
class Job:
    # The config, as plain values.
    values: Mapping[str, Any]
    # What plain values cannot hold: these take the places of `dataset.path`, `dataset.test_path`, `selector`
    # and `scorer`.
    frame: pd.DataFrame | None = None
    later: pd.DataFrame | None = None
    selector: Selector | None = None
    estimator: Any = None
    command: Sequence[str] = ()
    sweep: str | None = None
    # All the targets of that sweep.
    other_targets: Sequence[str] = ()
    # The keys that a migration took out of the config.
    removed_keys: Sequence[str] = ()
    # For a check: the frozen list that takes the selector's place, and the schema of the run that made it.
    check: Check | None = None
    schema: Schema | None = None
    # How the user gives the keys of the second table, so that messages can name them.
    key_prefix: str = IN_CONFIG

    def configure(self) -> RunConfig:
        note_removed(self.removed_keys)
        selector = FrozenList(self.check.features) if self.check else self.selector
        return parse_config(self.values, selector, self.estimator)

    def provenance(self) -> Provenance:
        return Provenance(self.command, self.sweep, self.values.get("seed"))
