"""Rewrites what the user typed into what Hydra's grammar reads the same way.

Left alone, Hydra refuses names with accents or brackets, and reads a column called 2020 or true as another type.
So each value is read here by the kind of its key, and handed on in quotes.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import OmegaConf

from cbsel.cli import values
from cbsel.cli.right_command import right_run
from cbsel.cli.values import MAPPINGS
from cbsel.cli.vocabulary import VERBS
from cbsel.core.errors import InputError
from cbsel.core.roles import ROLE_KEYS
from cbsel.core.settings import check_keys
from cbsel.core.wording import first_sentence, suggestion
from cbsel.datasets.options import COLUMN_LIST_KEYS, LABEL_KEYS, TEXT_KEYS

_TABLES = ("dataset", "dataset.test")
_TEXT_KEYS = {
    *(f"{table}.{key}" for table in _TABLES for key in TEXT_KEYS),
    *("compute.cache_dir", "compute.address", "tune.storage", "tune.study_name"),
}
_LIST_KEYS = {
    *(f"{table}.{key}" for table in _TABLES for key in (*COLUMN_LIST_KEYS, "na_values")),
    "selector.fixed.features",
}
_ALSO_MAPPINGS = MAPPINGS.keys() & {*_LIST_KEYS, *_TEXT_KEYS}
# Each takes a text, or a list in brackets.
_LABEL_KEYS = {*(f"dataset.{key}" for key in LABEL_KEYS), "selector.current", "selector.smallest.current"}
_PATH_KEYS = ("dataset.path", "dataset.test_path")
_FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir")
# These may name a column that is really called null.
_COLUMN_KEYS = {f"dataset.{key}" for key in ROLE_KEYS}
# The default config cannot list the keys under these, so Hydra is told to add whichever is given.
_OPEN_GROUPS = ("selector.", "catboost.", "scorer.", "tune.space", "dataset.test.")
_CONFIG_FLAGS = {"--config-path", "-cp", "--config-name", "-cn", "--config-dir", "-cd"}
_FLAGS_WITH_VALUE = {*_CONFIG_FLAGS, "--cfg", "-c", "--package", "-p", "--experimental-rerun"}
_FLAGS_WITH_OPTIONAL_VALUE = ("--info", "-i")
_FLAGS = {
    *_FLAGS_WITH_VALUE,
    *_FLAGS_WITH_OPTIONAL_VALUE,
    *("--multirun", "-m", "--run", "-r", "--resolve", "--hydra-help", "--shell-completion", "-sc"),
}

_OVERRIDE = re.compile(r"(?P<prefix>\+{0,2}|~)(?P<key>[\w./@:]+)(?:=(?P<value>.*))?", re.DOTALL)
# What Hydra would take for a value, and not for the name of a group's option.
_NO_OPTION = re.compile(r"(?i)null|true|false|[-\d.]+|\{.*")
# The keys of a mapping that Hydra's grammar takes as text. It has no quotes for the others, so a mapping
# with one of those travels encoded, and a resolver gives it back.
_PLAIN_KEY = re.compile(r"(?!(?:null|true|false|inf|nan)$)[a-z_*][\w*]*", re.ASCII | re.IGNORECASE)
_RESOLVER = "cbsel.mapping"
OmegaConf.register_new_resolver(_RESOLVER, lambda encoded: json.loads(unquote(encoded)), replace=True)


def hydra_arguments(arguments: Sequence[str], defaults: Mapping[str, Any]) -> list[str]:
    """Overrides, then flags: Hydra refuses a flag between overrides."""
    selectors = {word for word in arguments if word.startswith("selector=")}
    command = _Command(
        defaults,
        is_sweep=bool({"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(arguments)),
        # A plugin may have a `features` setting of another kind.
        features_are_names=selectors <= {"selector=fixed"},
    )
    flags: list[str] = []
    words: list[str] = []
    for previous, word in zip(["", *arguments], arguments, strict=False):
        (flags if _is_hydras(word) or _is_value_of(previous, word) else words).append(word)
    try:
        overrides = [command.rewritten(word) for word in words]
    except InputError as error:
        right = right_run(words, flags)
        if right is None:
            raise
        raise InputError(f"{first_sentence(str(error))[0]} Write: {right}") from None
    return [*_with_both_folders(_without_launcher_in_a_dry_run(overrides)), *flags]


def config_flags(words: Sequence[str]) -> list[str]:
    """Those that a command needs to run again, with their values."""
    pairs = zip(["", *words], words, strict=False)
    return [word for previous, word in pairs if {previous, word.partition("=")[0]} & _CONFIG_FLAGS]


def _with_both_folders(overrides: list[str]) -> list[str]:
    """Hydra has one key for a run's folder and one for a sweep's, and would ignore the wrong one without a word."""
    given = [word for word in overrides if word.partition("=")[0] in _FOLDER_KEYS]
    if len(given) != 1:
        return overrides
    key, _, folder = given[0].partition("=")
    return [*overrides, *(f"{other}={folder}" for other in _FOLDER_KEYS if other != key)]


def _without_launcher_in_a_dry_run(overrides: list[str]) -> list[str]:
    """Its estimates are added up in this process."""
    if "compute.dry_run=true" not in overrides:
        return overrides
    return [
        *(word for word in overrides if not re.match(r"\+*hydra[./]launcher", word)),
        "hydra/launcher=basic",
    ]


def escaped(text: str) -> str:
    """OmegaConf would interpolate ${x}. Its resolvers, such as ${oc.env:HOME}, still work."""
    return re.sub(r"(\\*)\$\{(?!oc\.|hydra:)", r"\1\1\\${", text)


def as_typed(override: str) -> str:
    """Without the signs, quotes and encodings that were added for Hydra. Typed again, it means the same."""
    key, equals, value = override.removeprefix("++").partition("=")
    if encoded := re.fullmatch(rf"\$\{{{_RESOLVER}:(.*)\}}", value):
        return f"{key}={_typed(json.loads(unquote(encoded[1])))}"
    if "'" not in value or key not in {
        *_TEXT_KEYS,
        *_LIST_KEYS,
        *_LABEL_KEYS,
        *MAPPINGS,
        "selector.features",
    }:
        return key + equals + value
    parsed = OverridesParser.create().parse_override(override).value()
    is_bare_text = isinstance(parsed, str) and not (key in _LABEL_KEYS and parsed.startswith("["))
    return f"{key}={_unescaped(str(parsed)) if is_bare_text else _typed(parsed)}"


def _typed(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_typed(name)}:{_typed(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_typed, value))}]"
    text = _unescaped(str(value))
    if not re.search(r"[][{},:]|^\s|\s$", text):
        return text
    return f'"{text}"' if "'" in text else f"'{text}'"


def _unescaped(text: str) -> str:
    return re.sub(r"(\\*)\1\\\$\{", r"\1${", text)


@dataclass(frozen=True)
class _Command:
    defaults: Mapping[str, Any]
    # In a sweep, a comma outside brackets parts the values to try.
    is_sweep: bool
    features_are_names: bool

    def rewritten(self, word: str) -> str:
        override = _OVERRIDE.fullmatch(word)
        if override and override["prefix"] == "~":
            return word
        if word.startswith("-"):
            raise InputError(f"A run has no flag {word.partition('=')[0]}: its settings are KEY=VALUE words.")
        if not override or override["value"] is None:
            hint = suggestion(
                word, VERBS, "A file is dataset.path=FILE, and a value with spaces needs quotes."
            )
            raise InputError(f"{word!r} is neither KEY=VALUE nor a verb. {hint}")
        prefix, key, value = override.group("prefix", "key", "value")
        if key == "experiment":
            prefix = "+"
        elif key.startswith(_OPEN_GROUPS) or key in MAPPINGS:
            prefix = "++"
        elif not prefix and not key.startswith("hydra") and "@" not in key:
            self._require_known(key, value)
        return f"{prefix}{key}={self._value(key, value)}"

    def _require_known(self, key: str, value: str) -> None:
        """Hydra's own message would advise adding the key with a plus sign."""
        groups = {name: keys for name, keys in self.defaults.items() if isinstance(keys, Mapping)}
        group, _, name = key.partition(".")
        if group not in self.defaults:
            for home in (other for other, keys in groups.items() if key in keys):
                raise InputError(f"Unknown key {key}. Did you mean {home}.{key}?")
        check_keys({group: None}, list(self.defaults), "")
        if group in groups and name:
            check_keys({name: None}, list(groups[group]), f"{group}.")
        elif key == "dataset" and Path(value).suffix and Path(value).is_file():
            raise InputError(f"{key}={value} is not an option. For a file, write dataset.path=FILE.")
        elif group in groups and _NO_OPTION.fullmatch(value):
            raise InputError(f"{key}={value} is not an option. `cbsel list` shows those of {key}.")

    def _value(self, key: str, value: str) -> str:
        if value == "null" and key not in _COLUMN_KEYS:
            return value
        if key in _FOLDER_KEYS:
            return value if values.is_quoted(value) else _quoted(value)
        if key in MAPPINGS and (key not in _ALSO_MAPPINGS or value.startswith("{")):
            choices = values.split_outside_brackets(value, ",") if self.is_sweep else [value]
            return ",".join(_mapping(key, choice) for choice in choices)
        if key in _LIST_KEYS or (key == "selector.features" and self.features_are_names):
            choices = values.comma_separated(value) if self.is_sweep else [value]
            return ",".join(_literal(values.list_items(choice)) for choice in choices) or "[]"
        if key in _LABEL_KEYS:
            choices = values.comma_separated(value) if self.is_sweep else [value]
            return ",".join(_literal(_labels(choice)) for choice in choices)
        if key in _TEXT_KEYS:
            return _texts(values.comma_separated(value) if self._is_several_texts(key, value) else [value])
        if (
            key.endswith(("loss_function", "eval_metric"))
            and "=" in value
            and not value.startswith(("[", "{"))
        ):
            # CatBoost writes a loss's options with an equals sign.
            return _texts(values.comma_separated(value))
        if key == "dataset" and value.startswith("glob("):
            return _without_the_bare_file(value)
        if key == "analysis" and not self.is_sweep and not value.startswith("["):
            return f"[{value}]"
        return value

    def _is_several_texts(self, key: str, value: str) -> bool:
        """Not if the value is itself a comma, as a separator may be, or a file with one in its name."""
        if not self.is_sweep or not value.strip(", \t"):
            return False
        if key.endswith(".query"):
            return all(
                re.search(r"(?i)^\W*(select|with)\s.*\sfrom\s|\.sql$", own)
                for own in values.comma_separated(value)
            )
        return not (key in _PATH_KEYS and Path(value).expanduser().exists())


def _is_hydras(word: str) -> bool:
    """It takes the start of a long flag for the whole."""
    flag = word.partition("=")[0]
    return flag in _FLAGS or (flag.startswith("--") and any(own.startswith(flag) for own in _FLAGS))


def _is_value_of(flag: str, word: str) -> bool:
    return flag in _FLAGS_WITH_VALUE or (flag in _FLAGS_WITH_OPTIONAL_VALUE and "=" not in word)


def _mapping(key: str, text: str) -> str:
    if text == "null" or text.startswith("${"):
        return text
    mapping = values.mapping(key, text)
    # Hydra would merge a plain mapping into a saved config's list or text, and fail.
    if all(map(_PLAIN_KEY.fullmatch, mapping)) and key not in _ALSO_MAPPINGS:
        return _literal(mapping)
    encoded = quote(json.dumps(mapping), safe="").replace("~", "%7E")
    return f"${{{_RESOLVER}:{encoded}}}"


def _without_the_bare_file(glob: str) -> str:
    """`dataset=file` names no table, so a glob does not mean it."""
    patterns: Any = OverridesParser.create().parse_override(f"dataset={glob}").value()
    # Hydra cannot match a pattern that is in quotes.
    include, exclude = (
        ",".join(getattr(pattern, "text", pattern) for pattern in own)
        for own in (patterns.include, [*patterns.exclude, "file"])
    )
    return f"glob([{include}],exclude=[{exclude}])"


def _labels(text: str) -> list[str] | str:
    """One label may hold a comma, so only brackets make a list."""
    return values.list_items(text) if text.startswith("[") and text.endswith("]") else values.unquoted(text)


def _texts(choices: list[str]) -> str:
    return ",".join(_literal(values.unquoted(choice)) for choice in choices)


def _literal(value: dict[str, str] | list[str] | float | str) -> str:
    """The value in Hydra's grammar."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}:{_literal(own)}" for name, own in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_literal, value))}]"
    return _quoted(escaped(value)) if isinstance(value, str) else repr(value)


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
