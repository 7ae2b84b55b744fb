"""Small JSON files that say what a step saw and did, with a format version."""

import json
from typing import Any

from brimstone.core.errors import InputError
from brimstone.core.files import StrPath, atomic_output, check_input
from brimstone.core.version import VERSION

SUMMARY_FORMAT = 1


def write_summary(content: dict[str, Any], path: StrPath) -> None:
    stamped = {"format": SUMMARY_FORMAT, "brimstone": VERSION, **content}
    with atomic_output(path) as unfinished:
        unfinished.write_text(json.dumps(stamped, indent=1, default=str, allow_nan=False))


def read_summary(path: StrPath) -> dict[str, Any]:
    """What `write_summary` was given, with tuples as lists and paths as text."""
    try:
        content = json.loads(check_input(path).read_bytes())
        version, writer = content.pop("format"), content.pop("brimstone")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            path, "this is not a summary from brimstone", "Run the step that wrote it again."
        ) from error
    if version != SUMMARY_FORMAT:
        raise InputError(path, f"it was written by brimstone {writer}", "Upgrade brimstone.")
    return content
