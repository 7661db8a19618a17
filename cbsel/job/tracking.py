"""Runs and sweeps in MLflow. Its own environment variables say where, and under which experiment."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from cbsel.core.errors import InputError
from cbsel.core.files import write_atomically
from cbsel.core.findings import warn
from cbsel.core.passwords import first_cause
from cbsel.records.folder import LEADERBOARD_CSV, LEADERBOARD_PAGE, METHODS_CSV, SWEEP_RESULT
from cbsel.records.ownership import looks_ours, run_files
from cbsel.records.result import Attempt
from cbsel.records.settings import flat_settings

Values = Mapping[str, Any]

# MLflow's limit.
LONGEST_PARAMETER = 6000
SWEEP_FILES = (LEADERBOARD_PAGE, LEADERBOARD_CSV, SWEEP_RESULT, METHODS_CSV)
# Unless the user sets them. cbsel sends nothing anywhere that the user did not name, and MLflow would try a dead
# server for minutes.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}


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
    # By their names in the folder.
    files: Mapping[str, str | bytes]

    @classmethod
    def of_run(
        cls, name: str, result: Attempt, config: Values, files: Mapping[str, str | bytes]
    ) -> "Tracked":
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
        return cls.of_run(name, result, config, _read(folder, run_files(folder)))

    @classmethod
    def of_sweep(cls, folder: Path, result: Values) -> "Tracked":
        """`result` is what sweep.json holds."""
        first = result["methods"][0] if result["methods"] else {}
        figures = {key: first.get(key) for key in ("skill_kept", "columns_kept")}
        files = _read(folder, filter(looks_ours, (folder / name for name in SWEEP_FILES)))
        return cls(folder.name, result["status"], {}, {"answer": result["answer"]}, figures, files)


def _read(folder: Path, paths: Iterable[Path]) -> dict[str, bytes]:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def track(tracked: Tracked, children: Sequence[Tracked] = ()) -> None:
    """The work is done and saved by now, so a store that fails costs only a warning."""
    unset = {key: value for key, value in ENVIRONMENT.items() if key not in os.environ}
    os.environ.update(unset)
    try:
        with _logged(tracked):
            for child in children:
                with _logged(child):
                    pass
    except Exception as error:  # Each kind of store has its own types.
        warn(
            "tracking",
            f"MLflow did not take {tracked.name}: {first_cause(error)}",
            "Check MLFLOW_TRACKING_URI.",
        )
    finally:
        for key in unset:
            del os.environ[key]


@contextmanager
def _logged(tracked: Tracked) -> Iterator[None]:
    import mlflow

    tags = {f"cbsel.{key}": text for key, text in {"status": tracked.status, **tracked.tags}.items() if text}
    parent = mlflow.active_run()
    experiment = parent.info.experiment_id if parent else None
    mlflow.start_run(experiment_id=experiment, run_name=tracked.name, nested=parent is not None, tags=tags)
    status = "FAILED"
    try:
        mlflow.log_params(
            {key: text[:LONGEST_PARAMETER] for key, text in flat_settings(tracked.config).items()}
        )
        mlflow.log_metrics({key: value for key, value in tracked.figures.items() if value is not None})
        with TemporaryDirectory() as folder:
            for name, content in tracked.files.items():
                write_atomically(Path(folder, name), content)
            mlflow.log_artifacts(folder)
        yield
        status = "FINISHED" if tracked.status in ("complete", "partial") else "FAILED"
    finally:
        mlflow.end_run(status)
