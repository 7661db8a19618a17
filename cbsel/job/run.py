"""What a job returns, and its way to a run folder."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.findings import collecting, warn
from cbsel.core.passwords import withhold
from cbsel.core.plain import plain
from cbsel.core.wording import listing
from cbsel.datasets.frames import as_pandas
from cbsel.datasets.names import as_list
from cbsel.datasets.new_rows import IN_PYTHON
from cbsel.job.check import check_stages, config_to_check, on_terms
from cbsel.job.context import Context
from cbsel.job.job import CheckJob, Job
from cbsel.job.observers import observing
from cbsel.job.pipeline import run_stages
from cbsel.job.verdict import Verdict
from cbsel.prediction.apply import Reduction
from cbsel.prediction.predict import Predictions
from cbsel.records import folder as records
from cbsel.records.claim import Claim, claim
from cbsel.records.contents import Contents, HeldRun
from cbsel.records.model import model_files
from cbsel.records.project import paths_in
from cbsel.records.reference import reference_text
from cbsel.records.result import MAX_PSI, Result
from cbsel.records.settings import config_to_repeat
from cbsel.report import summary
from cbsel.report.advice import next_step
from cbsel.report.outputs import Explanation, Picture, column_picture, explanation, main_picture
from cbsel.report.run_page import run_output, run_page

if TYPE_CHECKING:
    from cbsel.prediction.run_model import RunModel


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A finished selection with its verdict. A notebook shows its report.

    Get one from `cbsel.run` or `cbsel.load_run`, and do not build it yourself. It can reduce another table, predict
    new rows, check a later table, and save itself. A pickle loads only in the release that made it, so use `save` for
    what has to last.

    Attributes
    ----------
    selected_features : list of str
        The columns to keep.
    verdict : Verdict
        How they compare with all features, and what to do next.
    features : DataFrame
        A row for each column but the target and the other roles. It has the `feature`, its `kind`, `status` and
        `reason`, and the selector's statistics. For a dropped column, `stand_in` names the kept one that is most
        like it, if any is close.
    tables : dict of DataFrame
        The detail tables by name, such as `profile`, and those of the selector and the analyses.
    result : dict
        What result.json holds.
    config : dict
        Every setting, as config.yaml holds them.

    Examples
    --------
    >>> import cbsel
    >>> X, y = cbsel.demo_data(rows=300)
    >>> selector = {"name": "fixed", "features": ["age", "debt_to_income"]}
    >>> run = cbsel.run(X.join(y), "default", selector=selector, evaluation="none", verbose=False)
    >>> run.selected_features
    ['age', 'debt_to_income']
    >>> run.features.set_index("feature").loc["shoe_size", "reason"]
    'Not on the given list.'
    """

    _contents: Contents
    # The text of study.log.
    _study: str = ""
    # The table, if it was a frame, for `check` and `predict` to train on.
    _frame: pd.DataFrame | None = None
    # The scorer, if it was the user's own.
    _estimator: Any = None

    def __getstate__(self) -> dict[str, Any]:
        """A pickled run, like a saved one, holds none of its table's rows."""
        return self.__dict__ | {"_frame": None}

    @property
    def _result(self) -> Result:
        return self._contents.result

    @property
    def config(self) -> dict[str, Any]:
        """Every setting, as config.yaml holds them."""
        return self._contents.config

    @property
    def features(self) -> pd.DataFrame:
        """What features.csv holds: a row for each column, with its status and its reason."""
        return self._contents.features

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The detail tables, by name."""
        return self._contents.tables

    @cached_property
    def result(self) -> dict[str, Any]:
        """What result.json holds, as a dict of plain values.

        Its keys include `status`, `selected_features`, `tentative_features`, `evaluation`, `analyses` and `warnings`.
        """
        return plain(self._result)

    @property
    def selected_features(self) -> list[str]:
        """The names of the columns to keep, in the table's order. Tentative columns are not among them."""
        return list(self._result.selected_features)

    @property
    def verdict(self) -> Verdict:
        """The `Verdict`. Its `outcome` is one word, its `text` says it in full, and its `next_step` what to do."""
        return Verdict(self._result.outcome, summary.verdict_text(self._result), next_step(self._result))

    def top(self, k: int = 10) -> list[str]:
        """The `k` best columns, best first, whether they were kept or not.

        The verdict is not about this list. For one that is, run again with `max_features=k`.

        Parameters
        ----------
        k : int, default 10
            The most columns to give. A block is never split, so the list ends before one that does not fit.

        Returns
        -------
        list of str
            In the order of the `rank` in `features`.

        Raises
        ------
        InputError
            If the run's selector gave no ranks. `smallest` gives them.

        Examples
        --------
        >>> import cbsel
        >>> X, y = cbsel.demo_data(rows=600)
        >>> table = X[["shoe_size", "debt_to_income"]].join(y)
        >>> cbsel.run(table, "default", scorer={"iterations": 20}, evaluation="none", verbose=False).top(1)
        ['debt_to_income']
        """
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a whole number of at least 1; got {k!r}.")
        if summary.RANK not in self.features:
            raise InputError(
                'This run has no ranks. Run again with selector="smallest", which ranks every column.'
            )
        ranks = self.features.set_index("feature")[summary.RANK].dropna().sort_values(kind="stable")
        return list(ranks.index[ranks.rank(method="max") <= k])

    def explain(self, column: str) -> Explanation:
        """Tell what became of one column and why, as `cbsel explain` does.

        Parameters
        ----------
        column : str
            Any column of the run's table.

        Returns
        -------
        str
            Its fate, its reason, its figures and its stand-ins, a line each.

        Raises
        ------
        InputError
            If the table has no such column.

        Examples
        --------
        >>> import cbsel
        >>> X, y = cbsel.demo_data(rows=300)
        >>> run = cbsel.run(X, y, selector="iv", evaluation="none", verbose=False)
        >>> run.explain("debt_to_income").splitlines()[0]
        'debt_to_income was kept.'
        """
        return explanation(HeldRun("run", self._contents), str(column))

    def plot(self, column: str | None = None) -> Picture:
        """Draw the report's main chart, or the target by the bins of one column.

        Parameters
        ----------
        column : str, optional
            A column that was judged, whether it was kept or not. A date gets a chart for each of its parts.

        Returns
        -------
        Picture
            A notebook shows it. Elsewhere, write its `html` to a file.

        Raises
        ------
        InputError
            If the run has no bins of that column. It holds those of the 100 strongest kept columns, and of 100 others.

        Examples
        --------
        >>> import cbsel
        >>> X, y = cbsel.demo_data(rows=300)
        >>> cbsel.run(X, y, selector="iv", evaluation="none", verbose=False).plot("age")
        <Picture: The target by age>
        """
        run = HeldRun("run", self._contents)
        return main_picture(run) if column is None else column_picture(run, str(column))

    def transform(
        self,
        data: Any,
        *,
        ids: Sequence[str] = (),
        tentative: bool = False,
        dataset: Mapping[str, Any] | None = None,
        derived: bool = False,
    ) -> Any:
        """Reduce a table to the selected columns, as `cbsel apply` does. The values stay untouched.

        The target comes along if the table has it.

        Parameters
        ----------
        data : pandas or Polars frame, or path
            A table that has the selected columns.
        ids : list of str, optional
            Other columns to carry along.
        tentative : bool, default False
            Whether to keep the undecided features too.
        dataset : dict, optional
            How to read a file, as in `{"separator": ";"}`.
        derived : bool, default False
            Whether to add the kept parts of dates.

        Returns
        -------
        DataFrame
            A frame gives a frame of its own kind. A path gives a pandas frame, with the dtype `category` for the
            categorical features.

        Raises
        ------
        InputError
            If a needed column is missing or cannot be read, or if the run is partial.

        Examples
        --------
        >>> import cbsel
        >>> X, y = cbsel.demo_data(rows=300)
        >>> selector = {"name": "fixed", "features": ["age", "debt_to_income"]}
        >>> run = cbsel.run(X.join(y), "default", selector=selector, evaluation="none", verbose=False)
        >>> sorted(run.transform(X, ids=["branch"]))
        ['age', 'branch', 'debt_to_income']
        """
        reduction = Reduction.of_run(
            self._result, self.config, self._contents.schema, as_list(ids), tentative, derived
        )
        return reduction.of(_named(data), dataset or {})

    def predict(
        self,
        new: Any,
        *,
        ids: Sequence[str] = (),
        tentative: bool = False,
        dataset: Mapping[str, Any] | None = None,
        data: Any = None,
    ) -> pd.DataFrame:
        """Predict new rows with the run's model, as `cbsel predict` does.

        If the run holds no model of these features, each call first trains one on the run's own table. That is so
        after `evaluation="none"`, and when `tentative` adds features.

        Parameters
        ----------
        new : pandas or Polars frame, or path
            The rows. They need the selected columns, and any covariates and exposure.
        ids : list of str, optional
            Columns of `new` to put before the predictions.
        tentative : bool, default False
            Whether the model uses the undecided features too.
        dataset : dict, optional
            How to read a file, as in `{"separator": ";"}`.
        data : pandas or Polars frame, or path, optional
            The run's own table, in case a model has to be trained. Give it if the file has moved, or if it was a
            frame and the run has been loaded or unpickled.

        Returns
        -------
        pandas.DataFrame
            A row for each row of `new`, with its index if it is a pandas frame. `prediction` is the positive class's
            probability, a regression's value, or the likeliest of many classes. With many classes, each also gets a
            column `probability_<class>`.

        Raises
        ------
        InputError
            If the run has no target or is partial, or if a needed column or table is missing.

        Examples
        --------
        >>> import cbsel
        >>> X, y = cbsel.demo_data(rows=300)
        >>> run = cbsel.run(
        ...     X.join(y), "default", selector="iv", scorer={"iterations": 10}, evaluation="none", verbose=False
        ... )
        >>> list(run.predict(X.head(3), ids=["branch"]))
        ['branch', 'prediction']
        """
        path, frame = _path_or_frame(data)
        table = self._frame if data is None else path or frame
        predictions = Predictions.of_run(
            self._result,
            self.config,
            self._contents.schema,
            self._contents.model,
            as_list(ids),
            tentative,
            table,
            self._estimator,
        )
        return predictions.of(_named(new), dataset or {})

    def check(
        self,
        later: Any,
        *,
        max_psi: float = MAX_PSI,
        ignore: Sequence[str] = (),
        data: Any = None,
        dataset: Mapping[str, Any] | None = None,
        verbose: bool = True,
    ) -> "Run":
        """Test the run's model on a later table, as `cbsel check` does. It is the model that `predict` uses.

        It reports the drift in the features and in the scores. If the later table has the target, it also says whether
        the model still works. With the run's own table at hand and unchanged, it compares the list with all features.

        Parameters
        ----------
        later : pandas or Polars frame, or path
            The later rows. They need the selected columns, and any covariates.
        max_psi : float, default 0.25
            The check fails if the scores have surely shifted, with a population stability index of at least this.
        ignore : list of str, optional
            Columns whose drift is reported, and does not fail the check.
        data : pandas or Polars frame, or path, optional
            The run's own table, if it has moved. Only a run without a model, or of an earlier release, needs it.
        dataset : dict, optional
            How to read a later file, as in `{"separator": ";"}`.
        verbose : bool, default True
            Whether to show the progress and the time left.

        Returns
        -------
        Run
            Another run, whose `tables["drift"]` has the drift. Its `result["check"]["failures"]` is empty if the
            check passed.

        Raises
        ------
        InputError
            If the run is partial, or if a needed column or table is missing.

        Examples
        --------
        >>> import cbsel
        >>> X, y = cbsel.demo_data(rows=300)
        >>> run = cbsel.run(
        ...     X.join(y), "default", selector="iv", scorer={"iterations": 10}, evaluation="none", verbose=False
        ... )
        >>> later, _ = cbsel.demo_data(rows=300, seed=1)
        >>> run.check(later, verbose=False).result["check"]["failures"]
        []
        """
        if later is None:
            raise InputError("check needs a later table. Give a frame or the path of a file.")
        path, frame = _path_or_frame(data)
        later_path, later_frame = _path_or_frame(later)
        frame = self._frame if data is None else frame
        config = config_to_repeat(self.config, path, frame is not None, needs_table=False)
        values = config_to_check(config, self._result.dataset.target, later_path, dataset or {})
        job = CheckJob(
            values,
            frame,
            later_frame,
            estimator=self._estimator,
            run=self._contents,
            check=on_terms(self._result, max_psi, as_list(ignore)),
            key_prefix=IN_PYTHON,
        )
        with observing(verbose) as observer:
            return perform(job, Context(observer))

    def estimator(self) -> "RunModel":
        """Get the run's model as an unfitted scikit-learn estimator.

        It has the scorer's settings and, if the run saved a model, that model's tree count. It picks the selected
        columns out of the raw table by itself. Do not cross-validate it on the table that chose its columns. Use the
        verdict, which was measured on unseen rows.

        Returns
        -------
        RunModel
            A `CatBoostModel` that reads `X` and `y` as the run did.

        Raises
        ------
        InputError
            If the run is partial.

        Examples
        --------
        >>> import cbsel
        >>> X, y = cbsel.demo_data(rows=300)
        >>> run = cbsel.run(X.join(y), "default", selector="iv", evaluation="none", verbose=False)
        >>> run.estimator().features == run.selected_features
        True
        """
        from cbsel.prediction.run_model import model_for

        return model_for(
            self._result, self.config, self._contents.schema, self._result.inputs(), self._estimator
        )

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the run folder that the command line writes, with report.html, result.json and the tables.

        `cbsel.load_run` and the command line's verbs open it. The run's own table is not saved. Nor is an estimator
        that you gave as the scorer, so such a folder cannot predict.

        Parameters
        ----------
        folder : str or path
            Where to write. It is made if need be. An earlier run there moves to `earlier-runs` inside it, and your
            own files stay.

        Returns
        -------
        Path
            The folder.

        Raises
        ------
        InputError
            If a file of yours has a name that the run needs, or if another run is still writing there.

        Examples
        --------
        >>> import tempfile
        >>> import cbsel
        >>> X, y = cbsel.demo_data(rows=300)
        >>> run = cbsel.run(X.join(y), "default", selector="iv", evaluation="none", verbose=False)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     (run.save(folder) / "report.html").is_file()
        True
        """
        path = Path(folder).expanduser()
        with claim(path, paths_in(self.config), print) as claimed:
            write_run(self, claimed)
        if self._estimator is not None:
            warn("estimator", "Your estimator is not saved in the run folder, so the folder cannot predict.")
        return path

    def __repr__(self) -> str:
        kept = listing(self.selected_features, 30) or "none"
        return f"<Run: {summary.headline(self._result)} {self.verdict.text} Kept: {kept}.>"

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
    return Run(replace(found, result=result.as_stored()), study, job.frame, job.estimator)


def _named(data: Any) -> Any:
    """An array gets the column names that `cbsel.run` gave one."""
    return as_pandas(data) if isinstance(data, np.ndarray) else data


def _path_or_frame(data: Any) -> tuple[str | None, pd.DataFrame | None]:
    if isinstance(data, str | os.PathLike):
        return withhold(os.fspath(data)), None
    return None, None if data is None else as_pandas(data)


def files_of(run: Run) -> Iterator[tuple[str, str | bytes]]:
    """In this order, a folder is known as cbsel's at every step, and is whole once it has a result."""
    contents = run._contents
    yield records.CONFIG, records.config_text(run.config)
    if run._study:
        yield records.STUDY, run._study
    yield records.SCHEMA, records.schema_text(contents.schema)
    if contents.reference:
        yield records.REFERENCE, reference_text(contents.reference)
    yield from model_files(contents.model).items()
    yield records.FEATURES, records.csv_text(run.features)
    for name, table in run.tables.items():
        yield records.table_name(name), records.csv_text(table)
    yield records.REPORT, run_page(run._result, run.features, run.tables, run.config)
    yield records.RESULT, records.result_text(run._result)


def write_run(run: Run, claimed: Claim) -> None:
    for name, content in files_of(run):
        if name not in claimed.written:
            claimed.write(name, content)
