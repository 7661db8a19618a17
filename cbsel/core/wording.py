"""The phrases and number formats that messages share."""

import difflib
import math
import re
import shlex
from collections.abc import Iterable
from typing import Any


def listing(items: Iterable[object], most: int = 6) -> str:
    """Quote the first few items and count the rest."""
    texts = [repr(str(item)) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def suggestion(name: object, choices: Iterable[object], otherwise: str | None = None) -> str:
    """A sentence with the choice nearest to `name`. If none is near: `otherwise`, or else the choices."""
    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    if otherwise is not None:
        return otherwise
    return f"Choose from {listing(by_folded.values(), most=12)}." if by_folded else "There is none to choose."


def list_override(key: str, names: Iterable[str]) -> str:
    """As it is typed in a shell."""
    items = (f"'{name}'" if "," in name else name for name in names)
    return shell_word(f"{key}=[{','.join(items)}]")


def shell_word(word: str) -> str:
    """Double quotes serve in bash, zsh and cmd.exe alike, unless the word has a sign that bash would expand in them."""
    quoted = shlex.quote(word)
    return quoted if quoted == word or re.search(r'["$`\\!]', word) else f'"{word}"'


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: Any, digits: int = 4, signed: bool = False) -> str:
    """A few significant digits, or a whole number with its thousands separated."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return str(value)
    sign = "+" if signed else ""
    return f"{value:{sign},.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:{sign}.{digits}g}"


def first_sentence(text: str) -> tuple[str, str]:
    """And the rest."""
    first, *rest = re.split(r"(?<=\.) (?=[A-Z])", text, maxsplit=1)
    return first, "".join(rest)
