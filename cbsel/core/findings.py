"""Findings: what a reader of a result should know about its data or its settings.

They go to the listener of the current context, so runs in other threads, and tasks that take turns, each
have their own. Where nothing listens, a finding becomes a `CbselWarning`.
"""

import contextlib
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass

from cbsel.core.errors import CbselWarning, InputError

# The kind of a finding that is about the settings, and not the data.
SETTING = "setting"


@dataclass(frozen=True)
class Finding:
    """`kind` is a word for programs. `evidence` says what was seen, and `action` what to do, in sentences."""

    kind: str
    features: tuple[str, ...]
    evidence: str
    action: str = ""

    @property
    def text(self) -> str:
        return f"{self.evidence} {self.action}".rstrip()


Listener = Callable[[Finding], None]


def _as_warning(finding: Finding) -> None:
    # A line of cbsel's source would tell the reader nothing.
    warnings.warn_explicit(finding.text, CbselWarning, "cbsel", 0)


_listener: ContextVar[Listener] = ContextVar("listener", default=_as_warning)


def current_listener() -> Listener:
    return _listener.get()


def warn(kind: str, evidence: str, action: str = "", *, features: Iterable[str] = ()) -> None:
    current_listener()(Finding(kind, tuple(features), evidence, action))


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """The block's findings go to this listener alone."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def stopping_at(kind: str) -> contextlib.AbstractContextManager[None]:
    """In the block, a finding of this kind is an `InputError`."""
    pass_on = current_listener()

    def stop_or_pass_on(finding: Finding) -> None:
        if finding.kind == kind:
            raise InputError(finding.text)
        pass_on(finding)

    return listening(stop_or_pass_on)


def without(kind: str) -> contextlib.AbstractContextManager[None]:
    """In the block, findings of this kind go unheard."""
    pass_on = current_listener()
    return listening(lambda finding: None if finding.kind == kind else pass_on(finding))


def unheard() -> contextlib.AbstractContextManager[None]:
    return listening(lambda finding: None)


@contextlib.contextmanager
def collecting(listener: Listener | None = None) -> Iterator[list[Finding]]:
    """Lists each of the block's findings once, and passes it on: to `listener`, or else to the present one."""
    found: list[Finding] = []
    pass_on = listener or current_listener()

    def collect(finding: Finding) -> None:
        if finding not in found:
            found.append(finding)
            pass_on(finding)

    with listening(collect):
        yield found
