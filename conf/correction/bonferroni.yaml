# Bounds the chance of any false selection.
method: bonferroni
