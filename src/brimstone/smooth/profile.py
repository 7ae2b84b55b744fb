"""One sample's smoothed levels as a table: for each site, or for each of the user's regions."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from brimstone.core.arrays import Floats, Int64s, UInt32s
from brimstone.core.errors import InputError, OptionError
from brimstone.core.files import StrPath, check_output, scratch_folder
from brimstone.core.progress import say, warn
from brimstone.core.workers import Workers
from brimstone.counts.batches import grouped
from brimstone.counts.cohort import Cohort, Partition
from brimstone.counts.opening import open_cohort
from brimstone.counts.sites import SiteCounts
from brimstone.counts.strands import union
from brimstone.formats.bed import read_intervals, rename_contigs
from brimstone.formats.tables import write_table
from brimstone.genome.contexts import EVERY_CONTEXT, TOP, site_width
from brimstone.genome.cytosines import find_cytosines
from brimstone.genome.reference import Reference, load_reference
from brimstone.smooth.curve import PARTITION_SITES, fit_curve
from brimstone.smooth.settings import ProfileSettings

_SUMS = ("sites", "methylated", "coverage", "covered", "raw_level", "smoothed", "level")


def smooth_counts(
    counts: StrPath, *, output: StrPath | None = None, threads: int | None = None, **options: Any
) -> pl.DataFrame | Path:
    """Smooth a table of counts. Returns the levels, or with `output` the file that holds them.

    The options are those of `brimstone smooth`, such as window_sites=70 or regions="genes.bed".
    """
    settings = ProfileSettings(**options)
    if output:
        output = check_output(output, filter(None, [counts, settings.regions, settings.reference]))
    regions = read_intervals(settings.regions) if settings.regions else None
    reference = load_reference(settings.reference) if settings.reference else None
    workers = Workers.local(threads)
    with scratch_folder(Path(output).parent if output else None) as scratch:
        cohort = open_cohort(
            {"Counts": [counts]},
            context=settings.context,
            reference=reference,
            layout=settings.layout,
            scratch=scratch,
            workers=workers,
        )
        shards = [shard.partitions for shard in cohort.shards(PARTITION_SITES, workers)]
        if not shards:
            raise InputError(counts, f"no {settings.context} site is covered", "Check --context.")
        if reference and settings.all_sites:
            shards = [part for shard in shards for part in _split_by_length(shard, reference)]
        ends = {it.chrom: it.end for shard in shards for it in shard}
        profile = _Profile(cohort, settings, reference, ends)
        tables = _with_tally(workers.track("Smoothing", profile.smooth, shards), settings)
        if regions is not None:
            tables = [_summarise(tables, regions, cohort.contigs)]
        if not output:
            return pl.concat(tables)
        write_table(tables, output)
    say(f"Wrote the levels to {output}.")
    return Path(output)


def _split_by_length(
    shard: tuple[Partition, ...], reference: Reference
) -> Iterable[tuple[Partition, ...]]:
    """A panel's few covered sites fit one shard, but all sites of its chromosomes don't."""
    sized = ((it, int(reference.lengths[reference.contig_numbers[it.chrom]])) for it in shard)
    return map(tuple, grouped(sized, PARTITION_SITES))


@dataclass(frozen=True)
class _Profile:
    cohort: Cohort
    settings: ProfileSettings
    reference: Reference | None
    ends: dict[str, int]  # of each contig's last partition

    def smooth(self, shard: tuple[Partition, ...]) -> pl.DataFrame:
        fits = list(map(self._fit, shard, self.cohort.load_all(shard)))
        contig = np.repeat(np.arange(len(fits)), [len(fit[0]) for fit in fits])
        position, methylated, coverage, logit, error = map(np.concatenate, zip(*fits, strict=True))
        del fits
        margin = NormalDist().inv_cdf((1 + self.settings.confidence) / 2) * error
        columns = {
            "chrom": pl.Series([it.chrom for it in shard]).gather(contig),
            "start": position,
            "end": position + site_width(self.settings.context),
            "level": expit(logit),
            "lower": expit(logit - margin),
            "upper": expit(logit + margin),
            "logit_se": error,
            "raw_level": methylated / np.where(coverage, coverage, np.nan),
            "methylated": methylated,
            "coverage": coverage,
        }
        return pl.DataFrame(columns, nan_to_null=True)

    def _fit(
        self, partition: Partition, counts: SiteCounts
    ) -> tuple[Int64s, UInt32s, UInt32s, Floats, Floats]:
        """The sites to list, their methylated reads and coverage, their logits and errors."""
        position, reads = counts.position, np.hstack([counts.methylated, counts.coverage]).T
        if self.reference and self.settings.all_sites:
            position = union([position, self._reference_sites(self.reference, partition)])
            seen, reads = reads, np.zeros((2, len(position)), np.uint32)
            reads[:, np.searchsorted(position, counts.position)] = seen
        methylated, coverage = reads
        curve = fit_curve(position, methylated, coverage, self.settings, errors=True)
        return position, methylated, coverage, curve.logits(position), curve.errors(position)

    def _reference_sites(self, reference: Reference, partition: Partition) -> Int64s:
        chrom, start, end = partition
        if end == self.ends[chrom]:
            end = len(reference.sequence(chrom))
        found = []
        for first in range(start, end, PARTITION_SITES):
            sites = find_cytosines(reference, chrom, first, min(first + PARTITION_SITES, end))
            wanted = sites.context == EVERY_CONTEXT.index(self.settings.context)
            if self.settings.context == "CG":
                wanted &= sites.strand == TOP
            found.append(sites.position[wanted])
        return np.concatenate(found)


def _with_tally(
    tables: Iterable[pl.DataFrame], settings: ProfileSettings
) -> Iterable[pl.DataFrame]:
    """Pass the tables on, and then tell of the sites that got no level."""
    sites = missing = 0
    for table in tables:
        sites, missing = sites + table.height, missing + table["level"].null_count()
        yield table
    if missing:
        warn(
            f"{missing:,} of {sites:,} sites have no level. They lie far from any read, or on a "
            f"contig with {settings.window_sites} or fewer covered sites (see --window-sites)."
        )


def _summarise(
    tables: Iterable[pl.DataFrame], regions: pl.DataFrame, contigs: Iterable[str]
) -> pl.DataFrame:
    """The regions in their own order, each with the unweighted means of its sites' levels."""
    renamed = rename_contigs(regions, contigs).with_row_index("row")
    on_contig = renamed.partition_by("chrom", as_dict=True)
    if regions.height and not any((contig,) in on_contig for contig in contigs):
        raise OptionError(
            f"--regions has contigs such as {regions['chrom'][0]}, and the counts have none of "
            "them. Use regions of the same genome."
        )
    sums = np.zeros((regions.height, len(_SUMS)))
    raw, level = pl.col("raw_level"), pl.col("level")
    for table in tables:
        values = table.select(
            pl.lit(1), "methylated", "coverage", raw.is_not_null().alias("covered"), raw
        ).hstack(table.select(level.is_not_null().alias("smoothed"), level))
        running = np.zeros((table.height + 1, len(_SUMS)))
        np.cumsum(values.cast(pl.Float64).fill_null(0).to_numpy(), axis=0, out=running[1:])
        position, row = table["start"].to_numpy(), 0
        for size, chrom in table["chrom"].rle().struct.unnest().iter_rows():
            if (own := on_contig.get((chrom,))) is not None:
                edges = [own["start"].to_numpy(), own["end"].to_numpy()]
                first, stop = row + np.searchsorted(position[row : row + size], edges)
                sums[own["row"]] += running[stop] - running[first]
            row += size
    return regions.hstack(
        pl.DataFrame(sums, schema=_SUMS, orient="row")
        .select(
            level / pl.col("smoothed"),
            raw / pl.col("covered"),
            pl.col("sites", "methylated", "coverage").cast(pl.Int64),
        )
        .fill_nan(None)
    )
