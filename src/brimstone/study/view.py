"""A loaded study: its counts and groups, with any DMRs and genes, and the places in it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import polars as pl

from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath, scratch_folder
from brimstone.core.progress import warn
from brimstone.core.wording import counted, listed
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort
from brimstone.counts.opening import open_cohort
from brimstone.counts.sites import SiteCounts
from brimstone.formats.gtf import read_genes
from brimstone.formats.regions import Regions, on_contigs_of, read_regions
from brimstone.genome.contig_names import match_contigs
from brimstone.genome.reference import load_reference
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import RunRecord
from brimstone.study.results import RunResults
from brimstone.study.sheet import read_sheet

_BROWSER_PLACE = re.compile(r"(\S+?)(?:\s*:\s*|\s+)(\d+)(?:(?:\s*[-\N{EN DASH}]\s*|\.\.)(\d+))?")


class Region(NamedTuple):
    chrom: str
    start: int
    end: int

    def __str__(self) -> str:
        """As a genome browser writes it, counting from 1."""
        return f"{self.chrom}:{self.start + 1:,}-{self.end:,}"

    def widened(self, flank: int) -> "Region":
        return Region(self.chrom, max(self.start - flank, 0), self.end + flank)


def regions_of(table: pl.DataFrame) -> list[Region]:
    return [Region(*row) for row in table.select(Region._fields).iter_rows()]


@dataclass(frozen=True, eq=False)
class StudyView:
    cohort: Cohort
    groups: Mapping[str, str | None]  # by sample; the first group gets the first colour
    dmrs: pl.DataFrame | None = None  # best first
    genes: pl.DataFrame | None = None
    bsmooth: Mapping[str, Any] | None = None  # the settings of a run of that method
    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # the sheet's, by sample

    @property
    def samples(self) -> tuple[str, ...]:
        return self.cohort.samples

    @property
    def site_name(self) -> str:
        return "CpGs" if self.cohort.context == "CG" else f"{self.cohort.context} sites"

    def select(self, names: str | Sequence[str]) -> Self:
        """Only these samples and groups, in the colours that they have in the whole study."""
        names = [names] if isinstance(names, str) else names
        known, wanted = {*self.samples, *self.groups.values()}, set(names)
        if unknown := [it for it in names if it not in known]:
            raise OptionError(
                f"There is no sample or group {listed(unknown)}. "
                f"The samples are {listed(self.samples, 12)}."
            )
        chosen = [it for it in self.samples if it in wanted or self.groups[it] in wanted]
        return replace(self, cohort=self.cohort.select(chosen))

    def required_dmrs(self) -> pl.DataFrame:
        if self.dmrs is None:
            raise OptionError("This needs DMRs, and the study has none. Give a table with --dmrs.")
        return self.dmrs

    def load(self, region: tuple[str, int, int]) -> SiteCounts:
        return self.cohort.load(*region)


def overlapping(table: pl.DataFrame, region: Region) -> pl.DataFrame:
    return table.filter(
        pl.col("chrom") == region.chrom, pl.col("start") < region.end, pl.col("end") > region.start
    )


def longest_transcripts(genes: pl.DataFrame) -> pl.DataFrame:
    longest_first = genes.sort(pl.col("start") - pl.col("end"), maintain_order=True)
    return longest_first.unique(["chrom", "gene"], keep="first", maintain_order=True)


Place = str | int | tuple[str, int, int]


def locate(view: StudyView, place: Place) -> Region:
    """Find a DMR's rank, a contig, "chr1:1,001-2,000", a gene, or (chrom, start, end) from 0."""
    if isinstance(place, str):
        place = _named_region(view, place.strip())
    elif not isinstance(place, tuple | list):
        if not 1 <= place <= (dmrs := view.required_dmrs()).height:
            raise OptionError(
                f"There is no DMR {place}: the table has {counted(dmrs.height, 'row')}."
            )
        place = regions_of(dmrs[int(place) - 1])[0]
    chrom, start, end = place
    if not (matches := match_contigs([chrom], contigs := view.cohort.contigs)):
        raise OptionError(f"No sample has sites on {chrom}. The contigs are {listed(contigs)}.")
    if not 0 <= start < end:
        raise OptionError("The region ends before it starts. Write it as in chr1:1,001-2,000.")
    return Region(matches[chrom], start, end)


def parse_place(text: str) -> Region | None:
    """A place as a browser writes it, such as chr1:1,001-2,000."""
    match = _BROWSER_PLACE.fullmatch(text.replace(",", ""))
    return Region(match[1], max(int(match[2]) - 1, 0), int(match[3] or match[2])) if match else None


def _named_region(view: StudyView, name: str) -> Region:
    if contig := match_contigs([name], view.cohort.contigs).get(name):
        return Region(contig, 0, view.cohort.extent(contig))
    if place := parse_place(name):
        return place
    if view.genes is not None:
        named = view.genes.filter(pl.col("gene").str.to_lowercase() == name.lower())
        if named.height:
            return regions_of(longest_transcripts(named))[0]
    raise OptionError(
        f"{name!r} is not a place such as chr1:1,001-2,000, a contig, the rank of a DMR, "
        "or the name of a gene in --genes."
    )


Source = StrPath | StudyView


@contextmanager
def open_view(
    source: Source | RunResults,
    workers: Workers,
    *,
    samples: Sequence[str] = (),
    dmrs: Regions | None = None,
    genes: StrPath | None = None,
    **reading: Any,
) -> Iterator[StudyView]:
    """Open a run's folder or a sheet of counts. `reading` has `context`, `reference`, `layout`."""
    with scratch_folder() as scratch:
        if isinstance(source, StudyView):
            if reading:
                raise OptionError(f"Give {listed(list(reading))} when the study is loaded.")
            view = source
        else:
            if reference := reading.pop("reference", None):
                reading["reference"] = load_reference(reference)
            reading |= {"scratch": scratch, "workers": workers}
            if isinstance(source, RunResults):
                view = _open_run(source, **reading)
            elif Path(source).is_dir():
                view = _open_run(RunResults.read(ResultsFolder(Path(source))), **reading)
            else:
                view = _open_sheet(Path(source), **reading)
        contigs = view.cohort.contigs
        if dmrs is not None:
            view = replace(view, dmrs=on_contigs_of(read_regions(dmrs), contigs, dmrs))
        if genes is not None:
            view = replace(view, genes=on_contigs_of(read_genes(genes), contigs, genes))
        yield view.select(samples) if samples else view


def genes_of_run(record: RunRecord) -> str | None:
    if record.genes and not Path(record.genes).exists():
        warn(f"{record.genes} is gone, so no genes are drawn.")
        return None
    return record.genes


def _open_run(run: RunResults, **options: Any) -> StudyView:
    folder, record = run.folder, run.record
    stores = {sample.name: [folder.store(sample.name)] for sample in record.samples}
    cohort = open_cohort(stores, **{"context": record.context, **options})
    comparison = record.comparison
    columns = {sample.name: sample.columns for sample in record.samples}
    if comparison is None:
        return StudyView(cohort, {it.name: it.group for it in record.samples}, columns=columns)
    ordered = sorted(record.samples, key=lambda sample: sample.group != comparison.control)
    dmrs = run.regions
    if dmrs is not None and "context" in dmrs.columns and cohort.context in record.contexts:
        dmrs = dmrs.filter(context=cohort.context)
    view = StudyView(cohort, {it.name: it.group for it in ordered}, dmrs, columns=columns)
    if comparison.method != "bsmooth":
        return view
    return replace(view, bsmooth=comparison.settings)


def _open_sheet(sheet: Path, **options: Any) -> StudyView:
    study = read_sheet(sheet)
    groups = {sample.name: sample.group for sample in study.samples}
    columns = {sample.name: sample.columns for sample in study.samples}
    return StudyView(open_cohort(study.counts(), **options), groups, columns=columns)
