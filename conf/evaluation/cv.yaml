# Select on all rows; only an optimistic CV score.
method: cv
