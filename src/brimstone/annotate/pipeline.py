"""Sets a table of DMRs from any tool against genes, CpG islands, expression and peaks."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from brimstone.annotate.chance import scattered
from brimstone.annotate.expression import (
    CHANGED_FDR,
    UNCHANGED_FDR,
    expression_agreement,
    read_expression,
    tss_log_odds,
)
from brimstone.annotate.features import FEATURES, ISLAND_REACH, OPEN_SEA, PROMOTER, annotate_regions
from brimstone.annotate.peaks import differential_peaks, peak_agreement
from brimstone.core.arrays import Int64s
from brimstone.core.checks import check_least
from brimstone.core.errors import InputError, OptionError
from brimstone.core.files import StrPath
from brimstone.core.progress import warn
from brimstone.formats.bed import read_intervals
from brimstone.formats.gtf import read_genes
from brimstone.formats.regions import Regions, on_contigs_of, read_regions

_CLASSES = {"feature": FEATURES, "island": (*ISLAND_REACH, OPEN_SEA)}


@dataclass(frozen=True)
class AnnotationSettings:
    genes: StrPath | None = None
    islands: StrPath | None = None
    expression: StrPath | None = None
    peaks: tuple[StrPath, StrPath] | None = None  # of the two conditions
    promoter: tuple[int, int] = PROMOTER
    window: int = 5000  # on each side of a TSS or a peak
    fold: float = 5

    def __post_init__(self) -> None:
        if self.expression and not self.genes:
            raise OptionError("--expression needs --genes, which says where each gene starts.")
        if not self.input_files():
            raise OptionError(
                "There is nothing to annotate with. Give --genes, --islands or --peaks."
            )
        check_least(self, 0, "promoter", "window")
        check_least(self, 1, "fold")

    def input_files(self) -> list[StrPath]:
        return [it for it in (self.genes, self.islands, self.expression, *(self.peaks or ())) if it]


class Annotation(NamedTuple):
    dmrs: pl.DataFrame  # the table as it came, with the new columns
    # Of features, tss_odds, expression and peaks, those that the inputs allow.
    tables: dict[str, pl.DataFrame]


def annotate_dmrs(dmrs: Regions, **options: Any) -> Annotation:
    """`dmrs` is best first. The options are the fields of `AnnotationSettings`."""
    settings = AnnotationSettings(**options)
    regions = read_regions(dmrs)
    contigs = regions["chrom"].unique()

    def read_bed(path: StrPath) -> pl.DataFrame:
        if (intervals := read_intervals(path)).is_empty():
            raise InputError(path, "it has no intervals", "Give a BED file with at least one row.")
        return on_contigs_of(intervals, contigs, path)

    genes = (
        on_contigs_of(read_genes(settings.genes), contigs, settings.genes)
        if settings.genes
        else None
    )
    islands = read_bed(settings.islands) if settings.islands else None
    peaks = differential_peaks(*map(read_bed, settings.peaks)) if settings.peaks else None
    annotated = annotate_regions(regions, genes, islands, settings.promoter)
    if regions.is_empty():
        return Annotation(annotated, {})
    tables, tops = {}, _list_lengths(regions.height)
    if genes is not None or islands is not None:
        tables["features"] = _feature_shares(annotated, genes, islands, settings)
    if genes is not None and settings.expression:
        tables |= _against_expression(regions, genes, settings.expression, settings)
    if peaks is not None:
        tables["peaks"] = peak_agreement(regions, peaks, tops, settings.window)
    return Annotation(annotated, tables)


def _list_lengths(dmrs: int) -> Int64s:
    """Round numbers of top DMRs, among them the papers' 1,000 and 3,000, and then all."""
    rounded = np.outer(10 ** np.arange(1, 9), [1, 2, 3, 5, 7]).ravel()
    return np.append(rounded[rounded < dmrs], dmrs)


def _feature_shares(
    annotated: pl.DataFrame,
    genes: pl.DataFrame | None,
    islands: pl.DataFrame | None,
    settings: AnnotationSettings,
) -> pl.DataFrame:
    known = [it.select("chrom", "start", "end") for it in (genes, islands) if it is not None]
    moved = pl.concat(scattered(annotated, pl.concat(known)))
    at_random = annotate_regions(moved, genes, islands, settings.promoter)
    return pl.DataFrame(
        {
            "class": name,
            "dmrs": (annotated[column] == name).sum(),
            "share": (annotated[column] == name).mean(),
            "random": (at_random[column] == name).mean(),
        }
        for column, names in _CLASSES.items()
        if column in at_random.columns
        for name in names
    )


def _against_expression(
    regions: pl.DataFrame, genes: pl.DataFrame, path: StrPath, settings: AnnotationSettings
) -> dict[str, pl.DataFrame]:
    starts = read_expression(path, genes)
    tables, tops = {}, _list_lengths(regions.height)
    if "fdr" not in starts.columns:
        warn(f"{path} has no `fdr` column, so there is no curve of odds at TSSs.")
    elif not (starts["fdr"] <= CHANGED_FDR).any() or not (starts["fdr"] >= UNCHANGED_FDR).any():
        warn(
            f"The curve of odds at TSSs needs genes with an FDR up to {CHANGED_FDR}, and others "
            f"with one from {UNCHANGED_FDR}. {path} lacks one of the two, so there is none."
        )
    else:
        tables["tss_odds"] = tss_log_odds(regions, starts, tops, settings.window)
    if "log2_fold_change" in starts.columns:
        tables["expression"] = expression_agreement(
            regions, starts, tops, settings.window, settings.fold
        )
    else:
        warn(
            f"{path} has no `log2_fold_change` column, so changed genes with DMRs are not counted."
        )
    if not tables:
        raise InputError(path, "it allows neither measure", "Give the table of all genes tested.")
    return tables
