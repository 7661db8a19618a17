# Bounds the chance of any false selection, and is never stricter than bonferroni.
method: holm
