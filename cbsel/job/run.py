"""What a job returns, and its way to and from a run folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.findings import collecting, warn
from cbsel.core.plain import plain
from cbsel.core.saved_model import SavedModel
from cbsel.datasets.frames import as_pandas
from cbsel.datasets.names import as_list
from cbsel.datasets.new_rows import IN_PYTHON
from cbsel.datasets.schema.schema import Schema
from cbsel.job.check import check_stages, config_to_check
from cbsel.job.config.parsing import input_paths
from cbsel.job.context import Context
from cbsel.job.job import CheckJob, Job
from cbsel.job.observers import observing
from cbsel.job.pipeline import run_stages
from cbsel.prediction.apply import Reduction
from cbsel.prediction.predict import Predictions
from cbsel.records import folder as records
from cbsel.records.claim import Claim, claim
from cbsel.records.model import model_files, read_model
from cbsel.records.result import Result
from cbsel.records.settings import config_to_repeat
from cbsel.report import summary
from cbsel.report.advice import next_step
from cbsel.report.run_page import run_output, run_page

if TYPE_CHECKING:
    from cbsel.prediction.run_model import RunModel


@dataclass(frozen=True)
class Verdict:
    """How the selected features compare with all of them. `outcome` is `not_tested` if nothing was scored."""

    outcome: str
    text: str
    next_step: str


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A finished selection with its verdict, from `cbsel.run` or `cbsel.load_run`. A notebook shows its report.

    Attributes
    ----------
    result : what result.json holds.
    config : every setting, as config.yaml holds them.
    features : a row for each column of the table, with its status, reason and statistics.
    tables : the detail tables, by name.
    """

    _result: Result
    config: dict[str, Any]
    features: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    _schema: Schema
    _model: SavedModel | None = None
    # The text of study.log.
    _study: str = ""
    # The table, if it was a frame, for `check` and `predict` to train on.
    _frame: pd.DataFrame | None = None
    # The scorer, if it was the user's own.
    _estimator: Any = None

    def __getstate__(self) -> dict[str, Any]:
        """A pickled run, like a saved one, holds none of its table's rows."""
        return self.__dict__ | {"_frame": None}

    @cached_property
    def result(self) -> dict[str, Any]:
        """What result.json holds."""
        return plain(self._result)

    @property
    def selected_features(self) -> list[str]:
        """The columns to keep, in the table's order."""
        return list(self._result.selected_features)

    @property
    def verdict(self) -> Verdict:
        """Its `outcome` is one word, such as `as_good`, its `text` says it in full, and `next_step` what to do."""
        return Verdict(self._result.outcome, summary.verdict_text(self._result), next_step(self._result))

    def transform(
        self,
        data: Any,
        *,
        ids: Sequence[str] = (),
        tentative: bool = False,
        dataset: Mapping[str, Any] | None = None,
        derived: bool = False,
    ) -> Any:
        """What `cbsel apply` writes: the selected columns, and the target if it is there, with values untouched.

        A frame gives a frame of its own kind. A path gives a pandas frame, with `category` for the categorical
        features. `ids` are carried along, `tentative`
        keeps the undecided features too, and `dataset` says how to read a file, as in `{"separator": ";"}`.
        `derived` adds the kept parts of dates.
        """
        reduction = Reduction.of_run(
            self._result, self.config, self._schema, as_list(ids), tentative, derived
        )
        return reduction.of(data, dataset or {})

    def predict(
        self,
        new: Any,
        *,
        ids: Sequence[str] = (),
        tentative: bool = False,
        dataset: Mapping[str, Any] | None = None,
        data: Any = None,
    ) -> pd.DataFrame:
        """What `cbsel predict` writes for a frame or a path: the `ids`, then `prediction`, for each row in order.

        That is the positive class's probability, a regression's value, or the likeliest of many classes, with a
        `probability_<class>` for each. The other arguments are as in `transform` and `check`.
        """
        path, frame = _path_or_frame(data)
        table = self._frame if data is None else path or frame
        predictions = Predictions.of_run(
            self._result,
            self.config,
            self._schema,
            self._model,
            as_list(ids),
            tentative,
            table,
            self._estimator,
        )
        return predictions.of(new, dataset or {})

    def check(
        self, later: Any, *, data: Any = None, dataset: Mapping[str, Any] | None = None, verbose: bool = True
    ) -> "Run":
        """What `cbsel check` does: the drift in a later frame or file and, if that has the target, a verdict.

        The models train on all of this run's table. `data` gives that table if it has moved, or if it was a
        frame and the run has been saved since. `dataset` says how to read a later file, as in `transform`.
        """
        if later is None:
            raise InputError("check needs a later table. Give a frame or the path of a file.")
        path, frame = _path_or_frame(data)
        later_path, later_frame = _path_or_frame(later)
        frame = self._frame if data is None else frame
        config = config_to_repeat(self.config, path, frame is not None)
        values = config_to_check(config, self._result.dataset.target, later_path, dataset or {})
        job = CheckJob(
            values,
            frame,
            later_frame,
            estimator=self._estimator,
            check=self._result.frozen_list(),
            schema=self._schema,
            key_prefix=IN_PYTHON,
        )
        with observing(verbose) as observer:
            return perform(job, Context(observer))

    def estimator(self) -> "RunModel":
        """An unfitted `CatBoostModel` on the raw table's selected columns, with the verdict's settings and trees."""
        from cbsel.prediction.run_model import model_for

        return model_for(self._result, self.config, self._schema, self._result.inputs(), self._estimator)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the run folder that the command line writes. An earlier run there is moved aside."""
        path = Path(folder).expanduser()
        with claim(path, input_paths(self.config), print) as claimed:
            write_run(self, claimed)
        if self._estimator is not None:
            warn("estimator", "Your estimator is not saved in the run folder, so the folder cannot predict.")
        return path

    def __repr__(self) -> str:
        return f"<Run: {summary.headline(self._result)} {self.verdict.text}>"

    def _repr_html_(self) -> str:
        return run_output(self._result, self.features, self.tables, self.config)


def perform(job: Job, context: Context) -> Run:
    provenance = job.provenance()
    with collecting() as findings, context.timed("total"):
        found = check_stages(job, context) if isinstance(job, CheckJob) else run_stages(job, context)
    provenance = msgspec.structs.replace(provenance, timings=context.timings)
    result = msgspec.structs.replace(found.result, provenance=provenance).with_findings(findings)
    # A study that went to a file is already there.
    study = records.study_text(context.journal) if isinstance(context.journal, list) else ""
    return Run(
        result.as_stored(),
        found.config,
        found.features,
        found.tables,
        found.schema,
        found.model,
        study,
        job.frame,
        job.estimator,
    )


def _path_or_frame(data: Any) -> tuple[Path | None, pd.DataFrame | None]:
    if isinstance(data, str | os.PathLike):
        return Path(data).expanduser(), None
    return None, None if data is None else as_pandas(data)


def load_run(folder: str | os.PathLike[str]) -> Run:
    """Open a folder that the command line or `Run.save` wrote, in this release or an earlier one."""
    saved = records.open_run(Path(folder).expanduser())
    return Run(
        saved.result,
        saved.config,
        saved.features(),
        saved.tables(),
        saved.schema(),
        read_model(saved),
        saved.study(),
    )


def write_run(run: Run, claimed: Claim) -> None:
    """In this order, a folder is known as cbsel's at every step, and is whole once it has a result."""
    if records.CONFIG not in claimed.written:
        claimed.write(records.CONFIG, records.config_text(run.config))
    if run._study:
        claimed.write(records.STUDY, run._study)
    claimed.write(records.SCHEMA, records.schema_text(run._schema))
    for name, content in model_files(run._model).items():
        claimed.write(name, content)
    claimed.write(records.FEATURES, records.csv_text(run.features))
    for name, table in run.tables.items():
        claimed.write(records.table_name(name), records.csv_text(table))
    claimed.write(records.REPORT, run_page(run._result, run.features, run.tables, run.config))
    claimed.write(records.RESULT, records.result_text(run._result))
