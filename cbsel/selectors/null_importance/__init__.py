"""Null importance: the selector, and its scores and p-values."""
