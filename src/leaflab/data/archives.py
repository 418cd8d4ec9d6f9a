"""Zipped data sets, unpacked into the cache."""

import zipfile
import zlib
from pathlib import Path

from leaflab.data.cache import cached, file_state
from leaflab.errors import LeaflabError, first_line

MAX_UNPACKED_BYTES = 200 * 10**9


def unpack(archive: Path) -> Path:
    try:
        with zipfile.ZipFile(archive) as opened:
            size = sum(member.file_size for member in opened.infolist())
            if size > MAX_UNPACKED_BYTES:
                raise LeaflabError(
                    f"{archive} unpacks to {size / 1e9:.0f} GB, over the limit of "
                    f"{MAX_UNPACKED_BYTES / 1e9:.0f} GB. Unpack it yourself and give its folder."
                )
            # extractall drops ".." and drive names, and stops at each member's declared size.
            return cached("archive", file_state(archive), opened.extractall, needs=size)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise LeaflabError(f"{archive} cannot be unpacked: {first_line(error)}.") from None
