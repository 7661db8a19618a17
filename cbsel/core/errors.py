"""What cbsel raises and warns with, and the phrases its messages share."""

import difflib
import warnings
from collections.abc import Iterable

INTERRUPTED = "Interrupted. Run the same command again to continue from the cached fits."


class InputError(ValueError):
    """A mistake in the config or the data. The message names the cause and the remedy."""


class FitError(RuntimeError):
    """CatBoost could not fit a model on the data it was given."""


class OutOfTime(Exception):
    """The time budget ended before a batch of fits did."""


class CbselWarning(UserWarning):
    """Something about the data or the settings that a reader of the result should know."""


def warn(message: str) -> None:
    warnings.warn(message, CbselWarning, stacklevel=3)


def listing(items: Iterable[object], most: int = 6) -> str:
    """Quote the first few items and count the rest."""
    texts = [repr(str(item)) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def suggestion(name: object, choices: Iterable[object]) -> str:
    """A sentence with the choice nearest to `name`, or with the choices if none is near."""
    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(by_folded.values(), most=12)}." if by_folded else "There is none to choose."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def explain(error: BaseException) -> str:
    """One line for the user about whatever stopped a run."""
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED
    if isinstance(error, FitError):
        return f"CatBoost could not fit this data: {error}. Check the catboost and scorer settings."
    if isinstance(error, OSError):
        return f"{error}. Once that is mended, the same command continues from the cached fits."
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
