"""Rewrites what the user typed into what Hydra's grammar reads the same way."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import OmegaConf

from cbsel.cli.vocabulary import VERBS
from cbsel.core.errors import InputError
from cbsel.core.settings import check_keys
from cbsel.core.wording import suggestion
from cbsel.datasets.names import ROLES
from cbsel.datasets.options import LIST_KEYS, TEXT_KEYS

_AS_TYPED = {
    *(f"dataset.{key}" for key in TEXT_KEYS),
    *("compute.cache_dir", "compute.address", "tune.storage", "tune.study_name"),
}
_FOLDERS = {"hydra.run.dir", "hydra.sweep.dir"}
_LISTS = {*(f"dataset.{key}" for key in LIST_KEYS), "selector.fixed.features"}
_BLOCKS, _COSTS = "dataset.blocks", "dataset.costs"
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
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
# The keys of a mapping that Hydra's grammar takes as text. It has no quotes for the others, so a mapping
# with one of those travels encoded, and a resolver gives it back.
_PLAIN_KEY = re.compile(r"(?!(?:null|true|false|inf|nan)$)[a-z_*][\w*]*", re.ASCII | re.IGNORECASE)
_RESOLVER = "cbsel.mapping"
OmegaConf.register_new_resolver(_RESOLVER, lambda encoded: json.loads(unquote(encoded)), replace=True)
# Quoted text that is a whole name, or else one character.
_TOKEN = re.compile(r"""(?<![^\s[{,:])(?:'[^']*'|"[^"]*")(?=\s*(?:[]},:]|$))|.""", re.DOTALL)


def hydra_arguments(arguments: Sequence[str], known: Mapping[str, Any]) -> list[str]:
    """Overrides, then flags: Hydra refuses a flag between overrides. `known` is the default config."""
    flags: list[str] = []
    overrides: list[str] = []
    sweeping = bool({"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(arguments))
    # A plugin may have a `features` setting of another kind.
    others = [word for word in arguments if word.startswith("selector=") and word != "selector=fixed"]
    lists = _LISTS if others else {*_LISTS, "selector.features"}
    for place, word in enumerate(arguments):
        previous = arguments[place - 1] if place else ""
        is_value = previous in _FLAGS_WITH_VALUE and not (previous in ("--info", "-i") and "=" in word)
        if word.startswith("-") or is_value:
            flags.append(word)
        else:
            overrides.append(_rewritten(word, known, sweeping, lists))
    return [*overrides, *flags]


def _rewritten(word: str, known: Mapping[str, Any], sweeping: bool, lists: set[str]) -> str:
    match = _OVERRIDE.fullmatch(word)
    if match and match["prefix"] == "~":
        return word
    if not match or match["value"] is None:
        hint = suggestion(word, VERBS, "For a file, write dataset.path=FILE; quote values with spaces.")
        raise InputError(f"{word!r} is neither KEY=VALUE nor a verb. {hint}")
    prefix, key, value = match["prefix"], match["key"], match["value"]
    if key == "experiment":
        prefix = "+"
    elif key.startswith(_OPEN) or key in (_BLOCKS, _COSTS):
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
    return f"{prefix}{key}={_value(key, value, sweeping, lists)}"


def _value(key: str, value: str, sweeping: bool, lists: set[str]) -> str:
    if value == "null" and key not in _COLUMNS:
        return value
    if key in _FOLDERS:
        return value if _is_quoted(value) else _quoted(value)
    if key in (_BLOCKS, _COSTS):
        return ",".join(_mapping(key, choice) for choice in (_parts(value, ",") if sweeping else [value]))
    if key in lists:
        choices = _items(value) if sweeping else [value]
        return ",".join(_list(choice) for choice in choices) or "[]"
    if key in _AS_TYPED:
        several = (
            sweeping
            and value.strip(", \t")
            and not (key in ("dataset.path", "dataset.test_path") and Path(value).expanduser().exists())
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


def _mapping(key: str, text: str) -> str:
    """Blocks or costs."""
    if text == "null" or text.startswith("${"):
        return text
    entries = [_parts(entry, ":") for entry in _parts(text[1:-1], ",") if entry]
    if not (text.startswith("{") and text.endswith("}")) or any(len(entry) < 2 for entry in entries):
        example = "{bureau:[score_*,n_loans]}" if key == _BLOCKS else "{bureau:2.5,income:0.1}"
        raise InputError(f"Cannot read {key}={text}. Write it as '{key}={example}', with those quotes.")
    mapping: dict[str, Any] = {}
    for *names, value in entries:
        if (name := _unquoted(":".join(names))) in mapping:
            raise InputError(f"{key} names {name!r} twice. Give it once.")
        mapping[name] = _members(value) if key == _BLOCKS else _price(value)
    if all(map(_PLAIN_KEY.fullmatch, mapping)):
        return "{" + ",".join(f"{name}:{_in_hydra(value)}" for name, value in mapping.items()) + "}"
    return f"${{{_RESOLVER}:{quote(json.dumps(mapping), safe='').replace('~', '%7E')}}}"


def _members(text: str) -> list[str]:
    inner = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    return [_unquoted(name) for name in _parts(inner, ",") if name]


def _price(text: str) -> float | str:
    return float(text) if _NUMBER.fullmatch(text) else text


def _in_hydra(value: list[str] | float | str) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_in_hydra, value))}]"
    return _quoted(escaped(value)) if isinstance(value, str) else repr(value)


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _parts(text: str, separator: str) -> list[str]:
    """Split at the separators that are outside all brackets and quotes."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == separator and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def _unquoted(value: str) -> str:
    return value[1:-1] if _is_quoted(value) else value


def _is_quoted(value: str) -> bool:
    return len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" and value[0] not in value[1:-1]


def _text(value: str) -> str:
    return _in_hydra(_unquoted(value))


def escaped(text: str) -> str:
    """OmegaConf would interpolate ${x}. Its resolvers, such as ${oc.env:HOME}, still work."""
    return re.sub(r"(\\*)\$\{(?!oc\.|hydra:)", r"\1\1\\${", text)
