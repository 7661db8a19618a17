"""The command that was meant by one in another tool's spelling, such as `cbsel loans.csv --target bad`."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from cbsel.core.addresses import scheme_of
from cbsel.core.wording import shell_word
from cbsel.datasets.options import COLUMN_LIST_KEYS
from cbsel.job.config.parsing import defaults
from cbsel.job.config.spelling import key_for

_LISTS = {*(f"dataset.{key}" for key in COLUMN_LIST_KEYS), "selector.features", "analysis"}
_FOLDER_NAMES = ("o", "out", "output", "output_dir", "out_dir", "dir")
# Other tools open with one of these.
_IDLE_VERBS = ("run", "select", "fit")


def right_run(words: Sequence[str], flags: Sequence[str]) -> str | None:
    """For a run or a sweep. `flags` are Hydra's own, with their values. None if some word has no meaning."""
    words = words[1:] if words[0] in _IDLE_VERBS else words
    given = _named_values(words)
    selector = next((values[0] for name, values in given if name in ("selector", "method") and values), None)
    overrides: dict[str, str] = {}
    for name, values in given:
        key = _key_of(name, values, selector) if name else _key_of_a_bare(values[0], overrides)
        if key is None:
            return None
        value = ",".join(values) if key in _LISTS else " ".join(values) or "true"
        overrides[key] = f"[{value}]" if key in _LISTS and not value.startswith("[") else value
    if "dataset.path" in overrides and "dataset.target" not in overrides and selector != "vif":
        overrides["dataset.target"] = "COLUMN"
    right = [f"{key}={value}" for key, value in overrides.items()]
    return None if right == list(words) else _command([*flags, *right])


def right_verb(words: Sequence[str], flags: Collection[str]) -> str | None:
    """For a verb that takes these flags, if one is written as a config key or with underscores."""
    right = []
    for previous, word in zip(["", *words], words, strict=False):
        name, equals, value = word.partition("=")
        flag = "--" + name.lstrip("-").rpartition(".")[2].replace("_", "-")
        is_a_key = equals and previous not in flags and not Path(word).exists()
        if flag in flags and name != flag and (word.startswith("--") or is_a_key):
            right += [flag, value] if value not in ("", "true") else [flag]
        else:
            right.append(word)
    return None if right == list(words) else _command(right)


def _command(words: Sequence[str]) -> str:
    return " ".join(["cbsel", *map(shell_word, words)])


def _named_values(words: Sequence[str]) -> list[tuple[str, list[str]]]:
    """A flag takes the words that follow it, up to a table's name. Any other word has no name."""
    given: list[tuple[str, list[str]]] = []
    is_open = False
    for word in words:
        if named := re.fullmatch(r"-{0,2}([+~]*[A-Za-z_][\w./@-]*)=(.*)", word, re.DOTALL):
            given.append((named[1], [named[2]]))
            is_open = False
        elif re.match(r"--?[A-Za-z]", word):
            given.append((word.lstrip("-"), []))
            is_open = True
        elif is_open and not (given[-1][1] and _is_a_table(word)):
            given[-1][1].append(word)
        else:
            given.append(("", [word]))
    return given


def _key_of(name: str, values: Sequence[str], selector: str | None) -> str | None:
    if name == "dataset" and values and _is_a_table(values[0]):
        return "dataset.path"
    if name.replace("-", "_") in _FOLDER_NAMES:
        return "hydra.run.dir"
    group, _, inner = name.partition(".")
    known = defaults().get(group)
    is_open = group in ("selector", "catboost", "scorer") or (
        isinstance(known, dict) and inner.split(".")[0] in known
    )
    if is_open or name.startswith(("+", "~", "hydra", "experiment")):
        return name
    return key_for(inner or group, selector)


def _key_of_a_bare(word: str, overrides: Collection[str]) -> str | None:
    """The table comes first, and then its target."""
    if _is_a_table(word):
        return None if "dataset.path" in overrides else "dataset.path"
    return "dataset.target" if list(overrides) == ["dataset.path"] else None


def _is_a_table(word: str) -> bool:
    return bool(scheme_of(word) or re.search(r"\.[A-Za-z]\w*$|/", word))
