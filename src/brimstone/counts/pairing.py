"""What the lanes of a cohort show together about their CpGs when there is no reference."""

from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from brimstone.core.arrays import Int64s
from brimstone.core.errors import InputError
from brimstone.core.progress import warn
from brimstone.core.workers import Workers
from brimstone.counts.batches import LONGEST_RUN, SiteBatch, keys
from brimstone.counts.lane import Lane, Ranges, in_windows
from brimstone.counts.sites import UNKNOWN_STRAND, SiteBlock
from brimstone.counts.store import open_store, write_store
from brimstone.counts.strands import MOST_NEIGHBOURS_IF_MERGED, find_gs, union
from brimstone.formats.bed import inside
from brimstone.genome.contexts import BOTTOM, CG, POOLED
from brimstone.genome.loci import is_among

_PROBE_ROWS = 1 << 15
_WINDOW_ROWS = 1 << 20
_SITES_TO_JUDGE = 50


def compare_lanes(lanes: list[Lane], contigs: list[str]) -> list[Lane]:
    """On the first sites of some contigs: refuse shifted lanes, and mark those without strands."""
    ranges = in_windows(lanes, contigs, _PROBE_ROWS)[0]
    probes = [lane.read(ranges) for lane in lanes]
    densest = max(range(len(lanes)), key=lambda at: probes[at].position.size)
    standard = _cytosines(probes[densest])
    for lane, probe in zip(lanes, probes, strict=True):
        _check_overlap(lane, probe, lanes[densest], standard)
    every = union(probe.position for probe in probes)
    return [
        replace(lane, lacks_strands=lane.store.lacks_strands or _unmerged(probe, every))
        for lane, probe in zip(lanes, probes, strict=True)
    ]


def _unmerged(block: SiteBlock, every: Int64s) -> bool:
    """Whether a table only seemed merged, being too sparse to cover both strands of a CpG.

    Merged rows are on Cs, which the rows of other tables often follow but seldom precede.
    """
    if not block.position.size or (block.strand != POOLED).any():
        return False
    preceded, followed = (is_among(block.position + step, every).mean() for step in (-1, 1))
    return bool(preceded > MOST_NEIGHBOURS_IF_MERGED and preceded > 0.5 * followed)


def _cytosines(block: SiteBlock) -> Int64s:
    """The cytosines that a block implies: both of a CpG, wherever the strand is known."""
    partner = block.position + np.where(block.strand == BOTTOM, -1, 1)
    return union([block.position, partner[block.strand != UNKNOWN_STRAND]])


def _check_overlap(lane: Lane, probe: SiteBlock, other: Lane, standard: Int64s) -> None:
    # In place, both cytosines of a CpG meet their like. Shifted by one, only one of them does.
    own = _cytosines(probe)
    in_place, late, early = (is_among(own + step, standard).sum() for step in (0, -1, 1))
    # A sparse table's rows are on either strand, so half of them fit a shift each way.
    if abs(late - early) > 0.4 * in_place + _SITES_TO_JUDGE and max(late, early) > 1.4 * in_place:
        raise InputError(
            lane.source,
            f"its CpGs lie one base {'after' if late > early else 'before'} those of "
            f"{other.source.name}, so one of the two may count from 0 and not from 1",
            "Give --reference, or name the layout with --layout (report-zero, dss-zero).",
        )
    is_deep = (probe.methylated + probe.unmethylated).sum() > 3 * probe.position.size
    if is_deep and own.size > 20 * _SITES_TO_JUDGE and in_place < 0.1 * own.size:
        warn(
            f"{lane.source.name} shares few CpGs with {other.source.name}. "
            "Are they from one genome build? --reference would tell."
        )


def find_bottom_strands(
    lanes: list[Lane], contigs: tuple[str, ...], path: Path, workers: Workers
) -> Lane:
    """Store the positions at which the rows of lanes that lack strands are on the G of a CpG."""
    windows = in_windows(lanes, contigs, _WINDOW_ROWS)
    found = workers.track("Pairing strands", partial(_find_gs, lanes), windows)
    write_store(chain.from_iterable(map(SiteBatch.blocks, found)), path, None, ["CG"], {})
    return Lane("", path, open_store(path), CG)


def _find_gs(lanes: list[Lane], ranges: Ranges) -> SiteBatch:
    wider = ranges.widened(LONGEST_RUN + 2, LONGEST_RUN + 2)
    stranded = (lane.read(wider) for lane in lanes if not lane.lacks_strands)
    known_cs = union(block.position - (block.strand == BOTTOM) for block in stranded)
    key = union(lane.read(wider).position for lane in lanes if lane.lacks_strands)
    gs = key[find_gs(key, known_cs) & inside(key, keys(ranges.start), keys(ranges.end))]
    strand, context = np.full(gs.size, BOTTOM, np.int8), np.full(gs.size, CG, np.uint8)
    no_reads = np.zeros(gs.size, np.uint32)
    return SiteBatch(ranges.chroms, SiteBlock("", gs, strand, context, no_reads, no_reads))
