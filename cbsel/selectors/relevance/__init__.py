"""The relevance test: the selector, and the looks that it takes at the columns."""
