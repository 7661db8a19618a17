"""A search space: which settings vary, over what, and how a trial's values reach the selector."""

import copy
import itertools
import math
import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from cbsel.core.errors import InputError
from cbsel.core.findings import SETTING, warn
from cbsel.core.settings import check_keys, check_settings, settings_of
from cbsel.core.wording import suggestion
from cbsel.engine import Engine
from cbsel.selectors.contract import Method
from cbsel.selectors.parameters import own_settings
from cbsel.table.table import Table

CATBOOST = "catboost."
RANGE_KEYS = ("low", "high", "step", "log")
MOST_GRID_POINTS = 100_000


@dataclass
class Space:
    selector: Method
    distributions: dict[str, BaseDistribution]

    @classmethod
    def build(cls, selector: Method, table: Table, given: Mapping[str, Any] | None, grid: bool) -> "Space":
        default = selector.search_space(table)
        if not given:
            if not default:
                raise InputError(
                    f"{selector.name} has no search space of its own. Set tune.space.SETTING=[...]."
                )
            return cls(selector, {key: _default(key, values, grid) for key, values in default.items()})
        space = cls(
            selector,
            {key: _distribution(key, entry, _is_float(selector, key)) for key, entry in _flatten(given)},
        )
        if space._unused():
            # A threshold means nothing under the default score, so the default space's fixed values join in.
            fixed = {
                key: CategoricalDistribution(values) for key, values in default.items() if len(values) == 1
            }
            widened = cls(selector, fixed | space.distributions)
            space = widened if len(widened._unused()) < len(space._unused()) else space
        for key in space._unused():
            warn(SETTING, f"tune.space.{key} has no effect with the selector's other settings.")
        return space

    def apply(self, values: Mapping[str, Any], engine: Engine) -> tuple[Method, Engine]:
        """A copy of the selector with a trial's values, and an engine with its CatBoost parameters."""
        params = {
            key.removeprefix(CATBOOST): value for key, value in values.items() if key.startswith(CATBOOST)
        }
        return self._configured(values), engine.configured(params)

    def check(self, table: Table, engine: Engine) -> None:
        """Try every listed value and the ends of every range, so that no trial fails on a bad value."""
        for key, distribution in self.distributions.items():
            for owner, name in _owners(self.selector, key):
                value = getattr(owner, name)
                if value != settings_of(type(owner))[name].default and _corners(distribution) != [value]:
                    warn(
                        SETTING,
                        f"{name}={value} has no effect, as the search sets it.",
                        "Give a tune.space without it.",
                    )
        for values in self._probes():
            selector, configured = self.apply(values, engine)
            for part in selector.walk():
                check_settings(part, "tune.space: ")
                part.check(table)
            configured.check_params(table, selector.needs_target())

    @cached_property
    def size(self) -> float:
        """How many points there are. A range without a step has no end of them."""
        if any(getattr(distribution, "step", 1) is None for distribution in self.distributions.values()):
            return math.inf
        return math.prod(len(_grid_axis(key, entry)) for key, entry in self.distributions.items())

    @property
    def is_listable(self) -> bool:
        return self.size <= MOST_GRID_POINTS

    def grid(self) -> list[dict[str, Any]]:
        axes = [_grid_axis(key, distribution) for key, distribution in self.distributions.items()]
        if not self.is_listable:
            raise InputError(
                f"The grid has over {MOST_GRID_POINTS:,} points. Narrow tune.space or use tune=tpe."
            )
        return [dict(zip(self.distributions, point, strict=True)) for point in itertools.product(*axes)]

    def _configured(self, values: Mapping[str, Any]) -> Method:
        selector = copy.deepcopy(self.selector)
        for key, value in values.items():
            for owner, name in _owners(selector, key):
                setattr(owner, name, value)
        return selector

    def _probes(self) -> Iterator[dict[str, Any]]:
        corners = {key: _corners(distribution) for key, distribution in self.distributions.items()}
        first = {key: values[0] for key, values in corners.items()}
        return (first | {key: value} for key, values in corners.items() for value in values)

    def _unused(self) -> list[str]:
        selectors = [self._configured(values) for values in self._probes()]
        return [
            key
            for key in self.distributions
            if not key.startswith(CATBOOST)
            and all(name in owner.unused_settings() for s in selectors for owner, name in _owners(s, key))
        ]


def _owners(selector: Method, key: str) -> list[tuple[Method, str]]:
    """The selectors and the attribute that a key such as `threshold`, `vif.threshold` or `correction` sets."""
    if key.startswith(CATBOOST):
        return []
    places: dict[str, list[tuple[Method, str]]] = {}
    for part in selector.walk():
        for name, declared in own_settings(type(part)).items():
            if not declared.selectors:
                places.setdefault(name if part is selector else f"{part.name}.{name}", []).append(
                    (part, name)
                )
                if name == "correction_method":
                    places.setdefault("correction", []).append((part, name))
    if key not in places:
        raise InputError(f"tune.space.{key} is not a setting of {selector.name}. {suggestion(key, places)}")
    return places[key]


def _flatten(entries: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, entry in entries.items():
        if isinstance(entry, Mapping) and not entry.keys() & {"low", "high"}:
            yield from _flatten(entry, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}".removeprefix("selector."), entry


def _is_float(selector: Method, key: str) -> bool:
    return any(
        settings_of(type(owner))[name].hint in (float, float | None) for owner, name in _owners(selector, key)
    )


def _distribution(key: str, entry: Any, is_float: bool = False) -> BaseDistribution:
    if not isinstance(entry, Mapping):
        choices = list(entry) if isinstance(entry, list | tuple) else [entry]
        if choices and all(isinstance(choice, str | numbers.Real | None) for choice in choices):
            return CategoricalDistribution(choices)
        raise InputError(f"tune.space.{key} must list numbers or texts, or give low and high; got {entry!r}.")
    check_keys(entry, RANGE_KEYS, f"tune.space.{key}.")
    whole = not is_float and all(isinstance(entry.get(name, 0), int) for name in ("low", "high", "step"))
    try:
        return (IntDistribution if whole else FloatDistribution)(**entry)
    except (TypeError, ValueError) as error:
        raise InputError(f"tune.space.{key} needs numbers for low and high, in order ({error}).") from None


def _default(key: str, values: list[Any], grid: bool) -> BaseDistribution:
    """A sampler gets the whole range that a selector's list of numbers spans."""
    if grid or len(values) < 3 or not all(isinstance(value, int | float) for value in values):
        return _distribution(key, values)
    low, high = min(values), max(values)
    return _distribution(key, {"low": low, "high": high, "log": low > 0 and high >= 10 * low})


def _corners(distribution: Any) -> list[Any]:
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    return [distribution.low, distribution.high]


def _grid_axis(key: str, distribution: Any) -> list[Any]:
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    if distribution.step is None:
        raise InputError(f"tune=grid needs a list or a step for tune.space.{key}. Add one, or use tune=tpe.")
    count = round((distribution.high - distribution.low) / distribution.step) + 1
    return [
        round(distribution.low + k * distribution.step, 12) for k in range(min(count, MOST_GRID_POINTS + 1))
    ]
