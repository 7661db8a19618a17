"""Settings under a selector's name, such as selector.rfe.step, so that one sweep can set several selectors."""

from collections.abc import Mapping
from typing import Any

from cbsel.selectors.parameters import own_settings
from cbsel.selectors.registry import config_default, registry


def for_this_job(config: Mapping[str, Any], sweeping: bool) -> tuple[dict[str, Any], list[str]]:
    """The selector's config, and the names of the other jobs' selectors, whose settings were taken out."""
    known, name = registry().selectors, config.get("name")
    if not isinstance(name, str) or name not in known:
        return dict(config), []
    own = own_settings(known[name])
    named = {k: v for k, v in config.items() if k in known and k not in own and isinstance(v, Mapping)}
    settings = {k: v for k, v in config.items() if k not in named} | dict(named.pop(name, {}))
    used = _held(name, settings, named, {name})
    unused = [other for other in named if sweeping and other not in used]
    return settings | {k: v for k, v in named.items() if k not in unused}, unused


def _held(name: str, settings: Mapping[str, Any], named: Mapping[str, Any], found: set[str]) -> set[str]:
    known = registry().selectors
    for key, declared in own_settings(known[name]).items():
        parts = settings.get(key, config_default(declared)) if declared.selectors else []
        for part in map(str, parts if isinstance(parts, list) else [parts]):
            if part in known and part not in found:
                found = _held(part, named.get(part, {}), named, found | {part})
    return found
