"""A run's list, frozen, on a later table. `cbsel check`, `Run.check` and their replay share it."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.result import REJECTED, SELECTED, SelectionResult
from cbsel.core.table import Table
from cbsel.core.wording import listing
from cbsel.datasets.options import BUILT_IN_TABLES
from cbsel.engine import Engine
from cbsel.records.result import inputs_of, require_complete
from cbsel.selectors.base import Selector


@dataclass(frozen=True)
class Check:
    """What a check needs of the run that made the list. With the list, it is saved as `check` in result.json."""

    features: Sequence[str]
    selector: str
    # Of the table that the list was selected on, and of a second one that steered it.
    digest: str
    steering_digest: str | None = None
    # Those of the run's model, so that the check tests that very model.
    trees: int | None = None
    # Once the check is made: why it fails, if it does.
    failures: Sequence[str] | None = None

    @classmethod
    def of(cls, result: Mapping[str, Any]) -> "Check":
        require_complete(result)
        if earlier := result["check"]:
            return cls(**earlier)
        second = result["dataset"].get("second") or {}
        steering = second["feature_digest"] if second.get("steered") else None
        name, digest = result["selector"]["name"], result["dataset"]["digest"]
        trees = result["model"] and result["model"]["trees"]
        return cls(inputs_of(result), name, digest, steering, trees)

    def verify(self, table: Table, digest: str) -> None:
        if absent := [name for name in self.features if name not in table.features]:
            raise InputError(
                f"The run's own table no longer has the usable columns {listing(absent, 20)}. Name the table that "
                "the run was made on, with --data FILE or, in Python, data=."
            )
        if digest != self.digest:
            warn(
                "changed_table",
                "The run's own table has changed since the list was selected. The models train on it as it "
                "is now.",
            )


class FrozenList(Selector):
    """Selects what an earlier run selected."""

    name: ClassVar[str] = "check"

    def __init__(self, features: Sequence[str]) -> None:
        self.features = features

    def needs_target(self) -> bool:
        return False

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        kept = set(self.features)
        status = [SELECTED if name in kept else REJECTED for name in table.features]
        reason = [
            "On the run's list." if name in kept else "Not on the run's list." for name in table.features
        ]
        return SelectionResult.from_columns(table, {"status": status, "reason": reason})


def failures_of(evaluation: Mapping[str, Any] | None, drift: Mapping[str, Any]) -> list[str]:
    causes = []
    if evaluation and evaluation["verdict"]["outcome"] == "decayed":
        causes.append("the model has decayed")
    if drift["kept"]:
        causes.append(f"there is drift in the kept {listing(drift['kept'])}")
    if drift["target"]:
        causes.append("the target has drifted")
    return causes


def config_to_repeat(saved: Mapping[str, Any], data: Path | None, has_frame: bool = False) -> dict[str, Any]:
    """A saved config, for this machine. `data` is where its table is now, if that has moved."""
    config = copy.deepcopy(dict(saved))
    config["tune"] |= {"storage": None, "study_name": None}
    config["compute"] = {key: config["compute"][key] for key in ("cache_dir", "n_jobs")}
    config["tracking"] = {"name": "none"}
    dataset, remedy = config["dataset"], "with --data FILE or, in Python, data="
    if data or has_frame:
        name = "file" if dataset["name"] in BUILT_IN_TABLES else dataset["name"]
        dataset |= {"name": name, "path": data and str(data)}
    elif dataset["path"] and not Path(dataset["path"]).exists():
        raise InputError(f"The run's table, {dataset['path']}, does not exist. Name it {remedy}.")
    elif not dataset["path"] and dataset["name"] not in BUILT_IN_TABLES:
        raise InputError(f"The run's table was a frame. Save it to a file, and name that {remedy}.")
    return config


def config_to_check(
    config: Mapping[str, Any], target: str | None, later: Path | None, keys: Mapping[str, Any]
) -> dict[str, Any]:
    """The same reading and scoring, with nothing that selects. `keys` hold for the later table alone."""
    return dict(config) | {
        "dataset": config["dataset"]
        | {"target": target, "test_path": later and str(later), "test": dict(keys) or None},
        "selector": {"name": FrozenList.name},
        "correction": {"method": None},
        "tune": {},
        "evaluation": config["evaluation"] | {"method": "holdout"},
        "analysis": [],
        "calibration": {},
    }
