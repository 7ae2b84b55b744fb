"""Helpers that smoothing and the DMR methods share."""

from collections.abc import Callable, Iterator, Sequence

from brimstone.core.progress import progress
from brimstone.core.workers import Item, Result, Workers


def tracked(
    task: str, workers: Workers, function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """`workers.map`, with its progress shown."""
    with progress(task, len(items)) as advance:
        for result in workers.map(function, items):
            advance(1)
            yield result


def site_width(context: str) -> int:
    """Bases from a site's position to the end of a region that it closes: a CpG keeps its G."""
    return 2 if context == "CG" else 1
