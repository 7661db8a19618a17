"""Opens saved runs, one by one or side by side."""

import os
from collections.abc import Sequence
from pathlib import Path

from cbsel.core.errors import InputError
from cbsel.job.run import Run
from cbsel.records import folder as records
from cbsel.records.contents import Contents, HeldRun
from cbsel.report.sweeps.sweep import Sweep

Source = Run | str | os.PathLike[str]


def load_run(folder: str | os.PathLike[str]) -> Run:
    """Open a folder that the command line or `Run.save` wrote, in this release or an earlier one.

    Parameters
    ----------
    folder : str or path
        The run's folder, which holds its result.json. For a sweep, name one job's folder or use `load_sweep`.

    Returns
    -------
    Run
        The saved run. A notebook shows its report.

    Raises
    ------
    InputError
        If the folder holds no run that came to a selection, is damaged, or has a newer format.

    Examples
    --------
    >>> import tempfile
    >>> import cbsel
    >>> X, y = cbsel.demo_data(rows=300)
    >>> run = cbsel.run(X.join(y), "default", selector="iv", evaluation="none", verbose=False)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cbsel.load_run(run.save(folder)).selected_features == run.selected_features
    True
    """
    saved = records.open_run(Path(folder).expanduser())
    return Run(Contents.of(saved), saved.study())


def load_sweep(folder: Source | Sequence[Source], *more: Source) -> Sweep:
    """Set runs side by side, as `cbsel compare` does. It writes nothing. `cbsel.compare` is the same function.

    Parameters
    ----------
    folder : Run, str, path or a list of them
        A run, a run's folder, or a folder with runs below it, such as a sweep's. They may be of this release or an
        earlier one. Runs that were moved to `earlier-runs` are left out.
    *more : Run, str or path
        More of them. A folder that is found twice counts once. Runs in memory are named "run 1", "run 2" and so on.

    Returns
    -------
    Sweep
        The runs side by side, with the method to adopt. A notebook shows its page.

    Raises
    ------
    InputError
        If a folder holds no run, or a run is damaged or has a newer format.

    Examples
    --------
    >>> import cbsel
    >>> X, y = cbsel.demo_data(rows=300)
    >>> selectors = [{"name": "iv", "max_features": cap} for cap in (2, 4)]
    >>> runs = [cbsel.run(X, y, selector=own, evaluation="none", verbose=False) for own in selectors]
    >>> cbsel.compare(*runs).jobs.sort_values("job")["n_features"].tolist()
    [2, 4]
    """
    sources = [*folder, *more] if isinstance(folder, list | tuple) else [folder, *more]
    if not sources:
        raise InputError("There is no run to compare. Give runs, or their folders.")
    runs: list[records.SavedRun] = []
    for number, source in enumerate(sources, start=1):
        if isinstance(source, Run):
            runs.append(HeldRun(f"run {number}", source._contents))
        elif isinstance(source, str | os.PathLike):
            runs += records.find_runs(Path(source).expanduser())
        else:
            raise InputError(f"Give runs or their folders, and not a {type(source).__name__}.")
    return Sweep(list({run.folder.resolve(): run for run in runs}.values()))


compare = load_sweep
