"""Runs and sweeps in MLflow. Its own environment variables say where, and under which experiment."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.passwords import without_passwords
from cbsel.records.folder import FEATURES, LEADERBOARD_PAGE, METHODS_CSV, REPORT, RESULT, SWEEP_RESULT
from cbsel.records.settings import flat_settings

Values = Mapping[str, Any]

# MLflow's limit.
LONGEST_PARAMETER = 6000


@dataclass
class TrackingOptions:
    name: Literal["none", "mlflow"] = "none"

    def __post_init__(self) -> None:
        if self.name == "mlflow" and find_spec("mlflow") is None:
            raise InputError('tracking=mlflow needs MLflow. Install the extra: pip install "cbsel[mlflow]".')


def is_tracked(config: Values) -> bool:
    return config.get("tracking", {}).get("name") == "mlflow"


@dataclass(frozen=True)
class Tracked:
    """A run or a sweep, as MLflow gets it."""

    name: str
    # A run's result, or a sweep's.
    result: Values
    config: Values
    # Texts by file name.
    files: Mapping[str, str]


def from_folder(folder: Path, name: str, result: Values, config: Values) -> Tracked:
    names = (
        (LEADERBOARD_PAGE, SWEEP_RESULT, METHODS_CSV) if "methods" in result else (REPORT, RESULT, FEATURES)
    )
    pages = [folder / each for each in names]
    return Tracked(
        name, result, config, {path.name: path.read_text("utf-8") for path in pages if path.is_file()}
    )


def track(tracked: Tracked, children: Sequence[Tracked] = ()) -> None:
    """The work is done and saved by now, so a store that fails costs only a warning."""
    try:
        with _logged(tracked):
            for child in children:
                with _logged(child):
                    pass
    except Exception as error:  # Each kind of store has its own types.
        cause = without_passwords(str(error).strip().partition("\n")[0])
        warn("tracking", f"MLflow did not take {tracked.name}: {cause}", "Check MLFLOW_TRACKING_URI.")


@contextmanager
def _logged(tracked: Tracked) -> Iterator[None]:
    # cbsel sends nothing anywhere that the user did not name.
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow

    result = tracked.result
    mlflow.start_run(run_name=tracked.name, nested=mlflow.active_run() is not None, tags=_tags(result))
    status = "FAILED"
    try:
        mlflow.log_params(
            {key: text[:LONGEST_PARAMETER] for key, text in flat_settings(tracked.config).items()}
        )
        mlflow.log_metrics({key: value for key, value in _figures(result).items() if value is not None})
        for name, text in tracked.files.items():
            mlflow.log_text(text, name)
        yield
        status = "FINISHED" if result["status"] in ("complete", "partial") else "FAILED"
    finally:
        mlflow.end_run(status)


def _tags(result: Values) -> dict[str, str]:
    evaluation = result.get("evaluation") or {}
    tags = {
        "cbsel.status": result["status"],
        "cbsel.metric": evaluation.get("metric"),
        "cbsel.outcome": evaluation.get("verdict", {}).get("outcome"),
        "cbsel.answer": result.get("answer"),
    }
    return {key: value for key, value in tags.items() if value}


def _figures(result: Values) -> dict[str, float | None]:
    if "methods" in result:
        first = result["methods"][0] if result["methods"] else {}
        return {key: first.get(key) for key in ("skill_kept", "columns_kept")}
    evaluation = result["evaluation"] or {}
    test = evaluation.get("test") or {}
    low, high = test.get("skill_interval") or (None, None)
    return {
        "n_features": len(result["selected_features"]),
        "skill_kept": test.get("skill_kept"),
        "skill_kept_low": low,
        "skill_kept_high": high,
        "test_score": test.get("selected"),
        "test_score_all": test.get("all"),
        "cv_score": evaluation.get("cv", {}).get("selected"),
        "seconds": result["provenance"]["timings"].get("total"),
    }
