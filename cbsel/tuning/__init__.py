"""Searches a selector's settings with Optuna, scoring each selected set by cross-validation."""
