"""Catches a bgzip file that was cut between two of its blocks, and so is still sound gzip."""

import os
import re
from pathlib import Path

from brimstone.core.bgzf import END_OF_FILE
from brimstone.core.errors import InputError

_BGZF_START = re.compile(rb"(?s)\x1f\x8b\x08\x04.{8}BC")


def check_bgzip_end(path: Path) -> None:
    """Refuse a bgzip file without its end mark. Other files, and pipes, pass."""
    if not path.is_file():
        return
    with path.open("rb") as stream:
        if not _BGZF_START.match(stream.read(len(END_OF_FILE))):
            return
        stream.seek(max(stream.seek(0, os.SEEK_END) - len(END_OF_FILE), 0))
        if stream.read() != END_OF_FILE:
            cause = "the file is cut short: it lacks the mark with which bgzip ends a file"
            raise InputError(path, cause, "Copy or download the file again.")
