"""What surrounds a pipeline: who watches it, where a study goes, and how long each phase takes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cbsel.engine.engine import FitCounts
from cbsel.job.config.parsing import RunConfig
from cbsel.job.observers import Observer
from cbsel.records.data import DatasetSummary

# The file or the list that receives a study's records.
Journal = Path | list[dict[str, Any]]
# Told the complete config, the table and the running count of fits, once nothing can be refused any more.
BeforeFitting = Callable[[RunConfig, DatasetSummary, FitCounts], None]


@dataclass
class Context:
    observer: Observer
    journal: Journal = field(default_factory=list)
    before_fitting: BeforeFitting = lambda config, dataset, counts: None
    # In seconds, by the name of the phase.
    timings: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timed(self, phase: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.timings[phase] = time.monotonic() - started
