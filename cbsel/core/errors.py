"""What cbsel raises and warns with."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

INTERRUPTED = "Interrupted. Run the same command again to continue from the cached fits."


class InputError(ValueError):
    """A mistake in the config or the data. The message names the cause and the remedy."""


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
    """Something about the data or the settings that a reader of the result should know."""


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
