# Select on all rows; the verdict comes from repeating everything inside outer folds.
method: nested
