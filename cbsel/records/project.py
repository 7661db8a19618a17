"""A run's tables, saved relative to the folder that the command ran in, so that a project can move."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cbsel.core.addresses import as_local, is_gone, local_paths

# By group and key.
_PATHS = (("dataset", "path"), ("dataset", "test_path"), ("selector", "current"))


def with_relative_paths(config: Mapping[str, Any]) -> dict[str, Any]:
    """A table outside the project keeps its whole path."""
    project = Path.cwd()
    inside = {key: path for key, path in _paths(config).items() if path.is_relative_to(project)}
    return _with(config, {key: path.relative_to(project).as_posix() for key, path in inside.items()})


def paths_in(config: Mapping[str, Any]) -> list[Path]:
    """What a config reads. It need not be a valid one."""
    return [path for address in _given(config).values() for path in local_paths(address)]


def with_found_paths(config: Mapping[str, Any], folder: Path, ran_in: str | None) -> dict[str, Any]:
    """The project is the nearest folder, from the run's upwards, that has the table.

    Failing that it is the working directory, and then the folder that the run was made in.
    """
    projects = [folder.resolve(), *folder.resolve().parents, Path.cwd(), *([Path(ran_in)] if ran_in else [])]
    found = {}
    for key, path in _paths(config).items():
        if not path.is_absolute():
            places = [project / path for project in projects]
            found[key] = str(next((place for place in places if not is_gone(str(place))), places[-1]))
    return _with(config, found)


def _given(config: Mapping[str, Any]) -> dict[tuple[str, str], str]:
    groups = {name: group for name, group in config.items() if isinstance(group, Mapping)}
    given = {(group, key): groups.get(group, {}).get(key) for group, key in _PATHS}
    return {place: address for place, address in given.items() if isinstance(address, str)}


def _paths(config: Mapping[str, Any]) -> dict[tuple[str, str], Path]:
    return {place: local[1] for place, address in _given(config).items() if (local := as_local(address))}


def _with(config: Mapping[str, Any], paths: Mapping[tuple[str, str], str]) -> dict[str, Any]:
    changed = dict(config)
    for (group, key), path in paths.items():
        before, _ = as_local(config[group][key]) or ("", None)
        changed[group] = {**changed[group], key: before + path}
    return changed
