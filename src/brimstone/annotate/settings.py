"""What DMRs are set against: the options, and the files that they name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from brimstone.annotate.enrichment import read_gene_sets
from brimstone.annotate.expression import read_expression
from brimstone.annotate.features import annotate_regions
from brimstone.annotate.peaks import label_peaks
from brimstone.core.checks import check_least
from brimstone.core.errors import InputError, OptionError
from brimstone.core.files import StrPath
from brimstone.core.wording import option_name
from brimstone.dmr.regions import SIGNIFICANCE
from brimstone.formats.bed import read_intervals, rename_contigs
from brimstone.formats.gtf import IS_TRANSPOSON, PROMOTER, read_features, read_gene_file
from brimstone.formats.regions import on_contigs_of


@dataclass(frozen=True)
class AnnotationSettings:
    genes: StrPath | None = None
    islands: StrPath | None = None
    features: Sequence[StrPath] = ()
    gene_sets: Sequence[StrPath] = ()
    expression: StrPath | None = None
    peaks: tuple[StrPath, StrPath] | None = None  # of the two conditions
    promoter: tuple[int, int] = PROMOTER
    window: int = 5000  # on each side of a TSS or a peak
    fold: float = 5
    fdr: float = SIGNIFICANCE

    def __post_init__(self) -> None:
        for name in ("expression", "gene_sets"):
            if getattr(self, name) and not self.genes:
                raise OptionError(f"{option_name(name)} needs --genes, which says where genes lie.")
        check_least(self, 0, "promoter", "window")
        check_least(self, 1, "fold")
        if not 0 < self.fdr <= 1:
            raise OptionError("--fdr must be above 0 and at most 1.")

    def input_files(self) -> list[StrPath]:
        named = (self.genes, self.islands, self.expression, *(self.peaks or ()))
        return [it for it in (*named, *self.features, *self.gene_sets) if it]

    def read(self, contigs: Sequence[str]) -> "Annotations":
        """Read and check every file, with contigs spelled as these are, if any are given."""

        def own(intervals: pl.DataFrame, path: StrPath) -> pl.DataFrame:
            if intervals.is_empty():
                raise InputError(path, "it has no intervals", "Give a file with at least one row.")
            return on_contigs_of(intervals, contigs, path)

        def read_bed(path: StrPath) -> pl.DataFrame:
            return own(read_intervals(path), path)

        features = [own(read_features(path), path) for path in self.features]
        transposons = [it.filter(IS_TRANSPOSON) for it in features]
        genes = sets = expression = None
        if self.genes:
            genes, listed = read_gene_file(self.genes)
            genes = own(genes, self.genes)
            transposons.append(rename_contigs(listed, contigs))
            if self.gene_sets:
                sets = pl.concat(read_gene_sets(path, genes) for path in self.gene_sets)
                sets = sets.unique(maintain_order=True)
            if self.expression:
                expression = read_expression(self.expression, genes)
        return Annotations(
            self,
            genes,
            read_bed(self.islands) if self.islands else None,
            pl.concat(transposons) if transposons else None,
            pl.concat(features) if features else None,
            sets,
            expression,
            label_peaks(*map(read_bed, self.peaks)) if self.peaks else None,
        )


class Annotations(NamedTuple):
    settings: AnnotationSettings
    genes: pl.DataFrame | None
    islands: pl.DataFrame | None
    transposons: pl.DataFrame | None
    features: pl.DataFrame | None
    gene_sets: pl.DataFrame | None
    expression: pl.DataFrame | None
    peaks: pl.DataFrame | None

    def label(self, regions: pl.DataFrame) -> pl.DataFrame:
        """The regions, with the columns that say where they lie."""
        promoter = self.settings.promoter
        return annotate_regions(
            regions, self.genes, self.islands, promoter, self.transposons, self.features
        )
