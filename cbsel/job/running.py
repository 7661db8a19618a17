"""One config in, one run folder out. The runner knows no selector by name."""

import contextlib
import dataclasses
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from cbsel.analyses.base import AnalysisResult, Subject
from cbsel.core.errors import CbselWarning, InputError, OutOfTime, explain, warn
from cbsel.core.result import EXCLUDED, STATUSES
from cbsel.datasets.loading import Dataset
from cbsel.evaluation.assessment import Assessment, assess
from cbsel.job.config import RunConfig, input_paths, parse_config
from cbsel.job.preparation import Observer, Setup, prepared
from cbsel.records import folder as records
from cbsel.records.claim import Claim, claim
from cbsel.records.corrected import CORRECTIONS
from cbsel.records.provenance import versions
from cbsel.report.run_page import run_page
from cbsel.selectors.parameters import SHARED_PARAMETERS


@dataclasses.dataclass
class Outcome:
    result: dict[str, Any]
    features: pd.DataFrame


def run(
    values: Mapping[str, Any],
    folder: Path,
    observer: Observer,
    command: Sequence[str] = (),
    sweep: str | None = None,
) -> Outcome:
    """Whatever stops a run is recorded in its result.json and then raised, but a refusal displaces no result."""
    result = _blank_result(values, command, sweep)
    with claim(folder, input_paths(values), observer.note) as claimed:
        try:
            return _run_into(claimed, values, observer, result)
        except (Exception, KeyboardInterrupt) as error:
            result["status"] = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
            result |= {"error": explain(error), "refused": isinstance(error, InputError)}
            if not (result["refused"] and claimed.found_finished_run):
                # The first error is the one to raise, as on a full disk.
                with contextlib.suppress(OSError, InputError):
                    claimed.write(records.RESULT, records.result_text(result))
            raise


def _run_into(
    claimed: Claim, values: Mapping[str, Any], observer: Observer, result: dict[str, Any]
) -> Outcome:
    started = time.monotonic()
    with collected_warnings(result["warnings"], observer):
        config = parse_config(values)
        config_text = records.config_text(config.values)
        with prepared(config, observer, claimed.folder / records.STUDY) as setup:
            claimed.write(records.CONFIG, config_text)
            result |= {"dataset": setup.dataset.summary(), "fits": setup.engine.counts.fits}
            features, tables = _execute(config, setup, result)
    result["provenance"]["timings"]["total"] = time.monotonic() - started
    result = records.plain(result)
    claimed.write(records.FEATURES, records.csv_text(features))
    for name, table in tables.items():
        claimed.write(records.table_name(name), records.csv_text(table))
    claimed.write(records.REPORT, run_page(result, features, tables, config_text))
    claimed.write(records.RESULT, records.result_text(result))
    return Outcome(result, features)


@contextlib.contextmanager
def collected_warnings(into: list[str], observer: Observer) -> Iterator[None]:
    """Hand each of cbsel's warnings to the observer, once."""
    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *details: Any, **more: Any) -> None:
        if not issubclass(category, CbselWarning):
            show_other(message, category, *details, **more)
        elif str(message) not in into:
            into.append(str(message))
            observer.warning(str(message))

    with warnings.catch_warnings(action="always", category=CbselWarning):
        warnings.showwarning = show
        yield


def _blank_result(values: Mapping[str, Any], command: Sequence[str], sweep: str | None) -> dict[str, Any]:
    return {
        "format_version": records.FORMAT_VERSION,
        "status": "complete",
        **{f"{status}_features": [] for status in STATUSES},
        **dict.fromkeys(("dataset", "selector", "evaluation", "tuning")),
        "analyses": {},
        "warnings": [],
        "tables": [],
        "plots": [],
        "fits": None,
        "provenance": {
            "command": list(command),
            "sweep": sweep,
            "seed": values.get("seed"),
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "timings": {},
            "versions": versions(),
            "corrections": len(CORRECTIONS),
        },
    }


def _execute(
    config: RunConfig, setup: Setup, result: dict[str, Any]
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """Fills in `result`, and returns the features and the detail tables."""
    dataset, started = setup.dataset, time.monotonic()
    assessment = assess(
        setup.selector, dataset.table, setup.engine, setup.scorer, config.evaluation, setup.repeated
    )
    analyses = _analyses(config, setup, assessment)
    result["provenance"]["timings"] |= {
        "reading": setup.reading_seconds,
        "fitting": time.monotonic() - started,
    }
    if setup.engine.counts.abandoned_batches:
        result["status"] = "partial"
        warn("The result is partial: compute.max_seconds ran out. Run the same command again to continue.")
    selection = assessment.selection
    features = _features(dataset, selection.metrics)
    tables = selection.tables | assessment.tables
    plots = list(selection.plots)
    for name, analysis in analyses.items():
        result["analyses"][name] = {"text": analysis.text, **analysis.summary}
        tables |= analysis.tables
        plots += analysis.plots
    result |= {f"{s}_features": features.loc[features["status"] == s, "feature"].tolist() for s in STATUSES}
    result |= {
        "tuning": selection.config.pop("tuning", None),
        "selector": {"name": config.selector.name, **_without_wiring(selection.config)},
        "evaluation": assessment.summary,
        "tables": list(tables),
        "plots": [dataclasses.asdict(plot) for plot in plots],
    }
    return features, tables


def _analyses(config: RunConfig, setup: Setup, assessment: Assessment) -> dict[str, AnalysisResult]:
    done: dict[str, AnalysisResult] = {}
    if setup.scorer and not assessment.partial:
        table = setup.dataset.table.with_features(assessment.selection.selected_features)
        subject = Subject(table, setup.scorer, assessment.holdout, setup.dataset.file_rows)
        with contextlib.suppress(OutOfTime):
            for analysis in config.analyses:
                done[analysis.name] = analysis.run(subject)
    return done


def _features(dataset: Dataset, metrics: pd.DataFrame) -> pd.DataFrame:
    names = pd.Index(list(dataset.kinds), name="feature", dtype=object)
    # Nullable types keep counts whole beside the excluded features' blanks.
    counts = dict.fromkeys(metrics.select_dtypes("integer"), "Int64")
    frame = metrics.astype(counts).set_index("feature").reindex(names)
    frame.loc[list(dataset.excluded), "status"] = EXCLUDED
    frame.loc[list(dataset.excluded), "reason"] = list(dataset.excluded.values())
    frame.insert(2, "kind", list(dataset.kinds.values()))
    return frame.reset_index()


def _without_wiring(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in SHARED_PARAMETERS}
