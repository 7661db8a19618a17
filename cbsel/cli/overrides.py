"""Rewrites what the user typed into what Hydra's grammar reads the same way."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from cbsel.cli.vocabulary import VERBS
from cbsel.core.errors import InputError
from cbsel.core.settings import check_keys
from cbsel.core.wording import suggestion
from cbsel.datasets.options import LIST_KEYS, TEXT_KEYS
from cbsel.datasets.roles import ROLES

_AS_TYPED = {
    *(f"dataset.{key}" for key in TEXT_KEYS),
    *("compute.cache_dir", "compute.address", "tune.storage", "tune.study_name"),
}
_FOLDERS = {"hydra.run.dir", "hydra.sweep.dir"}
_LISTS = {f"dataset.{key}" for key in LIST_KEYS}
# These may hold a column that is really called null.
_COLUMNS = {f"dataset.{key}" for key in ROLES}
# Which keys these take is known only once the selector or CatBoost sees them.
_OPEN = ("selector.", "catboost.", "scorer.", "tune.space")
_FLAGS_WITH_VALUE = {
    *("--cfg", "-c", "--package", "-p", "--config-path", "-cp", "--config-name", "-cn"),
    *("--config-dir", "-cd", "--experimental-rerun", "--info", "-i"),
}
_OVERRIDE = re.compile(r"(?P<prefix>\+{0,2}|~)(?P<key>[\w./@:]+)(?:=(?P<value>.*))?", re.DOTALL)
# One item of a list: quoted, or text whose commas are all inside brackets.
_ITEM = re.compile(r"""\s*('[^']*'|"[^"]*"|(?:\([^()]*\)|\[[^][]*\]|[^,])+)\s*(?:,|$)""")


def hydra_arguments(arguments: Sequence[str], known: Mapping[str, Any]) -> list[str]:
    """Overrides, then flags: Hydra refuses a flag between overrides. `known` is the default config."""
    flags: list[str] = []
    overrides: list[str] = []
    sweeping = bool({"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(arguments))
    for place, word in enumerate(arguments):
        previous = arguments[place - 1] if place else ""
        is_value = previous in _FLAGS_WITH_VALUE and not (previous in ("--info", "-i") and "=" in word)
        if word.startswith("-") or is_value:
            flags.append(word)
        else:
            overrides.append(_rewritten(word, known, sweeping))
    return [*overrides, *flags]


def _rewritten(word: str, known: Mapping[str, Any], sweeping: bool) -> str:
    match = _OVERRIDE.fullmatch(word)
    if match and match["prefix"] == "~":
        return word
    if not match or match["value"] is None:
        hint = suggestion(word, VERBS, "For a file, write dataset.path=FILE; quote values with spaces.")
        raise InputError(f"{word!r} is neither KEY=VALUE nor a verb. {hint}")
    prefix, key, value = match["prefix"], match["key"], match["value"]
    if key == "experiment":
        prefix = "+"
    elif key.startswith(_OPEN):
        prefix = "++"
    elif not prefix and not key.startswith("hydra") and "@" not in key:
        group, _, name = key.partition(".")
        homes = [other for other, keys in known.items() if isinstance(keys, Mapping) and key in keys]
        if group not in known and homes:
            raise InputError(f"Unknown key {key}. Did you mean {homes[0]}.{key}?")
        check_keys({group: None}, list(known), "")
        if (
            not name
            and isinstance(known[group], Mapping)
            and re.fullmatch(r"(?i)null|true|false|[-\d.]+|\{.*", value)
        ):
            raise InputError(f"{key}={value} is not an option. `cbsel list` shows those of {key}.")
        if name and isinstance(known[group], Mapping):
            check_keys({name: None}, list(known[group]), f"{group}.")
    return f"{prefix}{key}={_value(key, value, sweeping)}"


def _value(key: str, value: str, sweeping: bool) -> str:
    if value == "null" and key not in _COLUMNS:
        return value
    if key in _FOLDERS:
        return value if _is_quoted(value) else QuotedString(value, Quote.single).with_quotes()
    if key in _LISTS:
        choices = _items(value) if sweeping else [value]
        return ",".join(_list(choice) for choice in choices) or "[]"
    if key in _AS_TYPED:
        several = (
            sweeping
            and value.strip(", \t")
            and not (key == "dataset.path" and Path(value).expanduser().exists())
        )
        return ",".join(_text(choice) for choice in (_items(value) if several else [value]))
    if key.endswith(("loss_function", "eval_metric")) and "=" in value and not value.startswith(("[", "{")):
        # CatBoost writes a loss's options with an equals sign.
        return ",".join(map(_text, _items(value)))
    if key == "analysis" and not sweeping and not value.startswith("["):
        return f"[{value}]"
    return value


def _items(text: str) -> list[str]:
    return [item.strip() for item in _ITEM.findall(text)]


def _list(value: str) -> str:
    inner = value[1:-1] if value.startswith("[") and value.endswith("]") else value
    return f"[{','.join(_text(item) for item in _items(inner))}]"


def _is_quoted(value: str) -> bool:
    return len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" and value[0] not in value[1:-1]


def _text(value: str) -> str:
    return QuotedString(escaped(value[1:-1] if _is_quoted(value) else value), Quote.single).with_quotes()


def escaped(text: str) -> str:
    """OmegaConf would interpolate ${x}. Its resolvers, such as ${oc.env:HOME}, still work."""
    return re.sub(r"(\\*)\$\{(?!oc\.|hydra:)", r"\1\1\\${", text)
