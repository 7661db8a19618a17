"""The target with its roles, and all that a statistic or a model may ask of them."""
