"""Selectors by name: the built-in ones and those of installed packages, treated alike."""

import inspect
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from cbsel.core.errors import InputError
from cbsel.core.settings import Setting, check_keys, check_settings, settings_of
from cbsel.core.wording import suggestion
from cbsel.selectors.built_in import BUILT_IN
from cbsel.selectors.contract import Method
from cbsel.selectors.parameters import own_settings

ENTRY_POINT_GROUP = "cbsel.selectors"


@dataclass(frozen=True)
class Registry:
    selectors: dict[str, type[Method]]
    # Why a plugin cannot be used, by its name.
    problems: dict[str, str]

    def get(self, name: object) -> type[Method]:
        if isinstance(name, str) and name in self.selectors:
            return self.selectors[name]
        unknown = f"{name!r} is not a selector. {suggestion(name, self.selectors)}"
        raise InputError(self.problems.get(str(name), unknown))

    def setting_names(self) -> set[str]:
        return {name for kind in self.selectors.values() for name in own_settings(kind)}

    def complete(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """A selector's config with every default filled in.

        The settings of a selector that it holds, at any depth, stand under that selector's name.
        """
        name = config.get("name")
        full = {"name": name, **self._with_defaults(name, config)}
        waiting: list[tuple[str, Any, tuple[str, ...]]] = [(str(name), full, (str(name),))]
        while waiting:
            holder, values, path = waiting.pop(0)
            for held in self._held_names(holder, values):
                if held in path:
                    raise InputError(f"The selector {held} cannot hold itself. Choose another inside it.")
                given = config.get(held, {})
                check_keys(given, list(self._configurable(held)), f"selector.{held}.")
                full[held] = self._with_defaults(held, given)
                waiting.append((held, full[held], (*path, held)))
        # A preset lists the settings of its usual steps, which stay behind when the steps are changed.
        leftover = [
            key for key in config if key in self.selectors and config[key] == self._with_defaults(key, {})
        ]
        for key in config.keys() - {*full, *leftover}:
            self._refuse_anothers(key, str(name))
        check_keys(config, [*full, *leftover], "selector.")
        return full

    def _refuse_anothers(self, key: str, name: str) -> None:
        if owners := [other for other in self.selectors if key in self._configurable(other)]:
            raise InputError(
                f"Unknown key selector.{key}, for {name}. It is a setting of {' and '.join(owners)}, so name that "
                f"with selector={owners[0]}."
            )

    def build(self, config: Mapping[str, Any], seed: int) -> Method:
        """The selector that a complete config describes."""

        def make(name: str, values: Mapping[str, Any], prefix: str) -> Method:
            kind, arguments = self.get(name), {}
            for key, declared in self._configurable(name).items():
                arguments[key] = value = values[key]
                if declared.selectors:
                    held = [make(part, config[part], f"selector.{part}.") for part in _as_list(value)]
                    arguments[key] = held[0] if isinstance(declared.selectors, str) else held
            if "random_state" in settings_of(kind):
                arguments["random_state"] = seed
            selector = kind(**arguments)
            check_settings(selector, prefix)
            return selector

        return make(config["name"], config, "selector.")

    def _configurable(self, name: object) -> dict[str, Setting]:
        return own_settings(self.get(name))

    def _with_defaults(self, name: object, given: Mapping[str, Any]) -> dict[str, Any]:
        """In Python, None stands for the usual held selector."""
        return {
            key: config_default(declared)
            if declared.selectors and given.get(key) is None
            else given.get(key, config_default(declared))
            for key, declared in self._configurable(name).items()
        }

    def _held_names(self, name: str, values: Mapping[str, Any]) -> list[str]:
        names = []
        for key, declared in self._configurable(name).items():
            if declared.selectors:
                held = _as_list(values[key])
                if isinstance(declared.selectors, str) and len(held) != 1:
                    raise InputError(
                        f"selector.{key} takes one selector. For several in turn, use {key}=chain."
                    )
                names += [self.get(part).name for part in held]
        return names


def config_default(declared: Setting) -> Any:
    value = declared.selectors or declared.default
    return list(value) if isinstance(value, tuple) else value


def built_in_selectors() -> list[type[Method]]:
    return [pkgutil.resolve_name(place) for place in BUILT_IN.values()]


@cache
def registry() -> Registry:
    selectors = {kind.name: kind for kind in built_in_selectors()}
    problems = {}
    plugins = entry_points(group=ENTRY_POINT_GROUP)
    for point in plugins:
        rivals = sorted({other.value for other in plugins if other.name == point.name})
        if point.name in BUILT_IN:
            problems[point.name] = (
                f"The plugin {point.value} is ignored: {point.name} is built in. Rename the plugin."
            )
        elif len(rivals) > 1:
            problems[point.name] = (
                f"The plugins {' and '.join(rivals)} are both named {point.name}. Uninstall one."
            )
        else:
            try:
                selectors[point.name] = _load(point)
            except (Exception, SystemExit) as error:
                cause = f"{type(error).__name__}: {error}"
                problems[point.name] = (
                    f"The plugin {point.name} ({point.value}) is broken ({cause}). Mend or uninstall it."
                )
    return Registry(selectors, problems)


def _load(point: EntryPoint) -> type[Method]:
    # Imported here, since scikit-learn is slow to load.
    from cbsel.selectors.base import Selector

    kind = point.load()
    if not (inspect.isclass(kind) and issubclass(kind, Selector)):
        raise TypeError("it must be a subclass of cbsel.Selector")
    for name, declared in own_settings(kind).items():
        if name == "name" or not isinstance(config_default(declared), str | int | float | list | dict | None):
            raise TypeError(f"its parameter {name} needs a plain default, and none may be called name")
    # A subclass carries the name, as one class may be registered twice.
    return type(kind.__name__, (kind,), {"name": point.name, "__doc__": kind.__doc__, "__reduce__": _pickled})


def _pickled(plugin: Method) -> tuple[Any, ...]:
    """No module holds that subclass, so pickle finds it again by its name in the registry."""
    return _blank_plugin, (plugin.name,), plugin.__getstate__()


def _blank_plugin(name: str) -> Method:
    return object.__new__(registry().get(name))


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
