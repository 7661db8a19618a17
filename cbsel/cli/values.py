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

COSTS, NA_VALUES = "dataset.costs", "dataset.na_values"
# The keys that take a mapping, each with an example.
MAPPINGS = {
    "dataset.blocks": "{bureau:[score_*,n_loans]}",
    COSTS: "{bureau:2.5,income:0.1}",
    "dataset.rows": "{term:[36 months],grade:[A,B]}",
    NA_VALUES: "{age:[-7,-8]}",
    "dataset.test.na_values": "{age:[-7,-8]}",
}


def comma_separated(text: str) -> list[str]:
    """`a, 'b,c', d (1,2)` has three items. They keep their quotes."""
    return [item.strip() for item in _ITEM.findall(text)]


def list_items(text: str) -> list[str]:
    """The names in `[a,b]` or `a,b`."""
    return [unquoted(item) for item in comma_separated(_inside(text, "[]"))]


def mapping(key: str, text: str) -> dict[str, Any]:
    """Lists by name, as in `{bureau:[a,b]}`, or costs, as in `{bureau:2.5}`."""
    body = _inside(text, "{}")
    entries = [split_outside_brackets(entry, ":") for entry in split_outside_brackets(body, ",") if entry]
    if body == text or any(len(entry) < 2 for entry in entries):
        raise InputError(f'Cannot read {key}={text}. Write it as "{key}={MAPPINGS[key]}", with those quotes.')
    found: dict[str, Any] = {}
    # The last colon ends the name, which may hold others.
    for entry in entries:
        name = unquoted(":".join(entry[:-1]))
        if name in found:
            raise InputError(f"{key} names {name!r} twice. Give it once.")
        found[name] = _price(entry[-1]) if key == COSTS else _members(entry[-1])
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


def _members(text: str) -> list[str]:
    return [unquoted(name) for name in split_outside_brackets(_inside(text, "[]"), ",") if name]


def _price(text: str) -> float | str:
    """Text that is no number goes on to the check of the costs, which names it."""
    return float(text) if _NUMBER.fullmatch(text) else text
