"""What a job returns, and its way to and from a run folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cbsel.job.applying import Reduction
from cbsel.job.config import as_saved, input_paths
from cbsel.job.estimator import RunModel, model_for
from cbsel.records import folder as records
from cbsel.records.claim import Claim, claim
from cbsel.report import summary
from cbsel.report.run_page import run_output, run_page


@dataclass(frozen=True)
class Verdict:
    """How the selected features compare with all of them. `outcome` is `not_tested` if nothing was scored."""

    outcome: str
    text: str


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

    result: dict[str, Any]
    config: dict[str, Any]
    features: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    # The text of study.log.
    _study: str = ""

    @property
    def selected_features(self) -> list[str]:
        """The columns to keep, in the table's order."""
        return list(self.result["selected_features"])

    @property
    def verdict(self) -> Verdict:
        """Its `outcome` is one word, such as `as_good`, and its `text` says it in full."""
        evaluation = self.result["evaluation"]
        outcome = evaluation["verdict"]["outcome"] if evaluation else "not_tested"
        return Verdict(outcome, summary.verdict_text(self.result))

    def transform(
        self,
        data: Any,
        *,
        ids: Sequence[str] = (),
        tentative: bool = False,
        dataset: Mapping[str, Any] | None = None,
    ) -> Any:
        """What `cbsel apply` writes: the selected columns, and the target if it is there, with values untouched.

        A frame gives a frame of its own kind, and a path a pandas frame. `ids` are carried along, `tentative`
        keeps the undecided features too, and `dataset` says how to read a file, as in `{"separator": ";"}`.
        """
        reduction = Reduction(self.result, self.config, [ids] if isinstance(ids, str) else ids, tentative)
        return reduction.of(data, dataset or {})

    def estimator(self) -> RunModel:
        """An unfitted `CatBoostModel` on the selected columns of the raw table, with the scorer's settings."""
        return model_for(self.result, self.config)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the run folder that the command line writes. An earlier run there is moved aside."""
        path = Path(folder).expanduser()
        with claim(path, input_paths(self.config), print) as claimed:
            write_run(self, claimed)
        return path

    def __repr__(self) -> str:
        return f"<Run: {summary.headline(self.result)} {self.verdict.text}>"

    def _repr_html_(self) -> str:
        return run_output(self.result, self.features, self.tables, records.config_text(self.config))


def load_run(folder: str | os.PathLike[str]) -> Run:
    """Open a folder that the command line or `Run.save` wrote, in this release or an earlier one."""
    saved = records.open_run(Path(folder).expanduser())
    saved.require_selection()
    return Run(saved.result, as_saved(saved.config), saved.features(), saved.tables(), saved.study())


def write_run(run: Run, claimed: Claim) -> None:
    """In this order, a folder is known as cbsel's at every step, and is whole once it has a result."""
    config_text = records.config_text(run.config)
    if records.CONFIG not in claimed.written:
        claimed.write(records.CONFIG, config_text)
    if run._study:
        claimed.write(records.STUDY, run._study)
    claimed.write(records.FEATURES, records.csv_text(run.features))
    for name, table in run.tables.items():
        claimed.write(records.table_name(name), records.csv_text(table))
    claimed.write(records.REPORT, run_page(run.result, run.features, run.tables, config_text))
    claimed.write(records.RESULT, records.result_text(run.result))
