"""How well a model does with a set of features, and the verdict on a selection."""
