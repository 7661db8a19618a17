"""Column names, and the patterns that match them."""

import fnmatch
import glob
import numbers
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from cbsel.core.errors import InputError
from cbsel.core.wording import suggestion
from cbsel.datasets.options import literal_hint


def matching(
    patterns: Iterable[str], names: Sequence[str], key: str, spared: Collection[str] = ()
) -> list[str]:
    """The columns that a list names. `*` matches any text, unless a column has exactly that name.

    No pattern matches a `spared` column, such as the target.
    """
    found, known = [], set(names)
    for pattern in map(clean_name, patterns):
        if pattern in known:
            found.append(pattern)
        elif "*" not in pattern:
            hint = literal_hint(pattern) or suggestion(pattern, names)
            raise InputError(f"{key} names {pattern!r}, which is not a column. {hint}")
        elif matches := columns_like(pattern, [name for name in names if name not in spared]):
            found += matches
        else:
            raise InputError(
                f"{key} has the pattern {pattern!r}, which matches no column. {suggestion(pattern, names)}"
            )
    return list(dict.fromkeys(found))


def named_columns(chosen: Iterable[str | int] | None, names: list[str], parameter: str) -> list[str]:
    """Columns given by name, pattern or position, as names."""
    found = []
    for item in as_list(chosen):
        if isinstance(item, numbers.Integral) and not isinstance(item, bool):
            if not 0 <= int(item) < len(names):
                raise InputError(f"{parameter} position {item} is out of range for {len(names)} columns.")
            found.append(names[int(item)])
        elif matches := columns_like(str(item), names):
            found += matches
        else:
            problem = "matches no column" if "*" in str(item) else "is not a column"
            raise InputError(f"{parameter} names {item!r}, which {problem}. {suggestion(item, names)}")
    return found


def columns_like(pattern: str, names: list[str]) -> list[str]:
    """`*` matches any text, unless a column has exactly that name."""
    if pattern in names or "*" not in pattern:
        return [pattern] if pattern in names else []
    only_stars = glob.escape(pattern).replace("[*]", "*")
    return [name for name in names if fnmatch.fnmatchcase(name, only_stars)]


def as_list(given: Iterable[Any] | None) -> list[Any]:
    """One name stands for a list of it."""
    if isinstance(given, str):
        return [given]
    return [] if given is None else list(given)


def clean_name(name: object) -> str:
    return str(name).strip().lstrip("\ufeff")
