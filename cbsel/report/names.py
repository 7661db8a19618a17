"""The one name that people see for each status and figure. The files keep their released keys."""

from cbsel.table.selection import STATUSES

STATUS_WORDS = dict(zip(STATUSES, ("kept", "undecided", "dropped", "excluded"), strict=True))
FIGURE_NAMES = {
    "n_features": "features kept",
    "search_score": "CV score",
    "test_score": "unseen score",
    "test_score_all": "unseen score, all",
}
FIGURE_NAMES |= {
    f"{key}_std": f"{FIGURE_NAMES[key]}, std" for key in ("n_features", "search_score", "test_score")
}


def status_word(status: str) -> str:
    """Any other text stays as it is."""
    return STATUS_WORDS.get(status, status)
