"""Importing large libraries sooner."""

import gc
import sys
from importlib import import_module


def preload(*names: str) -> None:
    """Import with the garbage collector at rest, which else takes a quarter of the time."""
    missing = [name for name in names if name not in sys.modules]
    if not missing or not gc.isenabled():
        return
    gc.disable()
    try:
        for name in missing:
            import_module(name)
    finally:
        gc.freeze()  # This pair moves the new objects to the oldest generation without a walk.
        gc.unfreeze()
        gc.enable()
