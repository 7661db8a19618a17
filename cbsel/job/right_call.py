"""Answers a keyword that `cbsel.run` does not take with the call that was meant."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.wording import listing
from cbsel.job.config.spelling import key_for

P = ParamSpec("P")
T = TypeVar("T")
_POSITIONAL = {"dataset.path": "data", "dataset.target": "target"}


def naming_the_right_call(run: Callable[P, T]) -> Callable[P, T]:
    known = inspect.signature(run).parameters

    @wraps(run)
    def checked(*values: P.args, **named: P.kwargs) -> T:
        if strangers := [name for name in named if name not in known]:
            given = dict(zip(known, values, strict=False)) | named
            caller: Any = inspect.currentframe()
            variables = {**caller.f_back.f_globals, **caller.f_back.f_locals}
            call = _respelt(given, strangers, variables)
            remedy = f"Write: {call}" if call else "help(cbsel.run) lists those that it takes."
            raise InputError(f"cbsel.run has no keyword {listing(strangers)}. {remedy}")
        return run(*values, **named)

    return checked


def _respelt(given: dict[str, Any], strangers: list[str], variables: Mapping[str, Any]) -> str | None:
    selector = given.get("selector")
    selector = selector.get("name") if isinstance(selector, Mapping) else selector
    for name in strangers:
        value, key = given.pop(name), key_for(name, selector)
        if key is None:
            return None
        group, _, inner = _POSITIONAL.get(key, key).partition(".")
        if not inner:
            given[group] = value
            continue
        earlier = given.get(group) or {}
        if not isinstance(earlier, str | Mapping):
            return None
        earlier = {"name": earlier} if isinstance(earlier, str) else earlier
        # A role is named, where scikit-learn takes its values.
        given[group] = {**earlier, inner: value.name if isinstance(value, pd.Series) else value}
    leading = ["data", "target"] if "target" in given else ["data"]
    words = [_as_code(given.pop(name), variables) for name in leading] if "data" in given else []
    words += [f"{name}={_as_code(value, variables)}" for name, value in given.items()]
    return f"cbsel.run({', '.join(words)})"


def _as_code(value: Any, variables: Mapping[str, Any]) -> str:
    """A table goes by the name that the caller has for it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_as_code(own, variables)}" for key, own in value.items()) + "}"
    if isinstance(value, str | int | float | list | tuple | None):
        return repr(value)
    names = [name for name, own in variables.items() if own is value and not name.startswith("_")]
    return names[0] if names else "..." if hasattr(value, "shape") else repr(value)
