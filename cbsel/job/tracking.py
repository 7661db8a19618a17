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
from cbsel.records.result import Attempt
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
    status: str
    config: Values
    # None stands for one that is not known.
    tags: Mapping[str, str | None]
    figures: Mapping[str, float | None]
    # Texts by file name.
    files: Mapping[str, str]

    @classmethod
    def of_run(cls, name: str, result: Attempt, config: Values, files: Mapping[str, str]) -> "Tracked":
        figures = {
            "n_features": len(result.selected_features),
            "seconds": result.provenance.timings.get("total"),
        }
        tags = {}
        if evaluation := result.evaluation:
            tags = {"metric": evaluation.metric, "outcome": evaluation.verdict.outcome}
            figures["cv_score"] = evaluation.cv.selected
        if evaluation and (test := evaluation.test):
            figures |= {
                "skill_kept": test.skill_kept,
                "test_score": test.selected,
                "test_score_all": test.all,
            }
            figures |= zip(("skill_kept_low", "skill_kept_high"), test.skill_interval or (), strict=False)
        return cls(name, result.status, config, tags, figures, files)

    @classmethod
    def of_folder(cls, folder: Path, name: str, result: Attempt, config: Values) -> "Tracked":
        return cls.of_run(name, result, config, _texts(folder, REPORT, RESULT, FEATURES))

    @classmethod
    def of_sweep(cls, folder: Path, result: Values) -> "Tracked":
        """`result` is what sweep.json holds."""
        first = result["methods"][0] if result["methods"] else {}
        figures = {key: first.get(key) for key in ("skill_kept", "columns_kept")}
        files = _texts(folder, LEADERBOARD_PAGE, SWEEP_RESULT, METHODS_CSV)
        return cls(folder.name, result["status"], {}, {"answer": result["answer"]}, figures, files)


def _texts(folder: Path, *names: str) -> dict[str, str]:
    return {name: (folder / name).read_text("utf-8") for name in names if (folder / name).is_file()}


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

    tags = {f"cbsel.{key}": text for key, text in {"status": tracked.status, **tracked.tags}.items() if text}
    mlflow.start_run(run_name=tracked.name, nested=mlflow.active_run() is not None, tags=tags)
    status = "FAILED"
    try:
        mlflow.log_params(
            {key: text[:LONGEST_PARAMETER] for key, text in flat_settings(tracked.config).items()}
        )
        mlflow.log_metrics({key: value for key, value in tracked.figures.items() if value is not None})
        for name, text in tracked.files.items():
            mlflow.log_text(text, name)
        yield
        status = "FINISHED" if tracked.status in ("complete", "partial") else "FAILED"
    finally:
        mlflow.end_run(status)
