# A regularised linear, logistic or Cox model scores each list, and the report shows its effects.
name: linear
