"""What a run or a check is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cbsel.datasets.new_rows import IN_CONFIG
from cbsel.records.contents import Contents
from cbsel.records.result import Check, Provenance
from cbsel.selectors.contract import Method


@dataclass(frozen=True)
class Job:
    # The config, as plain values.
    values: Mapping[str, Any]
    # What plain values cannot hold: these take the places of `dataset.path`, `dataset.test_path`, `selector`
    # and `scorer`.
    frame: pd.DataFrame | None = None
    later: pd.DataFrame | None = None
    selector: Method | None = None
    estimator: Any = None
    command: Sequence[str] = ()
    sweep: str | None = None
    # All the targets of that sweep.
    other_targets: Sequence[str] = ()
    # How the user gives the keys of the second table, so that messages can name them.
    key_prefix: str = IN_CONFIG

    def provenance(self) -> Provenance:
        return Provenance(list(self.command), self.sweep, self.values.get("seed"))


@dataclass(frozen=True, kw_only=True)
class CheckJob(Job):
    # The run that is checked, and its list with the terms of the gate.
    run: Contents
    check: Check
