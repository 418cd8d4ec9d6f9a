"""A file for each command: the only place where the other packages meet."""
