"""What result.json holds."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from cbsel.core.errors import InputError
from cbsel.core.findings import SETTING, Finding
from cbsel.core.result import Description, Plot
from cbsel.records.folder import plain
from cbsel.records.migrations import FORMAT_VERSION
from cbsel.records.provenance import commit_of, versions

Summary = Mapping[str, Any]


@dataclass(frozen=True)
class Provenance:
    # Empty for a run from Python.
    command: Sequence[str] = ()
    sweep: str | None = None
    seed: Any = None
    started: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    # The project: where the command ran, and its git commit.
    directory: str = field(default_factory=os.getcwd)
    commit: str | None = field(default_factory=lambda: commit_of(str(Path.cwd())))
    timings: Mapping[str, float] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=versions)


@dataclass(frozen=True, kw_only=True)
class Result:
    """The defaults are those of a run that failed before it had anything to say."""

    format_version: int = FORMAT_VERSION
    status: Literal["complete", "partial", "failed", "interrupted"]
    selected_features: Sequence[str] = ()
    tentative_features: Sequence[str] = ()
    rejected_features: Sequence[str] = ()
    excluded_features: Sequence[str] = ()
    # If dates or texts offered parts: the `selected` and the `tentative` features, with those in their place.
    model_inputs: Summary | None = None
    dataset: Summary | None = None
    selector: Summary | None = None
    # What the selector says of itself, for the report.
    method: Description | None = None
    evaluation: Summary | None = None
    # The rows, classes and period of what selection saw, and of what it did not.
    splits: Sequence[Summary] = ()
    # For each file: what became of its rows.
    row_counts: Sequence[Summary] = ()
    # The saved model's learner, trees and training rows.
    model: Summary | None = None
    # The columns that may be leaks, strongest first.
    suspects: Sequence[str] = ()
    drift: Summary | None = None
    # For a check: the frozen list, and where it came from.
    check: Summary | None = None
    tuning: Summary | None = None
    analyses: Mapping[str, Summary] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    tables: Sequence[str] = ()
    plots: Sequence[Plot] = ()
    fits: Summary | None = None
    provenance: Provenance

    def as_json(self) -> dict[str, Any]:
        texts = {
            "warnings": [finding.text for finding in self.findings],
            "config_warnings": [finding.text for finding in self.findings if finding.kind == SETTING],
        }
        return plain(asdict(self) | texts)


def inputs_of(result: Summary, tentative: bool = False) -> list[str]:
    """What the run's model is given: the selected features, with the kept parts in place of a date."""
    statuses = ["selected", *["tentative"] * tentative]
    lists = result["model_inputs"] or {status: result[f"{status}_features"] for status in statuses}
    return [name for status in statuses for name in lists[status]]


def require_complete(result: Summary) -> None:
    """A partial run's list lacks whatever it had not yet decided, and may be empty."""
    if result["status"] == "partial":
        raise InputError(
            "The run is partial, so its list is not final. Run it again with a larger compute.max_seconds: with a "
            "cache, it continues where it stopped."
        )
