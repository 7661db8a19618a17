# Bundled with scikit-learn.
name: diabetes
