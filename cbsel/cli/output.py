"""How a command ends, and `--quiet` and `--json`, which say who is reading.

The two flags travel in the environment, so that they also reach the jobs that a launcher starts.
"""

import contextlib
import io
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TextIO

from cbsel.cli.vocabulary import DONE, FAILED, PARTIAL

QUIET, JSON = "--quiet", "--json"
_VARIABLE = "CBSEL_OUTPUT"

# Standard error, while `--quiet` has put something else in its place.
_errors: ContextVar[TextIO | None] = ContextVar("errors", default=None)


@dataclass(frozen=True)
class Ending:
    # What `--json` prints.
    document: Mapping[str, Any] | None = None
    status: int = DONE

    @classmethod
    def of(cls, result: Mapping[str, Any]) -> "Ending":
        """For a run's result, or a sweep's."""
        return cls(result, {"complete": DONE, "partial": PARTIAL}.get(result["status"], FAILED))


def without_output_flags(arguments: Sequence[str]) -> list[str]:
    os.environ[_VARIABLE] = " ".join(flag for flag in (QUIET, JSON) if flag in arguments)
    return [word for word in arguments if word not in (QUIET, JSON)]


def is_asked_for(flag: str) -> bool:
    return flag in os.environ.get(_VARIABLE, "")


@contextlib.contextmanager
def as_asked() -> Iterator[None]:
    """What the block prints for people goes nowhere under `--quiet`, and to standard error under `--json`."""
    with contextlib.ExitStack() as stack:
        if is_asked_for(QUIET):
            stack.callback(_errors.reset, _errors.set(error_stream()))
            stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        if is_asked_for(QUIET) or is_asked_for(JSON):
            stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        yield


def error_stream() -> TextIO:
    return _errors.get() or sys.stderr
