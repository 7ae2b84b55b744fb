"""Reads what --exclude names: contigs, and BED files of regions."""

import os
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath
from brimstone.core.progress import warn
from brimstone.core.wording import listed
from brimstone.formats.bed import read_intervals, rename_contigs, spans_by_contig
from brimstone.genome.contig_names import (
    is_chloroplast,
    is_mitochondrion,
    match_contigs,
    sex_chromosome,
)


def read_exclusions(
    exclude: StrPath | Sequence[StrPath], known: Sequence[str]
) -> tuple[set[str], dict[str, tuple[Int64s, Int64s]]]:
    """The contigs to leave out, and the starts and ends of the regions to leave out of others."""
    contigs: set[str] = set()
    regions, known = [], list(dict.fromkeys(known))
    for item in [exclude] if isinstance(exclude, str | os.PathLike) else exclude:
        names = [name.strip() for name in os.fspath(item).split(",") if name.strip()]
        matches = match_contigs(names, known)
        contigs.update(matches.values())
        if not (unknown := [name for name in names if name not in matches]):
            continue
        if Path(item).exists():
            regions.append(_read_regions(Path(item), known))
        elif matches or all(map(_is_common_contig, unknown)):
            warn(f"--exclude names {listed(unknown)}, which no sample has.")
        else:
            raise OptionError(
                f"--exclude {item} is neither a file nor a contig ({listed(known)}). "
                "Check the path or the name."
            )
    return contigs, spans_by_contig(pl.concat(regions)) if regions else {}


def _is_common_contig(name: str) -> bool:
    """One command may exclude these from every study, whether or not it has them."""
    return bool(sex_chromosome(name)) or is_mitochondrion(name) or is_chloroplast(name, ())


def _read_regions(bed: Path, known: Sequence[str]) -> pl.DataFrame:
    regions = rename_contigs(read_intervals(bed), known).select("chrom", "start", "end")
    if not regions["chrom"].is_in(known).any():
        warn(f"{bed} excludes nothing: it has no region on the samples' contigs.")
    return regions
