"""Each reason once, with the columns that share it. Reasons that differ only in their figures are one."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

_FIGURE = re.compile(r"(?<![\w.])([-+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?%?)(?!\w)")


def shared_reasons(
    reasons: Iterable[tuple[str, str]], columns: Collection[str]
) -> list[tuple[list[str], str]]:
    """From each column's name and reason. A figure that varies becomes a range, as in "Ranked 8 to 15".

    A reason may name one of the `columns`, and a figure in such a name is no figure.
    """
    with_figures = [name for name in columns if _FIGURE.search(name)]
    groups: dict[tuple[str, ...], list[tuple[str, list[str]]]] = defaultdict(list)
    for name, reason in reasons:
        names_one = any(
            re.search(rf"(?<!\w){re.escape(own)}(?!\w)", reason) for own in with_figures if own in reason
        )
        pieces = [reason] if names_one else _FIGURE.split(reason)
        groups[tuple(pieces[::2])].append((name, pieces[1::2]))
    shared = []
    for words, members in groups.items():
        names, figures = zip(*members, strict=True)
        ranges = map(_range, zip(*figures, strict=True))
        text = "".join(word + figure for word, figure in zip(words, [*ranges, ""], strict=True))
        shared.append((list(names), text))
    return shared


def _range(figures: Sequence[str]) -> str:
    low, *_, high = sorted([*figures, figures[0]], key=lambda text: float(re.sub("[,%]", "", text)))
    return low if low == high else f"{low} to {high}"
