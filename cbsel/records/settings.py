"""A config as dotted keys and short texts, as they would be typed."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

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
