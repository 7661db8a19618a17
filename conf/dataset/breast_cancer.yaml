# Bundled with scikit-learn.
name: breast_cancer
