"""What result.json holds."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from cbsel.core.result import Plot
from cbsel.records.corrected import CORRECTIONS
from cbsel.records.folder import FORMAT_VERSION, plain
from cbsel.records.provenance import versions

Summary = Mapping[str, Any]


@dataclass(frozen=True)
class Provenance:
    # Empty for a run from Python.
    command: Sequence[str] = ()
    sweep: str | None = None
    seed: Any = None
    started: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    timings: Mapping[str, float] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=versions)
    corrections: int = len(CORRECTIONS)


@dataclass(frozen=True, kw_only=True)
class Result:
    """The defaults are those of a run that failed before it had anything to say."""

    format_version: int = FORMAT_VERSION
    status: Literal["complete", "partial", "failed", "interrupted"]
    selected_features: Sequence[str] = ()
    tentative_features: Sequence[str] = ()
    rejected_features: Sequence[str] = ()
    excluded_features: Sequence[str] = ()
    dataset: Summary | None = None
    selector: Summary | None = None
    evaluation: Summary | None = None
    # The rows, classes and period of what selection saw, and of what it did not.
    splits: Sequence[Summary] = ()
    # For a check: the frozen list, and where it came from.
    check: Summary | None = None
    tuning: Summary | None = None
    analyses: Mapping[str, Summary] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    # Those of the warnings that are about the settings, and not the data.
    config_warnings: Sequence[str] = ()
    tables: Sequence[str] = ()
    plots: Sequence[Plot] = ()
    fits: Summary | None = None
    provenance: Provenance

    def as_json(self) -> dict[str, Any]:
        return plain(asdict(self))


def config_warnings(result: Summary) -> list[str]:
    if "config_warnings" in result:
        return result["config_warnings"]
    # The first release told them apart by their wording alone.
    return [text for text in result["warnings"] if "no effect" in text]
