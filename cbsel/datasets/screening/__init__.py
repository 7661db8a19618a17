"""The check before fitting: columns that cannot be features, and hazards."""
