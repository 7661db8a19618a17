"""A saved config: as dotted keys and short texts, and as it can be run again."""

import copy
import json
from collections.abc import Iterator, Mapping
from typing import Any

from cbsel.core.addresses import is_gone
from cbsel.core.errors import InputError
from cbsel.datasets.options import BUILT_IN_TABLES

# The key that holds a group's option, as in selector=boruta.
_OPTION_KEYS = {
    "selector.name",
    "dataset.name",
    "scorer.name",
    "correction.method",
    "tune.method",
    "evaluation.method",
    "tracking.name",
}


def flat_settings(config: Mapping[str, Any]) -> dict[str, str]:
    config = {**config, "scorer": {"name": "default", **config.get("scorer", {})}}
    return {key.partition(".")[0] if key in _OPTION_KEYS else key: text for key, text in _flat(config, "")}


def _flat(values: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        # Deeper mappings are keyed by the user's own names, except in a selector that holds others.
        if isinstance(value, Mapping) and prefix in ("", "selector."):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", _text(value)


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_text, value))}]"
    return value if isinstance(value, str) else json.dumps(value, default=str)


def config_to_repeat(
    saved: Mapping[str, Any], data: str | None, has_frame: bool = False, needs_table: bool = True
) -> dict[str, Any]:
    """A saved config, for this machine. `data` is where its table is now, if that has moved."""
    config = copy.deepcopy(dict(saved))
    config["tune"] |= {"storage": None, "study_name": None}
    config["compute"] = {key: config["compute"][key] for key in ("cache_dir", "n_jobs")}
    config["tracking"] = {"name": "none"}
    dataset, remedy = config["dataset"], "with --data FILE or, in Python, data="
    if data or has_frame:
        name = "file" if dataset["name"] in BUILT_IN_TABLES else dataset["name"]
        dataset |= {"name": name, "path": data}
    elif not needs_table:
        pass
    elif dataset["path"] and is_gone(dataset["path"]):
        raise InputError(f"The run's table, {dataset['path']}, does not exist. Name it {remedy}.")
    elif not dataset["path"] and dataset["name"] not in BUILT_IN_TABLES:
        raise InputError(f"The run's table was a frame. Save it to a file, and name that {remedy}.")
    return config
