"""Sites of many contigs together, with loci for positions, so that tiny contigs go in bulk."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from brimstone.core.arrays import Int64s
from brimstone.counts.sites import SiteBlock, is_new, join_blocks
from brimstone.genome.loci import (
    by_contig,
    contig_of,
    position_of,
)

Item = TypeVar("Item")

# Longer runs of consecutive positions are not paired, so may be parted.
LONGEST_RUN = 200


class SiteBatch(NamedTuple):
    contigs: Sequence[str]  # by number; some may have no site here
    sites: SiteBlock  # with loci for positions

    @property
    def contig(self) -> Int64s:
        return contig_of(self.sites.position)

    @property
    def position(self) -> Int64s:
        return position_of(self.sites.position)

    def blocks(self) -> Iterator[SiteBlock]:
        """A block for each contig that has sites."""
        contig, sites = self.contig, self.sites._replace(position=self.position)
        starts = np.flatnonzero(is_new(contig)).tolist()
        for start, end in pairwise([*starts, contig.size]):
            yield SiteBlock._make(
                [self.contigs[contig[start]], *(it[start:end] for it in sites[1:])]
            )


def rows_between(starts: Int64s, ends: Int64s) -> Int64s | slice:
    """The rows of some half-open ranges, in their order."""
    if (starts[1:] == ends[:-1]).all():
        return slice(starts[0], ends[-1])
    sizes = ends - starts
    return np.arange(sizes.sum()) + np.repeat(ends - np.cumsum(sizes), sizes)


def grouped(sized: Iterable[tuple[Item, int]], most: int) -> Iterator[list[Item]]:
    """Items in lists whose sizes add up to `most` or less. A larger item stands alone."""
    group: list[Item] = []
    held = 0
    for item, size in sized:
        if group and held + size > most:
            yield group
            group, held = [], 0
        group.append(item)
        held += size
    if group:
        yield group


def in_batches(blocks: Iterable[SiteBlock], rows: int) -> Iterator[SiteBatch]:
    """Batches of about so many sites, which part no CpG."""
    pieces = _with_whole_runs(_in_pieces(blocks, rows))
    for group in grouped(((piece, piece.position.size) for piece in pieces), rows):
        numbers: dict[str, int] = {}
        contig = np.array([numbers.setdefault(piece.chrom, len(numbers)) for piece in group])
        sites, sizes = join_blocks(group), np.array([piece.position.size for piece in group])
        key = by_contig(contig, sizes, sites.position)
        yield SiteBatch(list(numbers), sites._replace(position=key))


def _in_pieces(blocks: Iterable[SiteBlock], rows: int) -> Iterator[SiteBlock]:
    for block in blocks:
        size = block.position.size
        for start in range(0, size, rows):
            yield block if size <= rows else block.take(slice(start, start + rows))


def _with_whole_runs(blocks: Iterable[SiteBlock]) -> Iterator[SiteBlock]:
    """The same sites, in blocks that part no run of consecutive positions."""
    held: SiteBlock | None = None
    for block in blocks:
        if held and held.chrom == block.chrom:
            apart = np.diff(block.position[: LONGEST_RUN + 2], prepend=held.position[-1]) != 1
            # Only what continues the held block's last run moves over to it.
            moved = int(apart.argmax()) if apart.any() else apart.size
            if moved:
                held = join_blocks([held, block.take(slice(moved))])
                block = block.take(slice(moved, None))
            if not block.position.size:
                continue
        if held:
            yield held
        held = block
    if held:
        yield held
