"""The parameters that selectors share, each declared once, and the decorator that makes a selector's class."""

import dataclasses
import inspect
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar, dataclass_transform

import numpy as np

from cbsel.core.settings import Setting, setting, settings_of
from cbsel.engine.engine import DEFAULT_SEED

T = TypeVar("T")
TaskType = Literal["auto", "classification", "binary", "multiclass", "regression"]


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class SharedParameters:
    """For Python callers. A config sets these through its other groups."""

    cat_features: Any = setting(None, "Numeric columns to read as categories, by name or position.")
    task_type: TaskType = setting("auto", "The kind of target.")
    keep: Any = setting(None, "Columns that are always selected, by name or position.")
    catboost_params: Mapping[str, Any] | None = setting(None, "CatBoost parameters, added to the defaults.")
    random_state: int | np.random.RandomState | None = setting(
        DEFAULT_SEED, "The seed. Left at its default inside another selector, it follows that one's."
    )
    n_jobs: int | None = setting(None, "Cores to use; None is all, -2 all but one.")
    cache_dir: str | Path | None = setting(None, "A folder that remembers fits between calls.")
    verbose: bool = setting(True, "Show the progress of long work in a terminal or a notebook.")


SHARED_PARAMETERS = tuple(settings_of(SharedParameters))

# What `Selector.fit` sets, for each selector's `help`: the type and the meaning.
_SHARED_ATTRIBUTES = {
    "n_features_in_": ("int", "The number of columns of `X`."),
    "feature_names_in_": ("ndarray of str", "Their names. An array's columns are named x0, x1 and so on."),
    "support_": ("ndarray of bool", "Whether each column is selected."),
    "support_weak_": ("ndarray of bool", "Whether each column is tentative: undecided, and not kept."),
    "ranking_": ("ndarray of int", "1 for a selected column, 2 for a tentative one, and 3 for any other."),
    "result_": ("SelectionResult", "The feature lists, and `metrics` with each column's status and reason."),
}


def own_settings(kind: type) -> dict[str, Setting]:
    """The settings that a config may give under `selector`. A plugin's `verbose` is its own."""
    shared = set(SHARED_PARAMETERS) - (set() if issubclass(kind, SharedParameters) else {"verbose"})
    return {name: declared for name, declared in settings_of(kind).items() if name not in shared}


@dataclass_transform(eq_default=False)
def selector_class(*positional: str, **defaults: Any) -> Callable[[type[T]], type[T]]:
    """Makes a dataclass, and lists its parameters and the shared fitted attributes in its `help`.

    `positional` and `defaults` fix a released signature that differs from the order and values declared.
    """

    def decorate(kind: type[T]) -> type[T]:
        kind = dataclasses.dataclass(kind, eq=False, repr=False)
        if positional:
            _reorder(kind, positional, defaults)
        kind.__doc__ = _help(kind)
        return kind

    return decorate


def _reorder(kind: Any, positional: Sequence[str], defaults: Mapping[str, Any]) -> None:
    generated = kind.__init__
    declared = inspect.signature(generated).parameters
    parameters = [
        declared[name].replace(
            kind=inspect.Parameter.POSITIONAL_OR_KEYWORD
            if name in ("self", *positional)
            else inspect.Parameter.KEYWORD_ONLY,
            default=defaults.get(name, declared[name].default),
        )
        for name in dict.fromkeys(["self", *positional, *declared])
    ]
    signature = inspect.Signature(parameters)

    def __init__(*values: Any, **named: Any) -> None:
        generated(**{**defaults, **signature.bind(*values, **named).arguments})

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    kind.__init__ = __init__


def _help(kind: type) -> str:
    """The opening text, Parameters, Attributes, then the other written sections in their own order.

    A written attribute replaces the shared one of its name. An example that has no heading gets one.
    """
    written = inspect.cleandoc(kind.__doc__ or "")
    if "Examples\n--------" not in written:
        written = written.replace(">>>", "Examples\n--------\n>>>", 1)
    opening, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", written, flags=re.MULTILINE)
    others = dict(zip(parts[::2], parts[1::2], strict=True))
    own = others.pop("Attributes", "")
    shared = [
        f"{name} : {holds}\n    {meaning}"
        for name, (holds, meaning) in _SHARED_ATTRIBUTES.items()
        if f"\n{name} : " not in f"\n{own}"
    ]
    sections = {
        "Parameters": "\n".join(map(_entry, settings_of(kind).values())),
        "Attributes": "\n".join([*shared, own]),
        **others,
    }
    headed = [f"{title}\n{'-' * len(title)}\n{text.strip()}" for title, text in sections.items()]
    return "\n\n".join([opening.strip(), *headed])


def _entry(declared: Setting) -> str:
    allowed = "selectors" if declared.selectors else declared.allowed
    heading = f"{declared.name} : {allowed}; default {declared.default!r}"
    meaning = textwrap.indent(textwrap.fill(declared.help, 80), "    ")
    return f"{heading}\n{meaning}".replace("null", "None")
