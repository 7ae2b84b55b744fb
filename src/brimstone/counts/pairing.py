"""What the files of a cohort show together about their CpGs when there is no reference."""

from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from brimstone.core.arrays import Int64s
from brimstone.core.errors import InputError
from brimstone.core.progress import warn
from brimstone.core.workers import Workers
from brimstone.counts.batches import LONGEST_RUN, SiteBatch
from brimstone.counts.sites import UNKNOWN_STRAND, SiteBlock
from brimstone.counts.store import open_store, write_store
from brimstone.counts.stored_file import Ranges, StoredFile, in_windows
from brimstone.counts.strands import MOST_NEIGHBOURS_IF_MERGED, find_gs, union
from brimstone.formats.bed import inside
from brimstone.genome.contexts import BOTTOM, CG, POOLED
from brimstone.genome.loci import (
    is_among,
    on_each_contig,
)

_PROBE_ROWS = 1 << 15
_WINDOW_ROWS = 1 << 20
_SITES_TO_JUDGE = 50


def compare_files(files: list[StoredFile], contigs: list[str]) -> list[StoredFile]:
    """On the first sites of some contigs: refuse shifted files, and mark those without strands."""
    ranges = in_windows(files, contigs, _PROBE_ROWS)[0]
    probes = [file.read(ranges) for file in files]
    densest = max(range(len(files)), key=lambda at: probes[at].position.size)
    standard = _cytosines(probes[densest])
    for file, probe in zip(files, probes, strict=True):
        _check_overlap(file, probe, files[densest], standard)
    every = union(probe.position for probe in probes)
    return [
        replace(file, lacks_strands=file.store.lacks_strands or _unmerged(probe, every))
        for file, probe in zip(files, probes, strict=True)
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


def _check_overlap(file: StoredFile, probe: SiteBlock, other: StoredFile, standard: Int64s) -> None:
    # In place, both cytosines of a CpG meet their like. Shifted by one, only one of them does.
    own = _cytosines(probe)
    in_place, late, early = (is_among(own + step, standard).sum() for step in (0, -1, 1))
    # A sparse table's rows are on either strand, so half of them fit a shift each way.
    if abs(late - early) > 0.4 * in_place + _SITES_TO_JUDGE and max(late, early) > 1.4 * in_place:
        raise InputError(
            file.source,
            f"its CpGs lie one base {'after' if late > early else 'before'} those of "
            f"{other.source.name}, so one of the two may count from 0 and not from 1",
            "Give --reference, or name the layout with --layout (report-zero, dss-zero).",
        )
    is_deep = probe.coverage.sum() > 3 * probe.position.size
    if is_deep and own.size > 20 * _SITES_TO_JUDGE and in_place < 0.1 * own.size:
        warn(
            f"{file.source.name} shares few CpGs with {other.source.name}. "
            "Are they from one genome build? --reference would tell."
        )


def find_bottom_strands(
    files: list[StoredFile], contigs: tuple[str, ...], path: Path, workers: Workers
) -> StoredFile:
    """Store the positions at which the rows of files that lack strands are on the G of a CpG."""
    windows = in_windows(files, contigs, _WINDOW_ROWS)
    found = workers.track("Pairing strands", partial(_find_gs, files), windows)
    write_store(chain.from_iterable(map(SiteBatch.blocks, found)), path, None, ["CG"], {})
    return StoredFile("", path, open_store(path), CG)


def _find_gs(files: list[StoredFile], ranges: Ranges) -> SiteBatch:
    wider = ranges.widened(LONGEST_RUN + 2, LONGEST_RUN + 2)
    stranded = (file.read(wider) for file in files if not file.lacks_strands)
    known_cs = union(block.position - (block.strand == BOTTOM) for block in stranded)
    key = union(file.read(wider).position for file in files if file.lacks_strands)
    gs = key[
        find_gs(key, known_cs)
        & inside(key, on_each_contig(ranges.start), on_each_contig(ranges.end))
    ]
    strand, context = np.full(gs.size, BOTTOM, np.int8), np.full(gs.size, CG, np.uint8)
    no_reads = np.zeros(gs.size, np.uint32)
    return SiteBatch(ranges.chroms, SiteBlock("", gs, strand, context, no_reads, no_reads))
