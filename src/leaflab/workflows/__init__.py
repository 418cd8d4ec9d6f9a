"""A file for each command: the only place where the other packages meet."""

from leaflab.importing import preload

preload("torch", "pandas")
