"""Makes a store of each count file of a study, with one spelling for each contig."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.errors import InputError, OptionError
from brimstone.core.files import StrPath, scratch_folder
from brimstone.core.progress import tell
from brimstone.core.workers import Workers
from brimstone.counts.batches import SiteBatch
from brimstone.counts.exporters.writers import write_sites
from brimstone.counts.importers.readers import SiteReader
from brimstone.counts.importers.reference_check import rename_to
from brimstone.counts.levels import Levels, add_levels, stored_levels
from brimstone.counts.sites import (
    MANY_CONTIGS,
    MOST_READS,
    context_codes,
    is_new,
    join_blocks,
)
from brimstone.counts.store import Store, is_parquet, open_store, write_store
from brimstone.counts.stored_file import Ranges, StoredFile, in_windows
from brimstone.genome.contexts import CONTEXT_NAMES
from brimstone.genome.contig_names import match_contigs, natural_order
from brimstone.genome.reference import Reference

_WINDOW_ROWS = 1 << 20


class CountFile(NamedTuple):
    sample: str
    path: Path
    listing: int | None  # 1 or 2 if exactly two samples list the file, as with ComMet's input
    is_repeat: bool  # whether an earlier sample lists it


class _Outcome(NamedTuple):
    stored: StoredFile
    summary: str
    warnings: list[str]
    levels: Levels  # empty for a store that is used in place


def list_count_files(counts: Mapping[str, Sequence[StrPath]]) -> list[CountFile]:
    """Each file of each sample, in order."""
    listed = [(sample, Path(file).absolute()) for sample, own in counts.items() for file in own]
    listings = Counter(os.path.realpath(file) for _, file in listed)
    seen: Counter[str] = Counter()
    files = []
    for sample, path in listed:
        seen[real := os.path.realpath(path)] += 1
        listing = seen[real] if listings[real] == 2 else None
        files.append(CountFile(sample, path, listing, seen[real] > 1))
    return files


def store_files(
    counts: Mapping[str, Sequence[StrPath]],
    context: int,
    reference: Reference | None,
    layout: str | None,
    folder: Path,
    workers: Workers,
) -> tuple[list[StoredFile], list[str]]:
    """A study's files as stores, and what was said of them. New stores go in `folder`."""
    stored, notes = [], []
    store_file = partial(_store_file, context, reference, layout, folder)
    listed = list(enumerate(list_count_files(counts)))
    has_tables = not all(is_parquet(it.path) for _, it in listed)
    for outcome in workers.track("Reading counts", store_file, listed):
        stored.append(outcome.stored)
        was_read = has_tables or outcome.stored.store.path != outcome.stored.source
        summary = [outcome.summary] if was_read else []
        tell(summary, outcome.warnings)
        notes += summary + outcome.warnings
    stored, renamings = _name_contigs_alike(stored, reference)
    tell(renamings)
    return stored, notes + renamings


def import_counts(
    files: Sequence[CountFile],
    store: Path,
    *,
    reference: Reference | None,
    context: str,
    layout: str | None,
) -> tuple[list[str], list[str]]:
    """Add up one sample's files in a store. Returns how each was read, and warnings."""
    (code,) = context_codes([context])
    with scratch_folder(store.parent) as folder:
        outcomes = [_store_file(code, reference, layout, folder, it) for it in enumerate(files)]
        accounts = [outcome.summary for outcome in outcomes]
        warnings = [warning for outcome in outcomes for warning in outcome.warnings]
        stored, _ = _name_contigs_alike([outcome.stored for outcome in outcomes], reference)
        windows = in_windows(stored, in_order(stored, reference), _WINDOW_ROWS)
        blocks = (block for ranges in windows for block in _add_up(stored, ranges).blocks())
        levels = add_levels([it.levels or stored_levels(it.stored.store) for it in outcomes])
        provenance = {"step": "import", "read": accounts, "warnings": warnings, "levels": levels}
        write_sites(blocks, store, reference=reference, contexts=[context], provenance=provenance)
    return accounts, warnings


def in_order(stored: list[StoredFile], reference: Reference | None) -> list[str]:
    """The contigs with sites that the reference has, in its order, or else all in natural order."""
    totals = pl.concat(it.totals() for it in stored)
    contigs = dict.fromkeys(totals.filter(pl.col("sites") > 0)["chrom"].unique(maintain_order=True))
    if reference:
        return [name for name in reference.names if name in contigs]
    if len(contigs) > MANY_CONTIGS and stored[0].store.lengths.any():
        return list(contigs)  # in the order of the reference that the store was made on
    return sorted(contigs, key=natural_order)


def _add_up(stored: list[StoredFile], ranges: Ranges) -> SiteBatch:
    """The files' sites in some ranges. The counts of a merged CpG add to those of its C."""
    rows = join_blocks([it.read(ranges) for it in stored])
    rows = rows.take(np.argsort(rows.position, kind="stable"))
    first = np.flatnonzero(is_new(rows.position))
    methylated, unmethylated = (
        np.add.reduceat(counts, first, dtype=np.int64)
        for counts in (rows.methylated, rows.unmethylated)
    )
    if (methylated + unmethylated).max(initial=0) > MOST_READS:
        raise OptionError(
            f"The files of {stored[0].sample} have over {MOST_READS:,} reads at a site."
        )
    rows = rows.take(first)._replace(
        methylated=methylated.astype(np.uint32), unmethylated=unmethylated.astype(np.uint32)
    )
    return SiteBatch(ranges.chroms, rows)


def _store_file(
    code: int,
    reference: Reference | None,
    layout: str | None,
    folder: Path,
    numbered: tuple[int, CountFile],
) -> _Outcome:
    (number, file), context = numbered, CONTEXT_NAMES[code]
    reader = SiteReader(file.path, reference, [context], layout, file.listing)
    account = reader.account
    if is_parquet(file.path) and _serves_in_place(open_store(file.path), context, reference):
        stored = StoredFile(file.sample, file.path, open_store(file.path), code)
        summary = f"{file.path.name}: read as a brimstone store."
        if not stored.totals()["sites"].sum():
            account.doubts.append(f"it has no covered {context} site")
    else:
        path = folder / f"{number}.parquet"
        write_store(reader.blocks(folder), path, reference, [context], {})
        reader.refuse_if_empty()
        stored = StoredFile(file.sample, file.path, open_store(path), code)
        summary = account.summary()
    if file.is_repeat and not (file.listing and reader.layout == "commet-2"):
        account.doubts.append(f"{file.sample} shares it with another sample, so is not independent")
    return _Outcome(stored, summary, account.warnings(), account.calls.levels())


def _serves_in_place(store: Store, context: str, reference: Reference | None) -> bool:
    """Whether a store knows its contexts, and was made on the reference if there is one."""
    if context not in store.contexts:
        raise InputError(
            store.path,
            f"it holds {' and '.join(store.contexts)} sites, but no {context}",
            f"Call or convert the sample again with --context {context}.",
        )
    if reference is None or not store.contigs:
        return bool(store.totals.any()) or not store.contigs
    names = match_contigs(store.contigs, reference.names)
    return bool(names) and all(
        store.lengths[store.contigs[own]] == reference.lengths[reference.contig_numbers[name]]
        for own, name in names.items()
    )


def _name_contigs_alike(
    stored: list[StoredFile], reference: Reference | None
) -> tuple[list[StoredFile], list[str]]:
    """Spell each contig as the reference does, or else as the first file that has it."""
    known = dict.fromkeys(reference.names if reference else ())
    renamed, notes = [], []
    for file in stored:
        contigs = file.store.contigs
        if contigs.keys() <= known.keys():
            renamed.append(file)
            continue
        names = rename_to(file.source, contigs, known)
        own_names = {name: own for own, name in names.items() if name != own}
        renamed.append(replace(file, own_names=own_names))
        if reference is None:
            known.update(dict.fromkeys(name for name in contigs if name not in names))
        if own_names:
            name, own = next(iter(own_names.items()))
            notes.append(f"{file.source.name} names contigs differently: {own} is taken as {name}.")
    return renamed, notes
