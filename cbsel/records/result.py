"""What result.json holds. It is these classes, field by field."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct

from cbsel.core.errors import InputError, failure
from cbsel.core.findings import SETTING, Finding
from cbsel.core.plain import plain
from cbsel.core.wording import list_override, number, shell_word
from cbsel.records.data import DatasetSummary, Drift, FileRows, SplitSummary
from cbsel.records.evaluation import Evaluation, Tuning
from cbsel.records.migrations import FORMAT_VERSION
from cbsel.records.provenance import commit_of, versions
from cbsel.table.selection import Description, Plot

MAX_PSI = 0.25


class Provenance(Struct, frozen=True):
    # Empty for a run from Python.
    command: list[str] = []
    sweep: str | None = None
    seed: Any = None
    started: str = msgspec.field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    # The project: where the command ran, and its git commit.
    directory: str | None = msgspec.field(default_factory=os.getcwd)
    commit: str | None = msgspec.field(default_factory=lambda: commit_of(str(Path.cwd())))
    timings: dict[str, float] = {}
    versions: dict[str, str] = msgspec.field(default_factory=versions)


class ModelInputs(Struct, frozen=True):
    """The lists of those names, with a date's or a text's parts in its place."""

    selected: list[str]
    tentative: list[str]


class OpenDate(Struct, frozen=True):
    """A date whose place in time predicts the target, where the table cannot show if it is the rows' own clock."""

    feature: str
    # The list's score with that place and without it, if the run was scored.
    score_with: float | None = None
    score_without: float | None = None

    @property
    def question(self) -> str:
        stake = ""
        if self.score_with is not None and self.score_without is not None:
            stake = f", for a score of {number(self.score_with, 3)} against {number(self.score_without, 3)}"
        return (
            f"If it is the rows' own date, set {shell_word(f'dataset.time={self.feature}')}. If new rows will fall in "
            f"the same range, as dates of birth do, set {list_override('dataset.keep', [self.feature])}{stake}."
        )


class ModelSummary(Struct, frozen=True):
    learner: str
    trees: int
    rows: int
    # The parameters that the table chose where the config leaves them open.
    variant: dict[str, Any] = {}


class Check(Struct, frozen=True):
    """A frozen list, and what a check needs of the run that made it."""

    features: list[str]
    selector: str
    # Of the table that the list was selected on, and of a second one that steered it.
    digest: str
    steering_digest: str | None = None
    # Those of the run's model.
    trees: int | None = None
    variant: dict[str, Any] = {}
    # Once the check is made: why it fails, if it does.
    failures: list[str] | None = None
    # Its terms: the PSI from which a sure shift of the scores fails it, and the columns whose drift does not.
    max_psi: float | None = None
    ignored: list[str] = []


class Changes(Struct, frozen=True):
    """To the list that was in use."""

    added: list[str]
    removed: list[str]


class Attempt(Struct, frozen=True, kw_only=True):
    """Any run, however it ended. The defaults are those of one that failed before it had anything to say."""

    format_version: int = FORMAT_VERSION
    status: Literal["complete", "partial", "failed", "interrupted"]
    selected_features: list[str] = []
    tentative_features: list[str] = []
    rejected_features: list[str] = []
    excluded_features: list[str] = []
    model_inputs: ModelInputs | None = None
    dataset: DatasetSummary | None = None
    # Its name, its final settings and its own summary figures.
    selector: dict[str, Any] | None = None
    # What the selector says of itself, for the report.
    method: Description | None = None
    evaluation: Evaluation | None = None
    splits: list[SplitSummary] = []
    row_counts: list[FileRows] = []
    # The rows that the selection and the verdict worked on, where those were not all.
    working_rows: int | None = None
    model: ModelSummary | None = None
    # The rows that the leak audit saw, if it ran.
    audited_rows: int | None = None
    # The columns that may be leaks, strongest first.
    suspects: list[str] = []
    open_dates: list[OpenDate] = []
    drift: Drift | None = None
    check: Check | None = None
    changes: Changes | None = None
    tuning: Tuning | None = None
    # Each one's `text`, and its own figures.
    analyses: dict[str, dict[str, Any]] = {}
    findings: list[Finding] = []
    tables: list[str] = []
    plots: list[Plot] = []
    # For the selector and the scorer: how many fits were `run`, and how many `cached`.
    fits: dict[str, dict[str, int]] | None = None
    provenance: Provenance
    # The findings as texts: all of them, and those about the settings.
    warnings: list[str] = []
    config_warnings: list[str] = []
    # What stopped it, and whether that was a mistake in the config or the data.
    error: str | msgspec.UnsetType = msgspec.UNSET
    refused: bool | msgspec.UnsetType = msgspec.UNSET

    def with_findings(self, findings: Sequence[Finding]) -> Self:
        return msgspec.structs.replace(
            self,
            findings=list(findings),
            warnings=[finding.text for finding in findings],
            config_warnings=[finding.text for finding in findings if finding.kind == SETTING],
        )

    def stopped_by(self, error: BaseException) -> Self:
        return msgspec.structs.replace(self, **failure(error))

    def having(self, status: str) -> list[str]:
        return getattr(self, f"{status}_features")

    @property
    def judged(self) -> list[str]:
        """The columns that the selector saw."""
        return [*self.selected_features, *self.tentative_features, *self.rejected_features]

    @property
    def outcome(self) -> str:
        return self.evaluation.verdict.outcome if self.evaluation else "not_tested"


class Result(Attempt, frozen=True, kw_only=True):
    """A run that came to a selection, whole or partial."""

    dataset: DatasetSummary
    selector: dict[str, Any]
    method: Description
    fits: dict[str, dict[str, int]]

    def as_stored(self) -> "Result":
        """As it will be read again, with None for each figure that is not defined."""
        return msgspec.convert(plain(self), Result)

    def inputs(self, tentative: bool = False) -> list[str]:
        """The features that the run's model is given."""
        lists = self.model_inputs or ModelInputs(self.selected_features, self.tentative_features)
        return [*lists.selected, *(lists.tentative if tentative else ())]

    def require_complete(self) -> None:
        """A partial run's list lacks whatever it had not yet decided, and may be empty."""
        if self.status == "partial":
            raise InputError(
                "The run is partial, so its list is not final. Run it again with a larger compute.max_seconds: with "
                "a cache, it continues where it stopped."
            )

    def frozen_list(self) -> Check:
        self.require_complete()
        if self.check:
            return self.check
        second = self.dataset.second
        steering = second.feature_digest if second and second.steered else None
        trees, variant = (self.model.trees, self.model.variant) if self.model else (None, {})
        return Check(self.inputs(), self.selector["name"], self.dataset.digest, steering, trees, variant)
