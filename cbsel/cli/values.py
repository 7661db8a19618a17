"""Reads lists and mappings as people type them, where a name may hold spaces, brackets or any other sign."""

import re
from typing import Any

from cbsel.core.errors import InputError

# One item of a list: quoted, or text whose commas are all inside brackets.
_ITEM = re.compile(r"""\s*('[^']*'|"[^"]*"|(?:\([^()]*\)|\[[^][]*\]|[^,])+)\s*(?:,|$)""")
# Quoted text that is a whole name, or else one character.
_TOKEN = re.compile(r"""(?<![^\s[{,:])(?:'[^']*'|"[^"]*")(?=\s*(?:[]},:]|$))|.""", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_DEPTH_CHANGE = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}

COSTS, NA_VALUES, TIME_FORMAT = "dataset.costs", "dataset.na_values", "dataset.time_format"
# The keys that take a mapping, each with an example.
MAPPINGS = {
    "dataset.blocks": "{bureau:[score_*,n_loans]}",
    COSTS: "{bureau:2.5,income:0.1}",
    "dataset.rows": "{term:[36 months],grade:[A,B]}",
    "dataset.test.rows": "{year:{from:2026}}",
    NA_VALUES: "{age:[-7,-8]}",
    "dataset.test.na_values": "{age:[-7,-8]}",
    TIME_FORMAT: "{issued:excel,born:%d/%m/%Y}",
    "dataset.test.time_format": "{issued:excel,born:%d/%m/%Y}",
}


def comma_separated(text: str) -> list[str]:
    """`a, 'b,c', d (1,2)` has three items. They keep their quotes."""
    return [item.strip() for item in _ITEM.findall(text)]


def list_items(text: str) -> list[str]:
    """The names in `[a,b]` or `a,b`."""
    return [unquoted(item) for item in comma_separated(_inside(text, "[]"))]


def mapping(key: str, text: str) -> dict[str, Any]:
    """Lists by name, as in `{bureau:[a,b]}`, costs, as in `{bureau:2.5}`, or the formats of dates."""
    body = _inside(text, "{}")
    entries = [split_outside_brackets(entry, ":") for entry in split_outside_brackets(body, ",") if entry]
    if body == text or any(len(entry) < 2 for entry in entries):
        raise InputError(f'Cannot read {key}={text}. Write it as "{key}={MAPPINGS[key]}", with those quotes.')
    found: dict[str, Any] = {}
    has_formats = key.endswith("time_format")
    for entry in entries:
        # The last colon ends the name, which may hold others. A format starts at its first code, and has colons too.
        start = next((place for place, own in enumerate(entry) if has_formats and place and "%" in own), -1)
        name, value = unquoted(":".join(entry[:start])), ":".join(entry[start:])
        if name in found:
            raise InputError(f"{key} names {name!r} twice. Give it once.")
        if key.endswith("rows") and value.startswith("{"):
            found[name] = _range(key, value)
        else:
            found[name] = (
                unquoted(value) if has_formats else _price(value) if key == COSTS else _members(value)
            )
    return found


def split_outside_brackets(text: str, separator: str) -> list[str]:
    parts = [""]
    depth = 0
    for token in _TOKEN.findall(text):
        depth += _DEPTH_CHANGE.get(token, 0)
        if token == separator and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def is_quoted(text: str) -> bool:
    quote = text[:1]
    return len(text) > 1 and quote in "'\"" and text.endswith(quote) and quote not in text[1:-1]


def unquoted(text: str) -> str:
    return text[1:-1] if is_quoted(text) else text


def _inside(text: str, brackets: str) -> str:
    return text[1:-1] if text[:1] + text[-1:] == brackets else text


def _range(key: str, text: str) -> dict[str, str]:
    """An end may be a time, with colons of its own."""
    ends = [end.partition(":") for end in split_outside_brackets(_inside(text, "{}"), ",")]
    if not all(side.strip() in ("from", "to") and value for side, _, value in ends):
        raise InputError(f"Cannot read the range {text} in {key}. Write it as {{from:2023,to:2025}}.")
    return {side.strip(): unquoted(value.strip()) for side, _, value in ends}


def _members(text: str) -> list[str]:
    return [unquoted(name) for name in split_outside_brackets(_inside(text, "[]"), ",") if name]


def _price(text: str) -> float | str:
    """Text that is no number goes on to the check of the costs, which names it."""
    return float(text) if _NUMBER.fullmatch(text) else text
