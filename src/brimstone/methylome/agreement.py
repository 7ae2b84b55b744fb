"""Compares files on one stretch of CpGs, for what no single file shows without a reference."""

from pathlib import Path

import numpy as np

from brimstone.core.arrays import Int64s
from brimstone.core.errors import InputError
from brimstone.genome.contexts import BOTTOM, POOLED
from brimstone.methylome.sites import UNKNOWN_STRAND, SiteBlock
from brimstone.methylome.strands import MOST_NEIGHBOURS_IF_MERGED, is_among, union

_SITES_TO_JUDGE = 50


def compare_coordinates(paths: list[Path], blocks: list[SiteBlock]) -> list[bool]:
    """Refuse files that are shifted by one, and find sparse ones that only seemed to be merged."""
    every = union(block.position for block in blocks)
    doubted = [_seems_unmerged(block, every) for block in blocks]
    cytosines = [_cytosines(block) for block in blocks]
    if blocks:
        densest = max(range(len(blocks)), key=lambda at: cytosines[at].size)
        for path, own in zip(paths, cytosines, strict=True):
            _refuse_shift(path, own, paths[densest], cytosines[densest])
    return doubted


def _seems_unmerged(block: SiteBlock, every: Int64s) -> bool:
    """Merged rows are on Cs, which other files' rows often follow but seldom precede."""
    if not (block.strand == POOLED).all():
        return False
    preceded, followed = (is_among(block.position + step, every).mean() for step in (-1, 1))
    return bool(preceded > MOST_NEIGHBOURS_IF_MERGED and preceded > 0.5 * followed)


def _cytosines(block: SiteBlock) -> Int64s:
    """The cytosines that a block implies: both of a CpG, wherever the strand is known."""
    known = block.strand != UNKNOWN_STRAND
    partner = np.where(block.strand == BOTTOM, -1, 1)
    return union([block.position, (block.position + partner)[known]])


def _refuse_shift(path: Path, own: Int64s, other_path: Path, other: Int64s) -> None:
    # In place, both cytosines of a CpG meet their like. Shifted by one, only one of them does.
    in_place, *shifted = (is_among(own + step, other).sum() for step in (0, -1, 1))
    if max(shifted) > 1.4 * in_place + _SITES_TO_JUDGE:
        raise InputError(
            path,
            f"its CpGs lie one base {'after' if shifted[0] > shifted[1] else 'before'} those of "
            f"{other_path.name}, so one file counts from 0 where it was taken to count from 1",
            "Give --reference, or name its layout with --layout (report-zero, dss-zero).",
        )
