"""Tables, splits, shuffles and statistics. Nothing here knows a model."""
