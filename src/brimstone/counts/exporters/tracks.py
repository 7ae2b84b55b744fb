"""Writes what `run` hands over: each sample's coverage file and tracks, and the groups' tracks."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.workers import Workers
from brimstone.counts.batches import in_batches
from brimstone.counts.cohort import Cohort
from brimstone.counts.exporters.text_formats import bismark_coverage
from brimstone.counts.exporters.writers import BATCH_ROWS, writing_text
from brimstone.counts.sites import context_codes, keep_contexts
from brimstone.counts.store import open_store
from brimstone.counts.stored_file import Ranges
from brimstone.counts.strands import pool_cpgs
from brimstone.formats.bigwig import writing_bigwig

Samples = Sequence[str]


def export_store(store: Path, context: str, coverage: Path, level: Path, depth: Path) -> None:
    """Write one context as Bismark coverage and as tracks of percent and depth, in one pass."""
    opened, codes = open_store(store), context_codes([context])
    blocks = (keep_contexts(block, codes) for block in opened.blocks())
    with (
        writing_text(coverage, "cov", bismark_coverage) as write_rows,
        writing_bigwig(level, opened.contig_lengths()) as levels,
        writing_bigwig(depth, opened.contig_lengths()) as depths,
    ):
        for batch in in_batches(blocks, BATCH_ROWS):
            write_rows(batch)
            sites = pool_cpgs(batch.sites)
            levels.add(batch.contigs, sites.position, 100.0 * sites.methylated / sites.coverage)
            depths.add(batch.contigs, sites.position, sites.coverage)


def write_group_tracks(
    cohort: Cohort,
    *,
    means: Mapping[Path, Samples],
    differences: Mapping[Path, tuple[Samples, Samples]],
    workers: Workers,
) -> None:
    """Write groups' mean percent methylation, and case minus control, in one pass.

    At each site, a group's mean is that of its samples that have reads there.
    """
    lengths = dict.fromkeys(cohort.contigs, 0)
    for file in cohort.files:
        own = file.store.contig_lengths()
        for name, length in lengths.items():
            lengths[name] = max(length, own.get(file.own_names.get(name, name), 0))
    groups = {
        tuple(it) for it in (*means.values(), *(it for pair in differences.values() for it in pair))
    }
    windows = cohort.windows()
    found = workers.track("Writing the groups' tracks", partial(_means, cohort, groups), windows)
    with ExitStack() as opened:
        tracks = {
            it: opened.enter_context(writing_bigwig(it, lengths)) for it in (*means, *differences)
        }
        for ranges, (locus, mean) in zip(windows, found, strict=True):
            for path, samples in means.items():
                tracks[path].add(ranges.chroms, locus, mean[tuple(samples)])
            for path, (case, control) in differences.items():
                tracks[path].add(ranges.chroms, locus, mean[tuple(case)] - mean[tuple(control)])


def _means(
    cohort: Cohort, groups: set[tuple[str, ...]], ranges: Ranges
) -> tuple[Int64s, dict[tuple[str, ...], Floats]]:
    locus, columns = cohort.load_columns(ranges)
    sums = {group: np.zeros((2, locus.size), np.float32) for group in groups}
    for sample, (methylated, coverage) in zip(cohort.samples, columns, strict=True):
        for group, (percent, covered) in sums.items():
            if sample in group:
                percent += 100.0 * methylated / np.maximum(coverage, 1)
                covered += coverage > 0
    return locus, {group: it / np.where(n, n, np.nan) for group, (it, n) in sums.items()}
