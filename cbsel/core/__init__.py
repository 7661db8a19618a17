"""Tables, roles, splits, shuffles, findings and settings. Nothing here knows a model."""
