"""What cbsel raises and warns with."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

INTERRUPTED = "Interrupted. Run the same command again to continue from the cached fits."


class InputError(ValueError):
    """A mistake in the config or the data. The message names the cause and the remedy.

    It is a `ValueError`. A plugin should raise it for such mistakes too.

    Examples
    --------
    >>> from cbsel import InputError, RelevanceTest, demo_data
    >>> try:
    ...     RelevanceTest(alpha=2).fit(*demo_data(rows=100))
    ... except InputError as error:
    ...     print(error)
    alpha must be a number, above 0 and below 1; got 2.
    """


class FitError(RuntimeError):
    """CatBoost could not fit a model on the data it was given."""


class OutOfTime(Exception):
    """The time budget ended before a batch of fits did."""


def in_time(work: Callable[..., T], *arguments: Any) -> T | None:
    """None if the time budget ends first."""
    try:
        return work(*arguments)
    except OutOfTime:
        return None


class CbselWarning(UserWarning):
    """Something about the data or the settings that a reader of the result should know.

    The work goes on. `verbose=False` does not silence it, so use the filters of `warnings` for that. A run also lists
    its warnings in `result["warnings"]`.

    Examples
    --------
    >>> import warnings
    >>> from cbsel import CbselWarning, InformationValue, demo_data
    >>> X, y = demo_data(rows=300)
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always", CbselWarning)
    ...     _ = InformationValue(verbose=False).fit(X.assign(country="NL"), y)
    >>> print(caught[0].message)
    Excluded 'country'. Constant: every row has the same value.
    """


def explain(error: BaseException) -> str:
    """One line for the user about whatever stopped a run."""
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED
    if isinstance(error, FitError):
        return f"CatBoost could not fit this data: {error}. Check the catboost and scorer settings."
    if isinstance(error, OSError):
        return f"{error}. Mend that and run the same command again; no cached fit is lost."
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def failure(error: BaseException) -> dict[str, Any]:
    """The keys of a result that say what stopped it."""
    status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
    return {"status": status, "error": explain(error), "refused": isinstance(error, InputError)}
