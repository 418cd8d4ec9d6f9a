"""Many runs on the same folds, and their tables: `compare` and `reproduce`."""
