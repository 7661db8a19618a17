"""The smallest set: the selector, its elimination path, its curve, and trades for cheaper columns."""
