"""The values that the user says mean missing, in every column or in some."""

from collections.abc import Mapping, Sequence

from cbsel.datasets.names import columns_like

EVERY_COLUMN = "*"

# As `dataset.na_values` gives them: a list for every column, or lists by a column's name or a pattern.
MissingCodes = Sequence[str] | Mapping[str, Sequence[str]]


def by_column(*layers: MissingCodes) -> dict[str, list[str]]:
    """The codes of all the layers."""
    joined: dict[str, list[str]] = {}
    for layer in filter(None, layers):
        named = layer if isinstance(layer, Mapping) else {EVERY_COLUMN: layer}
        for pattern, codes in named.items():
            joined[pattern] = list(dict.fromkeys([*joined.get(pattern, ()), *codes]))
    return joined


def codes_in(column: str, given: MissingCodes) -> list[str]:
    if not isinstance(given, Mapping):
        return list(given)
    return [
        code for pattern, codes in given.items() if columns_like(pattern.strip(), [column]) for code in codes
    ]
