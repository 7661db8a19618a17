"""A selector object given to `cbsel.run`, put as a config wherever one can describe it."""

from typing import Any

from sklearn.base import clone

from cbsel.core.errors import InputError
from cbsel.core.settings import check_settings, settings_of
from cbsel.selectors.base import Selector
from cbsel.selectors.parameters import own_settings
from cbsel.selectors.registry import registry


def shared_settings(selector: Selector) -> dict[str, Any]:
    """The config that its shared parameters stand for, where they are not at their defaults."""
    check_settings(selector)
    dataset: dict[str, Any] = {
        "categorical": _columns(selector, "cat_features"),
        "keep": _columns(selector, "keep"),
    }
    if _is_set(selector, "task_type") and selector.task_type != "classification":
        dataset["task"] = selector.task_type
    groups = {
        "dataset": dataset,
        "catboost": dict(selector.catboost_params or {}),
        "compute": {
            name: getattr(selector, name) for name in ("n_jobs", "cache_dir") if _is_set(selector, name)
        },
    }
    return groups | {"seed": selector.random_state} if _is_set(selector, "random_state") else groups


def described(selector: Selector) -> dict[str, Any] | None:
    """None for a class that is not installed, or for parts that a config cannot tell apart."""
    parts: dict[str, dict[str, Any]] = {}
    for part in selector.walk():
        if type(part) is not registry().selectors.get(part.name):
            return None
        if part is not selector and (part.catboost_params or _is_set(part, "random_state")):
            return None
        settings = {name: _by_name(getattr(part, name)) for name in own_settings(type(part))}
        if parts.setdefault(part.name, settings) != settings:
            return None
    return {"name": selector.name, **parts.pop(selector.name), **parts}


def wired_copy(selector: Selector) -> Selector:
    """A copy that leaves its seed and its CatBoost parameters to the config, which now holds them."""
    copy = clone(selector)
    copy.catboost_params = copy.random_state = None
    return copy


def _is_set(selector: Selector, name: str) -> bool:
    declared, value = settings_of(type(selector)).get(name), getattr(selector, name)
    if declared is None or value is None:
        return False
    return value != declared.default


def _columns(selector: Selector, parameter: str) -> list[str]:
    given = [value for part in selector.walk() if (value := getattr(part, parameter)) is not None]
    names = [name for value in given for name in ([value] if isinstance(value, str) else value)]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"In cbsel.run, {parameter} takes names and not positions; got {names!r}.")
    return names


def _by_name(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_by_name(item) for item in value]
    return value.name if isinstance(value, Selector) else value
