"""A study's samples side by side, read one range at a time from their stores."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath
from brimstone.core.workers import Workers
from brimstone.genome.contexts import BOTTOM, CG, CONTEXT_NAMES
from brimstone.genome.intervals import inside
from brimstone.genome.reference import LONGEST_CONTIG, Reference
from brimstone.methylome.exclusions import read_exclusions
from brimstone.methylome.lanes import Lane, open_lanes
from brimstone.methylome.sites import SiteBlock, SiteCounts, context_codes
from brimstone.methylome.strands import LONGEST_RUN, find_gs, is_among, union

# Rows of all samples together that are held while sites are counted for partitions.
_SURVEY_ROWS = 1 << 23


class Partition(NamedTuple):
    chrom: str
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Cohort:
    """Holds paths and names, not counts, so it can be sent to workers."""

    samples: tuple[str, ...]
    context: str
    contigs: tuple[str, ...]  # with a site in any sample, in the reference's or in natural order
    scratch: Path
    notes: tuple[str, ...]  # how each file was read
    lanes: tuple[Lane, ...]
    excluded: Mapping[str, tuple[Int64s, Int64s]]  # starts and ends

    def select(self, samples: Iterable[str]) -> "Cohort":
        """Those samples, in that order. A site has the same position in any selection."""
        return replace(self, samples=tuple(samples))

    def without(self, contigs: Iterable[str]) -> "Cohort":
        unwanted = set(contigs)
        return replace(self, contigs=tuple(it for it in self.contigs if it not in unwanted))

    def load(self, chrom: str, start: int = 0, end: int | None = None) -> SiteCounts:
        """The sites in a half-open range that any sample covers."""
        position, blocks = self._read(chrom, start, LONGEST_CONTIG if end is None else end)
        methylated = np.zeros((position.size, len(self.samples)), np.uint32)
        coverage = np.zeros_like(methylated)
        for column, sample in enumerate(self.samples):
            if not (own := blocks.pop(sample, None)):
                continue
            row = np.searchsorted(position, np.concat([block.position for block in own]))
            hits = np.bincount(row, np.concat([it.methylated for it in own]), position.size)
            misses = np.bincount(row, np.concat([it.unmethylated for it in own]), position.size)
            if (hits + misses).max(initial=0) >= 2**32:
                raise OptionError(f"The lanes of {sample} have over 2^32 reads at one site.")
            methylated[:, column], coverage[:, column] = hits, hits + misses
        return SiteCounts(chrom, position, methylated, coverage)

    def partitions(self, most_sites: int, workers: Workers | None = None) -> list[Partition]:
        """Ranges of 1 to `most_sites` sites that hold every site, cut at the widest gaps."""
        cut = partial(self._cut_contig, most_sites=most_sites)
        rows = dict(self._totals(self._lanes()).group_by("chrom").agg(pl.sum("sites")).iter_rows())
        # Two strands that are not pooled after all may make two sites of one.
        needs_survey = [
            it for it in self.contigs if 2 * rows.get(it, 0) > most_sites or it in self.excluded
        ]
        surveyed = dict(
            zip(needs_survey, (workers or Workers(1)).map(cut, needs_survey), strict=True)
        )
        return [
            partition
            for chrom in self.contigs
            if rows.get(chrom)
            for partition in (surveyed[chrom] if chrom in surveyed else [self._whole(chrom)])
        ]

    def contig_totals(self) -> pl.DataFrame:
        """Each sample's sites, methylated calls and coverage on each contig, with no scan.

        Excluded regions count. Of a sample's lanes, the one with the most sites gives their number.
        """
        totals = (
            self._totals(self._lanes())
            .group_by("sample", "chrom")
            .agg(pl.max("sites"), pl.sum("methylated", "coverage"))
        )
        samples = pl.DataFrame({"sample": self.samples}, schema={"sample": pl.String})
        contigs = pl.DataFrame({"chrom": self.contigs}, schema={"chrom": pl.String})
        grid = samples.join(contigs, how="cross", maintain_order="left_right")
        return grid.join(totals, ["sample", "chrom"], "left", maintain_order="left").fill_null(0)

    def _lanes(self) -> list[Lane]:
        samples = set(self.samples)
        return [lane for lane in self.lanes if lane.sample in samples]

    def _totals(self, lanes: list[Lane]) -> pl.DataFrame:
        return pl.concat([lane.totals(CONTEXT_NAMES.index(self.context)) for lane in lanes])

    def _whole(self, chrom: str) -> Partition:
        return Partition(chrom, 0, max(lane.end(chrom) for lane in self._lanes()))

    def _read(self, chrom: str, start: int, end: int) -> tuple[Int64s, dict[str, list[SiteBlock]]]:
        """The sites in a range, and each sample's rows, with those of a CpG moved to its C."""
        context, samples = CONTEXT_NAMES.index(self.context), set(self.samples)
        # Telling strands takes every sample's evidence, so that all selections agree.
        lanes = self.lanes if any(lane.lacks_strands for lane in self.lanes) else self._lanes()
        margin = LONGEST_RUN + 2
        read = [(it, it.read(chrom, start - margin, end + margin, context)) for it in lanes]
        found = [(lane, block) for lane, block in read if block]
        del read
        if context == CG:
            _move_to_cs(found)
        blocks: dict[str, list[SiteBlock]] = {}
        for lane, block in found:
            if lane.sample in samples:
                block = block.take(slice(*np.searchsorted(block.position, [start, end])))
                if chrom in self.excluded:
                    block = block.take(~inside(block.position, *self.excluded[chrom]))
                blocks.setdefault(lane.sample, []).append(block)
        return union(block.position for own in blocks.values() for block in own), blocks

    def _cut_contig(self, chrom: str, most_sites: int) -> list[Partition]:
        cuts, waiting = [0], np.empty(0, np.int64)
        for position in self._survey(chrom):
            waiting = np.concat([waiting, position])
            while waiting.size > most_sites:
                least = (most_sites + 1) // 2
                gaps = np.diff(waiting[least - 1 : most_sites + 1])
                taken = most_sites - int(gaps[::-1].argmax())  # the last of the widest
                cuts.append(int(waiting[taken]))
                waiting = waiting[taken:]
        if not waiting.size:
            return []
        ends = [*cuts[1:], self._whole(chrom).end]
        return [Partition(chrom, start, end) for start, end in zip(cuts, ends, strict=True)]

    def _survey(self, chrom: str) -> Iterator[Int64s]:
        """The positions of a contig's sites, a window at a time."""
        rows = _SURVEY_ROWS // len(self.lanes)
        windows = max((lane.windows(chrom, rows) for lane in self.lanes), key=len)
        starts = [start for start, _ in windows]
        for start, end in zip(starts, [*starts[1:], LONGEST_CONTIG], strict=True):
            yield self._read(chrom, start, end)[0]


def _move_to_cs(found: list[tuple[Lane, SiteBlock]]) -> None:
    """Move each row on the G of a CpG to its C. Lanes with strands show those without where."""
    for at, (lane, block) in enumerate(found):
        if not lane.lacks_strands:
            found[at] = lane, block._replace(position=block.position - (block.strand == BOTTOM))
    if any(lane.lacks_strands for lane, _ in found):
        known = union(block.position for lane, block in found if not lane.lacks_strands)
        unknown = union(block.position for lane, block in found if lane.lacks_strands)
        gs = unknown[find_gs(unknown, known)]
        for at, (lane, block) in enumerate(found):
            if lane.lacks_strands:
                moved = block.position - is_among(block.position, gs)
                found[at] = lane, block._replace(position=moved)


def open_cohort(
    counts: Mapping[str, Sequence[StrPath]],
    *,
    context: str = "CG",
    reference: Reference | None = None,
    exclude: StrPath | Sequence[StrPath] | None = None,
    layout: str | None = None,
    scratch: Path,
    workers: Workers | None = None,
) -> Cohort:
    """Put samples side by side. `counts` maps each sample to the files of its lanes.

    Tables become stores in `scratch`, which must outlive the cohort; stores are used in place.
    `exclude` holds BED files and names of contigs. Spike-in controls are always left out.
    """
    context_codes([context])
    lanes, contigs, notes = open_lanes(
        counts, context, reference, layout, scratch, workers or Workers.local()
    )
    known = [*contigs, *(name for lane in lanes for name in lane.contigs())]
    unwanted, excluded = read_exclusions(
        exclude or (), [*known, *(reference.names if reference else ())]
    )
    cohort = Cohort(tuple(counts), context, contigs, scratch, notes, lanes, excluded)
    if contigs and set(contigs) <= unwanted:
        raise OptionError("--exclude leaves no contig. Exclude fewer.")
    return cohort.without(unwanted)
