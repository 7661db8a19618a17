"""Keeps passwords from Hydra, which prints its arguments and saves them, as its launchers do.

Hydra gets each URL without its password. The whole URL reaches the jobs in the environment.
"""

import json
import os
import re
from collections.abc import Sequence

from cbsel.cli.vocabulary import VERBS
from cbsel.core.passwords import WITHHELD, safe_url, withheld_urls, withhold, without_passwords

_STORAGE = re.compile(r"(\+{0,2}tune\.storage=)(.+)", re.DOTALL)
# A password may hold a comma too, so a sweep's values part only where another one plainly starts.
_NEXT_VALUE = re.compile(r""",\s*(?=['"]?[\w+]+://|null(?:,|$))|(?<=^null),""")
_TABLE = re.compile(r"(\+{0,2}dataset\.(?:test_)?path=)(.*://.*)", re.DOTALL)
_COLUMN_NAMES = re.compile(r"\+{0,2}dataset\.[\w.]+=")
# YAML folds a long value onto deeper lines.
_STORAGE_LINE = re.compile(r"^( *)(storage(?=: )|(?:test_)?path(?=: .*://)): (.+(?:\n\1 .+)*)", re.MULTILINE)


def withhold_passwords(arguments: Sequence[str]) -> list[str]:
    urls: dict[str, str] = {}

    def withheld(typed: str) -> str:
        url = _unquoted(typed)
        shown = _shown(url)
        if shown == url:
            return typed
        while urls.setdefault(shown, url) != url:
            shown += "*"
        return f"'{shown}'"

    def safe_word(previous: str, word: str) -> str:
        if storage := _STORAGE.fullmatch(word):
            return storage[1] + ",".join(map(withheld, _NEXT_VALUE.split(storage[2])))
        if table := _TABLE.fullmatch(word):
            return table[1] + ",".join(withhold(_unquoted(url)) for url in _NEXT_VALUE.split(table[2]))
        if _COLUMN_NAMES.match(word) or "--query" in (previous, word.partition("=")[0]):
            return word
        # No other key can use a password, but a mistyped one would show it.
        return withhold(word) if arguments[0] in VERBS else without_passwords(word)

    os.environ[WITHHELD] = "{}"
    words = list(map(safe_word, ["", *arguments], arguments))
    os.environ[WITHHELD] = json.dumps(withheld_urls() | urls)
    return words


def withheld_url(shown: object) -> str | None:
    """The URL that was typed, if `shown` stands for one."""
    return withheld_urls().get(str(shown))


def safe_yaml(config: str) -> str:
    """For a printed config, whose URL may come from a file."""

    def safe_line(line: re.Match[str]) -> str:
        url = _unquoted(" ".join(line[3].split()))
        return line[0] if _shown(url) == url else f"{line[1]}{line[2]}: {json.dumps(_shown(url))}"

    return _STORAGE_LINE.sub(safe_line, config)


def _shown(url: str) -> str:
    names_no_url = re.fullmatch(r"null|\$\{[\w.:]+\}", url)
    return url if names_no_url else safe_url(url).text


def _unquoted(text: str) -> str:
    """A password may hold a quote, so this is not `values.unquoted`."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
