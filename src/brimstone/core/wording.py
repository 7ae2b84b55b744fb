"""Lists as a reader would say them."""

from collections.abc import Sequence


def listed(names: Sequence[str], most: int = 6) -> str:
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1:,} others"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
