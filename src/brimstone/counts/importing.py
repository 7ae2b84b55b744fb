"""Makes a store of each count file of a study, with one spelling for each contig."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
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
from brimstone.counts.importers.account import Account
from brimstone.counts.importers.readers import SiteReader
from brimstone.counts.importers.reference_check import rename_to
from brimstone.counts.levels import Levels, without_strays
from brimstone.counts.sites import (
    MANY_CONTIGS,
    MOST_READS,
    context_codes,
    is_new,
    join_blocks,
)
from brimstone.counts.store import Store, is_parquet, open_store, write_store
from brimstone.counts.stored_file import Ranges, StoredFile, in_windows
from brimstone.genome.contexts import EVERY_CONTEXT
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
    account: Account
    contexts: Sequence[str]  # those that it can answer for, even if by having no such site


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
    contexts: Sequence[str],
    reference: Reference | None,
    layout: str | None,
    folder: Path,
    workers: Workers,
) -> tuple[list[StoredFile], list[str]]:
    """A study's files as stores, and what was said of them. New stores go in `folder`."""
    stored, notes = [], []
    store_file = partial(_store_file, contexts, reference, layout, folder)
    listed = list(enumerate(list_count_files(counts)))
    has_tables = not all(is_parquet(it.path) for _, it in listed)
    outcomes = workers.track("Reading counts", store_file, listed)
    for _, of_sample in groupby(outcomes, lambda outcome: outcome.stored.sample):
        _check_contexts(own := list(of_sample), contexts)
        for file, account, _ in own:
            summary = [account.summary()] if has_tables or file.store.path != file.source else []
            tell(summary, account.warnings())
            notes += summary + account.warnings()
            stored.append(file)
    stored, renamings = _name_contigs_alike(stored, reference)
    tell(renamings)
    return stored, notes + renamings


def import_counts(
    files: Sequence[CountFile],
    store: Path,
    *,
    reference: Reference | None,
    contexts: Sequence[str],
    layout: str | None,
) -> tuple[list[str], list[str]]:
    """Add up one sample's files in a store. Returns how each was read, and warnings."""
    with scratch_folder(store.parent) as folder:
        outcomes = [_store_file(contexts, reference, layout, folder, it) for it in enumerate(files)]
        _check_contexts(outcomes, contexts)
        accounts = [it.account.summary() for it in outcomes]
        warnings = [warning for it in outcomes for warning in it.account.warnings()]
        stored, _ = _name_contigs_alike([it.stored for it in outcomes], reference)
        views = [replace(it, context=code) for it in stored for code in context_codes(contexts)]
        windows = in_windows(stored, in_order(views, reference), _WINDOW_ROWS)
        blocks = (block for ranges in windows for block in _add_up(stored, ranges).blocks())
        levels: Levels = {}
        for file, account, _ in outcomes:
            for name, calls in (
                without_strays(account.calls.levels()) or file.store.levels
            ).items():
                levels[name] = np.add(levels.get(name, 0), calls).tolist()
        provenance = {"step": "import", "read": accounts, "warnings": warnings, "levels": levels}
        write_sites(blocks, store, reference=reference, contexts=contexts, provenance=provenance)
    return accounts, warnings


def _check_contexts(outcomes: list[_Outcome], contexts: Sequence[str]) -> None:
    """One of a sample's files must hold each context."""
    file, account, _ = outcomes[0]
    for context in contexts:
        code = EVERY_CONTEXT.index(context)
        if any(replace(it.stored, context=code).has_sites() for it in outcomes):
            continue
        if any(context in it.contexts for it in outcomes):
            account.doubts.append(f"it has no covered {context} site")
        elif file.store.path == file.source:
            cause = f"it holds {' and '.join(file.store.contexts)} sites, but no {context}"
            remedy = f"Call or convert the sample again with --context {context}."
            raise InputError(file.source, cause, remedy)
        else:
            raise account.has_no_sites(context)


def in_order(stored: Sequence[StoredFile], reference: Reference | None) -> list[str]:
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
    rows = join_blocks([it.read(ranges, any_context=True) for it in stored])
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
    contexts: Sequence[str],
    reference: Reference | None,
    layout: str | None,
    folder: Path,
    numbered: tuple[int, CountFile],
) -> _Outcome:
    number, file = numbered
    reader = SiteReader(file.path, reference, contexts, layout, file.listing)
    account = reader.account
    if is_parquet(file.path) and _serves_in_place(store := open_store(file.path), reference):
        account.notes.append("read as a brimstone store")
        held = store.contexts
    else:
        write_store(reader.blocks(folder), folder / f"{number}.parquet", reference, contexts, {})
        store, held = open_store(folder / f"{number}.parquet"), []
    if file.is_repeat and not (file.listing and reader.layout == "commet-2"):
        account.doubts.append(f"{file.sample} shares it with another sample, so is not independent")
    stored = StoredFile(file.sample, file.path, store, context_codes(contexts)[0])
    return _Outcome(stored, account, held)


def _serves_in_place(store: Store, reference: Reference | None) -> bool:
    """Whether a store knows its contexts, and was made on the reference if there is one."""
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
