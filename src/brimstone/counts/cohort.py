"""A study's samples side by side, read one range at a time from their stores."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Float32s, Int32s, Int64s, UInt32s
from brimstone.core.errors import OptionError
from brimstone.core.wording import listed
from brimstone.core.workers import Workers
from brimstone.counts.batches import grouped, rows_between
from brimstone.counts.sites import SiteCounts, is_new
from brimstone.counts.stored_file import Partition, Ranges, StoredFile, common_windows, in_windows
from brimstone.counts.strand_agreement import SURE, contradiction
from brimstone.counts.strands import narrowed, union
from brimstone.formats.bed import inside
from brimstone.genome.contexts import BOTTOM, CG
from brimstone.genome.loci import (
    contig_of,
    is_among,
    on_each_contig,
    position_of,
    to_loci,
)
from brimstone.genome.reference import LONGEST_CONTIG

_SURVEY_ROWS = 1 << 20
_WINDOW_CELLS = 1 << 21
_GROUPED_SITES = 125_000  # enough to spread a shard's overhead; more would leave workers idle


class Shard(NamedTuple):
    """One partition, or several small ones, for `load_all`."""

    number: int
    partitions: tuple[Partition, ...]
    sites: int  # roughly

    @property
    def chroms(self) -> tuple[str, ...]:
        return tuple(it.chrom for it in self.partitions)


class _FileSites(NamedTuple):
    """One file's distinct sites in some ranges, in as few bytes as can be."""

    sample: str
    key: Int32s | Int64s
    methylated: UInt32s
    coverage: UInt32s
    contradiction: Float32s | None  # between the strands, where they must agree


@dataclass(frozen=True, eq=False)
class Cohort:
    """Holds paths and names, not counts, so it can be sent to workers."""

    samples: tuple[str, ...]
    context: str
    contigs: tuple[str, ...]  # with a site in any sample, in the reference's or in natural order
    scratch: Path
    notes: tuple[str, ...]  # how each file was read
    files: tuple[StoredFile, ...]
    bottom_strands: StoredFile | None  # where the rows of files that lack strands are on a G
    excluded: Mapping[str, tuple[Int64s, Int64s]]  # starts and ends
    strands_must_agree: bool = False  # CpGs whose strands contradict each other then have no reads

    def select(self, samples: Iterable[str]) -> "Cohort":
        """Those samples, in that order. A site has the same position in any selection."""
        samples = dict.fromkeys(samples)
        if unknown := samples.keys() - self.samples:
            raise OptionError(f"There is no sample {listed(sorted(unknown))}.")
        files = tuple(file for file in self.files if file.sample in samples)
        return replace(self, samples=tuple(samples), files=files)

    def without(self, contigs: Iterable[str]) -> "Cohort":
        unwanted = set(contigs)
        return replace(self, contigs=tuple(it for it in self.contigs if it not in unwanted))

    def has_sites(self) -> bool:
        """Whether exclusions leave any site. It reads only until it meets one."""
        return any(sites.key.size for ranges in self.windows() for sites in self._read(ranges))

    def load(self, chrom: str, start: int = 0, end: int | None = None) -> SiteCounts:
        """The sites in a half-open range that any sample covers."""
        return self.load_all([Partition(chrom, start, LONGEST_CONTIG if end is None else end)])[0]

    def load_all(self, partitions: Sequence[Partition]) -> list[SiteCounts]:
        """`load` for up to a million ranges at once, which is far quicker on small contigs."""
        ranges = Ranges.of(partitions)
        _, key, methylated, coverage = self.load_together(ranges)
        position, firsts = position_of(key), key.searchsorted(on_each_contig(ranges.start)).tolist()
        return [
            SiteCounts(chrom, position[first:last], methylated[first:last], coverage[first:last])
            for chrom, (first, last) in zip(ranges.chroms, pairwise([*firsts, None]), strict=True)
        ]

    def windows(self) -> list[Ranges]:
        """All contigs in order, in pieces for `load_columns`, found with no scan."""
        rows = min(_WINDOW_CELLS // len(self.samples), _SURVEY_ROWS)
        return in_windows(self.files, self.contigs, rows)

    def load_together(self, ranges: Ranges) -> SiteCounts:
        """The sites of some ranges as one table, whose loci number the ranges."""
        locus, columns = self.load_columns(ranges)
        shape = locus.size, len(self.samples)
        methylated, coverage = np.empty(shape, np.uint32), np.empty(shape, np.uint32)
        for number, column in enumerate(columns):
            methylated[:, number], coverage[:, number] = column
        return SiteCounts("", locus, methylated, coverage)

    def load_columns(self, ranges: Ranges) -> tuple[Int64s, Iterator[UInt32s]]:
        """Those loci, and each sample's methylated reads and coverage at them in turn."""
        found: dict[str, list[_FileSites]] = {sample: [] for sample in self.samples}
        for sites in self._read(ranges):
            found[sites.sample].append(sites)
        locus = union(sites.key for own in found.values() for sites in own)
        places, numbers = locus.astype(np.float64), np.arange(locus.size, dtype=np.float64)

        doubt = np.zeros(locus.size, np.float32)
        for sites in (it for own in found.values() for it in own):
            if sites.contradiction is not None and sites.key.size:
                doubt[np.interp(sites.key, places, numbers).astype(np.int64)] += sites.contradiction
        doubtful = np.flatnonzero(doubt > SURE)

        def add_up(sample: str) -> UInt32s:
            hits, reads = column = np.zeros((2, locus.size), np.uint32)
            for at, (_, key, methylated, coverage, own_doubt) in enumerate(found.pop(sample)):
                if not key.size:
                    continue
                # Three times as fast as searchsorted: it starts from the last row found.
                rows = np.interp(key, places, numbers).astype(np.int64)
                if own_doubt is not None:
                    methylated, coverage = (
                        it * (own_doubt <= SURE) for it in (methylated, coverage)
                    )
                if at:
                    methylated, coverage = methylated + hits[rows], coverage + reads[rows]
                    if (coverage < reads[rows]).any():
                        raise OptionError(
                            f"The files of {sample} have over 2^32 reads at one site."
                        )
                hits[rows], reads[rows] = methylated, coverage
            column[:, doubtful] = 0
            return column

        return locus, map(add_up, self.samples)

    def partitions(self, most_sites: int, workers: Workers | None = None) -> list[Partition]:
        """Ranges of 1 to `most_sites` sites that hold every site, cut at the widest gaps."""
        workers, sizes = workers or Workers(1), self._most_sites()
        contigs = [chrom for chrom in self.contigs if sizes.get(chrom)]
        large = [it for it in contigs if sizes[it] > most_sites]
        found = workers.track("Dividing the genome", partial(self._find_cuts, most_sites), large)
        cuts = dict(zip(large, found, strict=True))
        masked = [it for it in contigs if it in self.excluded and it not in cuts]
        wholes = ((Partition(it, 0, LONGEST_CONTIG), sizes[it]) for it in masked)
        for emptied in workers.map(self._emptied, map(Ranges.of, grouped(wholes, _SURVEY_ROWS))):
            cuts |= {chrom: [] for chrom in emptied}
        return [
            Partition(chrom, *ends)
            for chrom, extent in zip(contigs, self._extents(contigs), strict=True)
            for ends in pairwise([*cuts.get(chrom, [0]), extent])
        ]

    def shards(self, most_sites: int, workers: Workers | None = None) -> list[Shard]:
        """The partitions, with those of small contigs together."""
        partitions = self.partitions(most_sites, workers)
        parts = Counter(it.chrom for it in partitions)
        fullest = dict(file_totals(self.files).group_by("chrom").agg(pl.max("sites")).iter_rows())
        # Samples that cover different sites have more together than any has alone. So a group is
        # filled by half, and the parts of a cut contig count as at least half full.
        sizes = {
            chrom: max(min(fullest[chrom] // count, most_sites), most_sites // 2 * (count > 1))
            for chrom, count in parts.items()
        }
        room = min(most_sites, _GROUPED_SITES) // 2
        groups = grouped(((it, sizes[it.chrom]) for it in partitions), room)
        return [
            Shard(number, tuple(group), sum(sizes[it.chrom] for it in group))
            for number, group in enumerate(groups)
        ]

    def stretches(self, chrom: str, rows: int) -> list[Partition]:
        """A contig in parts of roughly so many rows a sample, found with no scan."""
        *others, last = common_windows(self.files, chrom, rows)
        return [*others, last._replace(end=self.extent(chrom))]

    def extent(self, chrom: str) -> int:
        """Just past a contig's last covered site."""
        return self._extents([chrom])[0]

    def contig_totals(self) -> pl.DataFrame:
        """Each sample's sites, methylated calls and coverage on each contig, with no scan.

        Excluded regions count. Of a sample's files, the one with the most sites gives their number.
        """
        totals = (
            file_totals(self.files)
            .group_by("sample", "chrom")
            .agg(pl.max("sites"), pl.sum("methylated", "coverage"))
        )
        samples = pl.DataFrame({"sample": self.samples}, schema={"sample": pl.String})
        contigs = pl.DataFrame({"chrom": self.contigs}, schema={"chrom": pl.String})
        grid = samples.join(contigs, how="cross", maintain_order="left_right")
        return grid.join(totals, ["sample", "chrom"], "left", maintain_order="left").fill_null(0)

    def _most_sites(self) -> dict[str, int]:
        """How many sites each contig may have."""
        # Doubled, since rows that a store counts as one CpG may stay apart in the cohort.
        return dict(file_totals(self.files).group_by("chrom").agg(2 * pl.sum("sites")).iter_rows())

    def _extents(self, chroms: Sequence[str]) -> list[int]:
        return np.max([file.ends(chroms) for file in self.files], axis=0).tolist()

    def _read(self, ranges: Ranges) -> Iterator[_FileSites]:
        """Each file's sites in some ranges, with a CpG's strands pooled at its C."""
        with_gs, excluded = ranges.widened(0, 1), self._excluded_keys(ranges)
        edges = on_each_contig(ranges.start), on_each_contig(np.maximum(ranges.start, ranges.end))
        gs = self.bottom_strands.read(with_gs) if self.bottom_strands else None
        for file in self.files:
            block = file.read(with_gs)
            key = block.position
            if gs and file.lacks_strands:
                key = key - is_among(key, gs.position)
            elif file.context == CG:
                key = key - (block.strand == BOTTOM)
            by_strand = key, block.methylated, block.coverage
            key, methylated, coverage = _add_pairs(*by_strand)
            rows = rows_between(*key.searchsorted(edges))
            if excluded.size:
                rows = np.flatnonzero(inside(key, *edges) & ~inside(key, *excluded))
            has_pairs = self.strands_must_agree and key.size < block.position.size
            doubt = contradiction(*by_strand)[rows] if has_pairs else None
            yield _FileSites(
                file.sample, narrowed(key[rows]), methylated[rows], coverage[rows], doubt
            )

    def _excluded_keys(self, ranges: Ranges) -> Int64s:
        """The starts and the ends of the regions that are excluded on the ranges' contigs."""
        spans = (
            to_loci(number, np.array(self.excluded[chrom]))
            for number, chrom in enumerate(ranges.chroms)
            if chrom in self.excluded
        )
        return np.hstack([np.empty((2, 0), np.int64), *spans])

    def _emptied(self, contigs: Ranges) -> set[str]:
        """Those of some whole contigs of which every site is excluded."""
        left = union(contig_of(sites.key.astype(np.int64)) for sites in self._read(contigs))
        return set(contigs.chroms).difference(contigs.chroms[number] for number in left)

    def _find_cuts(self, most_sites: int, chrom: str) -> list[int]:
        """The starts of a contig's partitions."""
        cuts, waiting = [0], np.empty(0, np.int64)
        for window in self.stretches(chrom, _SURVEY_ROWS):
            position = union(sites.key for sites in self._read(Ranges.of([window])))
            waiting = np.concat([waiting, position])
            while waiting.size > most_sites:
                gaps = np.diff(waiting[(most_sites - 1) // 2 : most_sites + 1])
                taken = most_sites - int(gaps[::-1].argmax())  # up to the last of the widest
                cuts.append(int(waiting[taken]))
                waiting = waiting[taken:]
        return cuts if waiting.size else []


def _add_pairs(
    position: Int64s, methylated: UInt32s, coverage: UInt32s
) -> tuple[Int64s, UInt32s, UInt32s]:
    """Add up neighbouring rows of one position, of which there are at most two."""
    first = np.flatnonzero(is_new(position))
    if first.size == position.size:
        return position, methylated, coverage
    last = np.append(first[1:], position.size) - 1
    has_second = last > first
    return (
        position[first],
        methylated[first] + methylated[last] * has_second,
        coverage[first] + coverage[last] * has_second,
    )


def file_totals(files: Iterable[StoredFile]) -> pl.DataFrame:
    return pl.concat([file.totals() for file in files])
