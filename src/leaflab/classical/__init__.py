"""Hand-made features with scikit-learn classifiers, saved as plain arrays."""
