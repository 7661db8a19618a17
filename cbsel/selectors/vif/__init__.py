"""Variance inflation: the selector, and the models that measure it."""
