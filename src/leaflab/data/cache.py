"""The folder for everything that can be made again, and its size limit."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from leaflab import __version__
from leaflab.errors import LeaflabError

DEFAULT_LIMIT_GB = 50
_IN_USE_SECONDS = 3600


def cache_folder() -> Path:
    return Path(os.environ.get("LEAFLAB_CACHE") or user_cache_path("leaflab")).expanduser()


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:20]


def file_state(path: str | Path) -> tuple[str, int, int, int]:
    """Return what changes when a file is edited or replaced."""
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path for each of 50,000 photos is slow
    except OSError:
        return str(path), 0, 0, 0
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def cached(kind: str, key: object, build: Callable[[Path], None], needs: int = 0) -> Path:
    """Return the entry for `key`. One process builds it, in `needs` bytes, while others wait."""
    root = cache_folder().absolute() / "entries"
    root.mkdir(parents=True, exist_ok=True)
    entry = root / f"{kind}-{digest([__version__, key])}"
    with FileLock(f"{entry}.lock"):
        if not entry.is_dir():
            scratch = entry.with_suffix(".part")
            shutil.rmtree(scratch, ignore_errors=True)
            _make_room(root, needs)
            scratch.mkdir()
            try:
                build(scratch)
                scratch.rename(entry)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
        entry.touch()
    return entry


def _make_room(root: Path, needs: int) -> None:
    """Delete the least recently used entries until the new one fits under the limit."""
    limit = float(os.environ.get("LEAFLAB_CACHE_GB", DEFAULT_LIMIT_GB)) * 1e9
    entries = []
    for entry in filter(Path.is_dir, root.iterdir()):
        with suppress(FileNotFoundError):  # Another process may be moving or deleting it.
            size = sum(file.stat().st_size for file in entry.rglob("*"))
            entries.append((entry.stat().st_mtime, size, entry))
    excess = sum(size for _, size, _ in entries) + needs - limit
    for used, size, entry in sorted(entries):
        if excess > 0 and time.time() - used > _IN_USE_SECONDS:
            with suppress(Timeout), FileLock(entry.with_suffix(".lock"), timeout=0):
                # Renamed first, so that a half-deleted entry is never taken for a whole one.
                shutil.rmtree(entry.rename(entry.with_suffix(".part")))
                excess -= size
    if needs > shutil.disk_usage(root).free:
        raise LeaflabError(
            f"The cache needs {needs / 1e9:.1f} GB more, and the disk that holds {root} has less. "
            "Free some space, or set LEAFLAB_CACHE to a folder on another disk."
        )
