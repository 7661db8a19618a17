"""A run's list and model on new rows, and the scikit-learn estimators."""
