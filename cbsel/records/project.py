"""A run's tables, saved relative to the folder that the command ran in, so that a project can move."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

_PATH_KEYS = ("path", "test_path")


def with_relative_paths(config: Mapping[str, Any]) -> dict[str, Any]:
    """A table outside the project keeps its whole path."""
    project = Path.cwd()
    inside = {key: path for key, path in _paths(config).items() if path.is_relative_to(project)}
    return _with(config, {key: path.relative_to(project).as_posix() for key, path in inside.items()})


def with_found_paths(config: Mapping[str, Any], folder: Path, ran_in: str | None) -> dict[str, Any]:
    """The project is the nearest folder, from the run's upwards, that has the table.

    Failing that it is the working directory, and then the folder that the run was made in.
    """
    projects = [folder.resolve(), *folder.resolve().parents, Path.cwd(), *([Path(ran_in)] if ran_in else [])]
    found = {}
    for key, path in _paths(config).items():
        if not path.is_absolute():
            places = [project / path for project in projects]
            found[key] = str(next((place for place in places if place.exists()), places[-1]))
    return _with(config, found)


def _paths(config: Mapping[str, Any]) -> dict[str, Path]:
    dataset = config.get("dataset")
    given = dataset if isinstance(dataset, Mapping) else {}
    return {key: Path(given[key]) for key in _PATH_KEYS if isinstance(given.get(key), str)}


def _with(config: Mapping[str, Any], paths: Mapping[str, str]) -> dict[str, Any]:
    return {**config, "dataset": {**config["dataset"], **paths}} if paths else dict(config)
