# Select on all rows; no scoring.
method: none
