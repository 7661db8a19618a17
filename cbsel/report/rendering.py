"""The template environment. Everything is escaped, so names from the data stay text."""

import re
from functools import cache
from itertools import groupby
from typing import Any

import jinja2
from markupsafe import Markup, escape

from cbsel.core.wording import first_sentence, number, shell_word
from cbsel.report.names import FIGURE_NAMES, status_word

# A longer run of characters may wrap, but only between its words.
LONGEST_UNBROKEN = 24
_BETWEEN_WORDS = re.compile(r"(?<=[_./,=:])(?=[^\W\d])|(?<=[a-z])(?=[A-Z])|(?<=[^\W_]{32})(?=[^\W_]{8})")
_ACRONYMS = {"iv", "psi", "vif"}


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def heading(name: object) -> str:
    """A column's name as words. A chain's prefix that repeats the statistic is said once."""
    if str(name) in FIGURE_NAMES:
        return FIGURE_NAMES[str(name)]
    words = (word for word, _ in groupby(str(name).split("_")))
    return " ".join(word.upper() if word in _ACRONYMS else word for word in words)


def breakable(text: str) -> Markup:
    if max(map(len, str(text).split(" "))) <= LONGEST_UNBROKEN:
        return escape(text)
    pieces = (_BETWEEN_WORDS.split(w) if len(w) > LONGEST_UNBROKEN else [w] for w in str(text).split(" "))
    return Markup(" ").join(map(Markup("<wbr>").join, pieces))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cbsel.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "number": number,
        "shell_words": lambda words: " ".join(map(shell_word, words)),
        "heading": heading,
        "first_sentence": first_sentence,
        "breakable": breakable,
        "status_word": status_word,
    }
    return environment
