"""A selector object given to `cbsel.run`, put as a config wherever one can describe it."""

from typing import Any

from cbsel.core.errors import InputError
from cbsel.core.settings import check_settings, settings_of
from cbsel.selectors.contract import Method
from cbsel.selectors.parameters import own_settings
from cbsel.selectors.registry import registry


def shared_settings(selector: Method) -> dict[str, Any]:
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


def described(selector: Method) -> dict[str, Any] | None:
    """None for a class that is not installed, or for parts that a config cannot tell apart."""
    parts: dict[str, dict[str, Any]] = {}
    for part in selector.walk():
        if not _is_registered(part):
            return None
        if part is not selector and (part.catboost_params or _is_set(part, "random_state")):
            return None
        settings = {name: _by_name(getattr(part, name)) for name in own_settings(type(part))}
        if parts.setdefault(part.name, settings) != settings:
            return None
    return {"name": selector.name, **parts.pop(selector.name), **parts}


def wired_copy(selector: Method) -> Method:
    """A copy that leaves its seed and its CatBoost parameters to the config, which now holds them."""
    # Imported here, since it is slow to load.
    from sklearn.base import clone

    copy = clone(selector)
    copy.catboost_params = copy.random_state = None
    return copy


def _is_registered(selector: Method) -> bool:
    """A built-in transformer counts as its method. A user's subclass of either does not."""
    kind, registered = type(selector), registry().selectors.get(selector.name)
    return kind is registered or (registered in kind.__bases__ and kind.__module__.startswith("cbsel."))


def _is_set(selector: Method, name: str) -> bool:
    declared, value = settings_of(type(selector)).get(name), getattr(selector, name)
    if declared is None or value is None:
        return False
    return value != declared.default


def _columns(selector: Method, parameter: str) -> list[str]:
    given = [value for part in selector.walk() if (value := getattr(part, parameter)) is not None]
    names = [name for value in given for name in ([value] if isinstance(value, str) else value)]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"In cbsel.run, {parameter} takes names and not positions; got {names!r}.")
    return names


def _by_name(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_by_name(item) for item in value]
    return value.name if isinstance(value, Method) else value
