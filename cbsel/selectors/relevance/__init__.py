"""The relevance test: the selector, its search, and the signals that the columns are tested against."""
