"""The job: one config in, all that a `Run` holds out. It writes no run folder, and knows no selector by name."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cbsel.analyses.base import AnalysisResult, Subject
from cbsel.analyses.protected import proxies
from cbsel.core.blocks import cost_of
from cbsel.core.errors import OutOfTime, warn
from cbsel.core.result import EXCLUDED, STATUSES
from cbsel.core.table import Table
from cbsel.datasets.loading import Dataset
from cbsel.job.assessment import Assessment, assess
from cbsel.job.check import Check, FrozenList
from cbsel.job.config.parsing import RunConfig, parse_config
from cbsel.job.describing import column_tables, splits
from cbsel.job.observers import Observer, collected_warnings
from cbsel.job.older_studies import as_its_study_began
from cbsel.job.preparation import Setup, prepared
from cbsel.records.folder import study_text
from cbsel.records.result import Provenance, Result
from cbsel.selectors.base import Selector
from cbsel.selectors.parameters import SHARED_PARAMETERS
from cbsel.selectors.stand_ins import with_stand_ins


@dataclass(frozen=True)
class Job:
    # The config, as plain values.
    values: Mapping[str, Any]
    # What plain values cannot hold: these take the places of `dataset.path` and `selector`.
    frame: pd.DataFrame | None = None
    selector: Selector | None = None
    command: Sequence[str] = ()
    sweep: str | None = None
    # A frozen list takes the selector's place, and a frame `later` that of `dataset.test_path`.
    check: Check | None = None
    later: pd.DataFrame | None = None

    def provenance(self) -> Provenance:
        return Provenance(self.command, self.sweep, self.values.get("seed"))


class Contents(NamedTuple):
    result: dict[str, Any]
    config: dict[str, Any]
    features: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    study: str


@dataclass(frozen=True)
class _Findings:
    assessment: Assessment
    analyses: dict[str, AnalysisResult]
    protected: dict[str, pd.DataFrame]
    partial: bool
    seconds: float


def contents_of(
    job: Job,
    observer: Observer,
    study_file: Path | None = None,
    before_fitting: Callable[[RunConfig, Setup], None] | None = None,
) -> Contents:
    """A study's trials go to `study_file` as they end. Without one, they are returned."""
    started, provenance = time.monotonic(), job.provenance()
    study: list[dict[str, Any]] = []
    with collected_warnings() as warnings:
        with collected_warnings() as of_settings:
            config = parse_config(job.values, FrozenList(job.check.features) if job.check else job.selector)
        if not (job.check or job.selector):
            config = as_its_study_began(job.values, config)
        with prepared(config, observer, job.frame, study_file or study, job.check, job.later) as setup:
            if before_fitting:
                before_fitting(config, setup)
            findings = _find(config, setup)
    selection = findings.assessment.selection
    features = _features(setup.dataset, with_stand_ins(selection, setup.dataset.table))
    described = time.monotonic()
    tables = column_tables(setup.dataset, setup.second, selection.selected_features) | _tables(findings)
    timings = {
        "reading": setup.reading_seconds,
        "fitting": findings.seconds,
        "profiling": time.monotonic() - described,
        "total": time.monotonic() - started,
    }
    result = Result(
        status="partial" if findings.partial else "complete",
        **_lists(features),
        **_summaries(config, findings),
        dataset=setup.summary | _cost(setup.dataset.table, selection.selected_features),
        splits=splits(setup.dataset, setup.second, None if setup.unseen else findings.assessment.holdout),
        check=asdict(job.check) if job.check else None,
        warnings=warnings,
        config_warnings=[*of_settings, *setup.space_warnings],
        tables=list(tables),
        fits=setup.engine.counts.fits,
        provenance=replace(provenance, timings=timings),
    )
    return Contents(result.as_json(), config.values, features, tables, study_text(study))


def _find(config: RunConfig, setup: Setup) -> _Findings:
    started, table = time.monotonic(), setup.dataset.table
    assessment = assess(
        setup.selector,
        table,
        setup.engine,
        setup.scorer,
        config.evaluation,
        setup.fold_selector,
        setup.unseen,
    )
    analyses: dict[str, AnalysisResult] = {}
    partial, selected, protected = assessment.partial, assessment.selection.selected_features, {}
    try:
        if setup.scorer and not partial:
            rows = setup.dataset.file_rows + (setup.second.file_rows if setup.second and setup.unseen else 0)
            subject = Subject(
                assessment.table.with_features(selected), setup.scorer, assessment.holdout, rows
            )
            for analysis in config.analyses:
                analyses[analysis.name] = analysis.run(subject)
        if setup.dataset.protected and not partial:
            protected = proxies(table.with_features(selected), setup.dataset.protected, setup.engine)
    except OutOfTime:
        partial = True
    if partial:
        remedy = "Run the same command again to continue."
        if config.compute.cache_dir is None:
            remedy = "Allow more, or set compute.cache_dir so that each run continues the last."
        warn(f"The result is partial: compute.max_seconds ran out. {remedy}")
    return _Findings(assessment, analyses, protected, partial, time.monotonic() - started)


def _features(dataset: Dataset, metrics: pd.DataFrame) -> pd.DataFrame:
    names = pd.Index(list(dataset.kinds), name="feature", dtype=object)
    # Nullable types keep counts whole beside the excluded features' blanks.
    counts = dict.fromkeys(metrics.select_dtypes("integer"), "Int64")
    frame = metrics.astype(counts).set_index("feature").reindex(names)
    frame.loc[list(dataset.excluded), "status"] = EXCLUDED
    frame.loc[list(dataset.excluded), "reason"] = list(dataset.excluded.values())
    frame.insert(2, "kind", list(dataset.kinds.values()))
    return frame.reset_index()


def _cost(table: Table, selected: Sequence[str]) -> dict[str, Any]:
    costs = {"selected": cost_of(table, selected), "all": cost_of(table, table.features)}
    return {"cost": costs} if table.costs else {}


def _lists(features: pd.DataFrame) -> dict[str, Any]:
    return {f"{s}_features": features.loc[features["status"] == s, "feature"].tolist() for s in STATUSES}


def _tables(findings: _Findings) -> dict[str, pd.DataFrame]:
    assessment = findings.assessment
    sources = [
        assessment.selection.tables,
        assessment.tables,
        findings.protected,
        *(a.tables for a in findings.analyses.values()),
    ]
    return {name: frame for tables in sources for name, frame in tables.items()}


def _summaries(config: RunConfig, findings: _Findings) -> dict[str, Any]:
    selection, analyses = findings.assessment.selection, findings.analyses
    settings = {k: v for k, v in selection.config.items() if k not in (*SHARED_PARAMETERS, "tuning")}
    return {
        "selector": {"name": config.values["selector"]["name"], **settings},
        "evaluation": findings.assessment.summary,
        "tuning": selection.config.get("tuning"),
        "analyses": {name: {"text": found.text, **found.summary} for name, found in analyses.items()},
        "plots": [*selection.plots, *(plot for found in analyses.values() for plot in found.plots)],
    }
