"""A regularised linear model as a scorer: its terms, and their training."""
