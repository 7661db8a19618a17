"""Settings declared once, as dataclass fields, then checked, listed and documented from there."""

import dataclasses
import inspect
import math
import numbers
import os
import types
import typing
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from cbsel.core.errors import InputError
from cbsel.core.wording import suggestion

T = TypeVar("T")
_type_hints = cache(typing.get_type_hints)

_KINDS: dict[type, tuple[Any, str]] = {
    bool: (bool | np.bool_, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str | os.PathLike, "text"),
    type(None): (type(None), "null"),
    Sequence: (list | tuple, "a list"),
    np.random.RandomState: (np.random.RandomState, "a RandomState"),
    Path: (Path, "a path"),
    Mapping: (Mapping, "a mapping"),
}


@dataclasses.dataclass(frozen=True)
class Setting:
    name: str
    default: Any
    hint: Any = Any
    help: str = ""
    at_least: float | None = None
    above: float | None = None
    below: float | None = None
    at_most: float | None = None
    # For a setting that holds selectors: the registered names that a config starts with.
    selectors: str | tuple[str, ...] | None = None

    @property
    def allowed(self) -> str:
        bounds = {
            "at least": self.at_least,
            "above": self.above,
            "below": self.below,
            "at most": self.at_most,
        }
        limits = " and ".join(f"{word} {bound:g}" for word, bound in bounds.items() if bound is not None)
        return _describe(self.hint) + (f", {limits}" if limits else "")

    def check(self, value: Any, key: str) -> None:
        if _is_a(value, self.hint) and self._in_range(value):
            return
        is_choice = typing.get_origin(self.hint) is Literal
        hint = suggestion(value, typing.get_args(self.hint), "") if is_choice else ""
        raise InputError(f"{key} must be {self.allowed}; got {value!r}. {hint}".rstrip())

    def _in_range(self, value: Any) -> bool:
        if not isinstance(value, numbers.Real):
            return True
        number = float(value)
        return (
            not math.isnan(number)
            and (self.at_least is None or number >= self.at_least)
            and (self.above is None or number > self.above)
            and (self.below is None or number < self.below)
            and (self.at_most is None or number <= self.at_most)
        )


def setting(default: Any, help: str, **limits: Any) -> Any:
    """Declare a selector's parameter, as a dataclass field with a help line and limits.

    cbsel checks the value against the limits and the field's type before it selects. The constructor checks nothing.
    `cbsel list` shows the default and the help line.

    Parameters
    ----------
    default : object
        A plain value, such as a number, a text, a tuple or None.
    help : str
        What the parameter means, in one line.
    **limits
        Bounds on a number: any of `at_least`, `above`, `below` and `at_most`.

    Returns
    -------
    dataclasses.Field
        To assign to an annotated name in the body of a dataclass.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from cbsel import Selector, setting
    >>> @dataclass
    ... class GainShare(Selector):
    ...     threshold: float = setting(0.02, "The share to reach.", at_least=0, below=1)
    >>> GainShare().get_params()
    {'threshold': 0.02}
    """
    return dataclasses.field(default=default, metadata={"help": help, **limits})


def settings_of(owner: type) -> dict[str, Setting]:
    """The constructor's parameters, with types and help where the class is a dataclass."""
    fields = {f.name: f for f in dataclasses.fields(owner)} if dataclasses.is_dataclass(owner) else {}
    hints = _type_hints(owner) if fields else {}
    return {
        name: Setting(name, parameter.default, hints.get(name, Any), **_declared(fields.get(name)))
        for name, parameter in inspect.signature(owner).parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }


def check_settings(instance: object, prefix: str = "") -> None:
    for name, declared in settings_of(type(instance)).items():
        declared.check(getattr(instance, name), prefix + name)


def check_keys(values: Any, known: Sequence[str], prefix: str) -> None:
    if not isinstance(values, Mapping):
        group = prefix.rstrip(".")
        remedy = (
            ""
            if "." in group
            else f" In an experiment file, put '- override /{group}: {values}' under defaults."
        )
        raise InputError(f"{group} must be a mapping of settings; got {values!r}.{remedy}")
    for key in values:
        if key not in known:
            raise InputError(f"Unknown key {prefix}{key}. {suggestion(key, known)}")


def from_mapping(owner: type[T], values: Any, prefix: str) -> T:
    """Build a settings class from plain values, refusing unknown keys and bad values."""
    check_keys(values, list(settings_of(owner)), prefix)
    instance = owner(**values)
    check_settings(instance, prefix)
    return instance


def _declared(field: dataclasses.Field[Any] | None) -> Mapping[str, Any]:
    return field.metadata if field and "help" in field.metadata else {}


def _is_a(value: Any, hint: Any) -> bool:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return isinstance(value, str) and value in arguments
    if origin in (typing.Union, types.UnionType):
        return any(_is_a(value, option) for option in arguments)
    if isinstance(value, bool) and hint in (int, float):
        return False
    kind = _KINDS.get(origin or hint)
    return kind is None or isinstance(value, kind[0])


def _describe(hint: Any) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return "one of " + ", ".join(arguments)
    if origin in (typing.Union, types.UnionType):
        return " or ".join(_describe(option) for option in arguments)
    return _KINDS.get(origin or hint, (None, "any value"))[1]


# The key of a saved selector or scorer that only its Python object describes.
OBJECT = "python_object"
