"""How well CatBoost does with a set of features, and the verdict on a selection."""
