"""A selector object given to `cbsel.run`, put as a config wherever one can describe it."""

from typing import Any

from sklearn.base import clone

from cbsel.core.errors import InputError
from cbsel.core.settings import check_settings, settings_of
from cbsel.selectors.base import Selector
from cbsel.selectors.registry import configurable, registry

# The key of a saved selector that only its Python object describes.
OBJECT = "python_object"
_KEYS = {
    "cat_features": ("dataset", "categorical"),
    "keep": ("dataset", "keep"),
    "task_type": ("dataset", "task"),
    "n_jobs": ("compute", "n_jobs"),
    "cache_dir": ("compute", "cache_dir"),
}


def shared_settings(selector: Selector) -> dict[str, Any]:
    """The config that its shared parameters stand for, where they are not at their defaults."""
    check_settings(selector)
    groups: dict[str, Any] = {"catboost": dict(selector.catboost_params or {})}
    if _is_set(selector, "random_state"):
        groups["seed"] = selector.random_state
    for name, (group, key) in _KEYS.items():
        if _is_set(selector, name):
            groups.setdefault(group, {})[key] = _as_setting(name, getattr(selector, name))
    return groups


def described(selector: Selector) -> dict[str, Any] | None:
    """None for a class that is not installed, or for parts that a config cannot tell apart."""
    parts: dict[str, dict[str, Any]] = {}
    for part in selector.walk():
        if type(part) is not registry().selectors.get(part.name):
            return None
        if part is not selector and (part.catboost_params or _is_set(part, "random_state")):
            return None
        settings = {name: _by_name(getattr(part, name)) for name in configurable(type(part))}
        if parts.setdefault(part.name, settings) != settings:
            return None
    return {"name": selector.name, **parts.pop(selector.name), **parts}


def seeded_copy(selector: Selector, seed: int) -> Selector:
    """A copy that takes its seed and its CatBoost parameters from the config, as a built selector does."""
    copy = clone(selector)
    copy.catboost_params = None
    for part in copy.walk():
        if part is copy or not _is_set(part, "random_state"):
            part.random_state = seed
    return copy


def _is_set(selector: Selector, name: str) -> bool:
    declared, value = settings_of(type(selector)).get(name), getattr(selector, name)
    if declared is None or value is None:
        return False
    return declared.default is None or value != declared.default


def _as_setting(name: str, value: Any) -> Any:
    if name == "task_type" and value == "classification":
        return "auto"
    if name in ("cat_features", "keep") and not all(isinstance(column, str) for column in value):
        raise InputError(f"In cbsel.run, {name} takes names and not positions; got {value!r}.")
    return value


def _by_name(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_by_name(item) for item in value]
    return value.name if isinstance(value, Selector) else value
