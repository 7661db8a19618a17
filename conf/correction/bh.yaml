# Benjamini and Hochberg: bounds the expected share of false selections.
method: bh
