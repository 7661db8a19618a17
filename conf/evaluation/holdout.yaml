# Select on most rows; the verdict comes from the rest.
method: holdout
