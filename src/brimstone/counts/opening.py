"""Opens a study's count files as cohorts, and checks that its samples fit together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import polars as pl

from brimstone.core.errors import InputError, OptionError
from brimstone.core.files import StrPath
from brimstone.core.progress import tell_once
from brimstone.core.wording import listed
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort, file_totals
from brimstone.counts.exclusions import read_exclusions
from brimstone.counts.importing import in_order, store_files
from brimstone.counts.pairing import compare_files, find_bottom_strands
from brimstone.counts.sites import context_codes
from brimstone.counts.stored_file import StoredFile
from brimstone.genome.contexts import EVERY_CONTEXT
from brimstone.genome.contig_names import is_spike_in
from brimstone.genome.reference import Reference

_CONTIGS_TO_COMPARE = 100


def open_cohort(
    counts: Mapping[str, Sequence[StrPath]], *, context: str = "CG", **reading: Any
) -> Cohort:
    """`open_cohorts` for one context."""
    (cohort,) = open_cohorts(counts, contexts=[context], **reading).values()
    return cohort


def open_cohorts(
    counts: Mapping[str, Sequence[StrPath]],
    *,
    contexts: Sequence[str],
    reference: Reference | None = None,
    exclude: StrPath | Sequence[StrPath] | None = None,
    layout: str | None = None,
    scratch: Path,
    workers: Workers | None = None,
) -> dict[str, Cohort]:
    """Put samples side by side in each context. `counts` maps each sample to its files.

    Tables become stores in `scratch`, which must outlive the cohorts; stores are used in place.
    `exclude` holds BED files and names of contigs. Spike-in controls are always left out.
    """
    codes, workers = context_codes(contexts), workers or Workers.local()
    scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(mkdtemp(prefix="counts-", dir=scratch)).absolute()
    stored, notes = store_files(counts, contexts, reference, layout, folder, workers)
    known = [
        *file_totals(stored)["chrom"].unique(maintain_order=True),
        *(reference.names if reference else ()),
    ]
    unwanted, excluded = read_exclusions(exclude or (), known)
    cohorts = {}
    for code in codes:
        files = tuple(replace(it, context=code) for it in stored)
        every = in_order(files, reference)
        contigs = tuple(name for name in every if not is_spike_in(name, known))
        if contigs and unwanted.issuperset(contigs):
            raise OptionError("--exclude leaves no contig. Exclude fewer.")
        context = EVERY_CONTEXT[code]
        cohort = Cohort(
            tuple(counts), context, contigs, scratch, tuple(notes), files, None, excluded
        )
        cohorts[context] = _aligned(cohort, reference is None, folder, workers).without(unwanted)
    return cohorts


def _aligned(cohort: Cohort, lacks_reference: bool, folder: Path, workers: Workers) -> Cohort:
    """Check that the samples share their coordinates, and find the strands that files lack."""
    files, contigs, notes = list(cohort.files), cohort.contigs, []
    totals = file_totals(files).filter(pl.col("sites") > 0)
    if foreign := sorted(set(totals["chrom"].unique()).difference(contigs)):
        notes.append(f"Left out as spike-ins or as not in the reference: {listed(foreign)}.")
    totals = totals.filter(pl.col("chrom").is_in(contigs))
    _check_shared_contigs(files, totals)
    bottom_strands = None
    if cohort.context == "CG" and contigs and lacks_reference:
        files = compare_files(files, _busiest_contigs(totals))
    if any(file.lacks_strands for file in files):
        bottom_strands = find_bottom_strands(files, contigs, folder / "gs.parquet", workers)
        notes.append(
            "Where files give no strands, rows 1 bp apart are pooled as CpGs. A row whose CpG no "
            "sample shows stays a site of its own; --reference would place every row."
        )
    tell_once(notes)
    return replace(
        cohort, notes=(*cohort.notes, *notes), files=tuple(files), bottom_strands=bottom_strands
    )


def _busiest_contigs(totals: pl.DataFrame) -> list[str]:
    sites = totals.group_by("chrom").agg(pl.sum("sites"))
    return sites.sort("sites", "chrom", descending=True)["chrom"][:_CONTIGS_TO_COMPARE].to_list()


def _check_shared_contigs(files: list[StoredFile], totals: pl.DataFrame) -> None:
    is_shared = pl.col("sample").n_unique().over("chrom") > 1
    alone = totals.filter(~is_shared).join(totals.filter(is_shared), "sample", "anti")
    if alone.height and totals["sample"].n_unique() > 1:
        file = next(file for file in reversed(files) if file.sample in alone["sample"])
        is_own = pl.col("sample") == file.sample
        own = listed(totals.filter(is_own)["chrom"].unique(maintain_order=True).to_list())
        others = listed(totals.filter(~is_own)["chrom"].unique(maintain_order=True).to_list())
        raise InputError(
            file.source,
            f"it shares no contig with the other samples: it has {own}, and they have {others}",
            "Use counts from one reference, or rename the contigs.",
        )
