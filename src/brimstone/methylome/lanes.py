"""Brings a study's count files into one frame: stores, one naming of contigs, one origin."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import polars as pl

from brimstone.core.errors import InputError
from brimstone.core.files import StrPath
from brimstone.core.progress import progress, say, warn
from brimstone.core.workers import Workers
from brimstone.genome.contexts import CG, CONTEXT_NAMES
from brimstone.genome.contig_names import is_control, match_contigs, natural_order
from brimstone.genome.reference import Reference
from brimstone.methylome.agreement import compare_coordinates
from brimstone.methylome.readers import SiteReader
from brimstone.methylome.recognise import TwoSamplesError
from brimstone.methylome.reference_check import list_some, rename_to
from brimstone.methylome.sites import SiteBlock
from brimstone.methylome.store import Store, is_parquet, open_store
from brimstone.methylome.writers import write_sites

_PROBE_ROWS = 1 << 15


@dataclass(frozen=True)
class Lane:
    """One file of a sample, as a store. Its methods take and give the cohort's contig names."""

    sample: str
    source: Path
    store: Path
    own_names: dict[str, str] = field(default_factory=dict)  # where the store's differ
    lacks_strands: bool = False

    def contigs(self) -> list[str]:
        names = {own: name for name, own in self.own_names.items()}
        return [names.get(own, own) for own in open_store(self.store).contigs]

    def totals(self, context: int) -> pl.DataFrame:
        totals = open_store(self.store).totals[:, context]
        return pl.DataFrame(totals, ["sites", "methylated", "coverage"], orient="row").with_columns(
            sample=pl.lit(self.sample), chrom=pl.Series(self.contigs(), dtype=pl.String)
        )

    def end(self, chrom: str) -> int:
        store, own = self._find(chrom)
        return int(store.ends[store.contigs[own]]) if own else 0

    def windows(self, chrom: str, rows: int) -> list[tuple[int, int]]:
        store, own = self._find(chrom)
        return store.windows(own, rows) if own else []

    def read(self, chrom: str, start: int, end: int, context: int) -> SiteBlock | None:
        store, own = self._find(chrom)
        return store.read(own, start, end, context) if own else None

    def _find(self, chrom: str) -> tuple[Store, str | None]:
        store, own = open_store(self.store), self.own_names.get(chrom, chrom)
        return store, own if own in store.contigs else None


class _Import(NamedTuple):
    sample: str
    source: Path
    store: Path
    pair_layout: str | None  # which of two samples this is, if two list the file
    is_repeat: bool


class _Imported(NamedTuple):
    lane: Lane
    account: str
    warnings: list[str]


def open_lanes(
    counts: Mapping[str, Sequence[StrPath]],
    context: str,
    reference: Reference | None,
    layout: str | None,
    scratch: Path,
    workers: Workers,
) -> tuple[tuple[Lane, ...], tuple[str, ...], tuple[str, ...]]:
    """A study's lanes, the contigs on which any has sites, and notes on how they were read."""
    imports = _plan_imports(counts, scratch)
    lanes, notes = [], []
    with progress("Reading counts", len(imports)) as advance:
        for done in workers.map(partial(_import, context, reference, layout), imports):
            lanes.append(done.lane)
            notes.append(f"{done.lane.sample}: {done.lane.source.name} {done.account}")
            say(notes[-1])
            for warning in done.warnings:
                notes.append(f"{done.lane.source.name}: {warning}.")
                warn(notes[-1])
            advance(1)
    lanes, later = _name_contigs_alike(lanes, reference)
    covered = [_covered_contigs(lane, context) for lane in lanes]
    every = dict.fromkeys(name for own in covered for name in own)
    foreign = [
        it for it in every if is_control(it) or (reference and it not in reference.contig_numbers)
    ]
    if foreign:
        later.append(f"Spike-in controls are left out: {list_some(foreign)}.")
    order = reference.contig_numbers.__getitem__ if reference else natural_order
    contigs = tuple(sorted(every.keys() - foreign, key=order))  # type: ignore[arg-type]
    _check_shared_contigs(lanes, [own.keys() - foreign for own in covered])
    if context == "CG" and contigs:
        sites = sum(map(Counter, covered), Counter[str]())
        lanes = _compare_coordinates(lanes, max(contigs, key=sites.__getitem__))
        if any(lane.lacks_strands for lane in lanes):
            later.append(
                "Some files give no strands, so rows 1 bp apart are pooled as CpGs. A cytosine "
                "whose partner no sample covers stays a site of its own; --reference places all."
            )
    for note in later:
        say(note)
    return tuple(lanes), contigs, (*notes, *later)


def _plan_imports(counts: Mapping[str, Sequence[StrPath]], scratch: Path) -> list[_Import]:
    scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(mkdtemp(prefix="counts-", dir=scratch)).absolute()
    listed = [(sample, Path(file).absolute()) for sample, own in counts.items() for file in own]
    uses = Counter(os.path.realpath(file) for _, file in listed)
    seen: Counter[str] = Counter()
    imports = []
    for number, (sample, file) in enumerate(listed):
        seen[real := os.path.realpath(file)] += 1
        pair_layout = f"commet-{min(seen[real], 2)}" if uses[real] == 2 else None
        imports.append(
            _Import(sample, file, folder / f"{number}.parquet", pair_layout, seen[real] > 1)
        )
    return imports


def _import(
    context: str, reference: Reference | None, layout: str | None, job: _Import
) -> _Imported:
    shared = ["an earlier sample has this file too, so the two are not independent"] * job.is_repeat
    if is_parquet(job.source) and _serves_in_place(open_store(job.source), context, reference):
        lane = Lane(job.sample, job.source, job.source)
        empty = [f"it has no {context} site"] * (not _covered_contigs(lane, context))
        return _Imported(lane, "read as a brimstone store.", shared + empty)
    reader = SiteReader(job.source, reference, [context], layout)
    try:
        write_sites(reader.blocks(job.store.parent), job.store, reference=reference)
    except TwoSamplesError:
        if not job.pair_layout:
            raise
        return _import(context, reference, job.pair_layout, job._replace(is_repeat=False))
    if not reader.sites:
        raise InputError(
            job.source,
            f"it has no covered {context} site ({reader.account().rstrip('.')})",
            "Choose another --context, or leave the sample out.",
        )
    return _Imported(
        Lane(job.sample, job.source, job.store), reader.account(), shared + reader.warnings
    )


def _serves_in_place(store: Store, context: str, reference: Reference | None) -> bool:
    """Whether a store has the context, and was made on the reference if there is one."""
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
    lanes: list[Lane], reference: Reference | None
) -> tuple[list[Lane], list[str]]:
    """Spell each contig as the reference does, or else as the first lane that has it."""
    known = dict.fromkeys(reference.names if reference else ())
    renamed, notes = [], []
    for lane in lanes:
        contigs = open_store(lane.store).contigs
        names = {} if contigs.keys() <= known.keys() else rename_to(lane.source, contigs, known)
        own_names = {name: own for own, name in names.items() if name != own}
        if reference is None:
            known.update(dict.fromkeys(name for name in contigs if name not in names))
        if own_names:
            name, own = next(iter(own_names.items()))
            notes.append(f"{lane.source.name} names contigs differently: {own} is taken as {name}.")
        renamed.append(replace(lane, own_names=own_names))
    return renamed, notes


def _covered_contigs(lane: Lane, context: str) -> dict[str, int]:
    """The number of sites on each contig that has any."""
    sites = open_store(lane.store).totals[:, CONTEXT_NAMES.index(context), 0].tolist()
    return {name: count for name, count in zip(lane.contigs(), sites, strict=True) if count}


def _check_shared_contigs(lanes: list[Lane], covered: list[set[str]]) -> None:
    by_sample: dict[str, set[str]] = {}
    for lane, own in zip(lanes, covered, strict=True):
        if own:
            by_sample.setdefault(lane.sample, set()).update(own)
    uses = Counter(name for own in by_sample.values() for name in own)
    for lane in lanes:
        own = by_sample.get(lane.sample, set())
        if own and len(by_sample) > 1 and all(uses[name] == 1 for name in own):
            raise InputError(
                lane.source,
                f"it shares no contig with the other samples: it has {list_some(sorted(own))}, "
                f"and they have {list_some(sorted(uses.keys() - own))}",
                "Use counts from one reference, or rename the contigs.",
            )


def _compare_coordinates(lanes: list[Lane], chrom: str) -> list[Lane]:
    """Compare the lanes on one stretch of a contig, and mark those whose strands are unknown."""
    start, end = max((lane.windows(chrom, _PROBE_ROWS) for lane in lanes), key=len)[0]
    if all(len(lane.windows(chrom, _PROBE_ROWS)) <= 1 for lane in lanes):
        end = max(lane.end(chrom) for lane in lanes)
    probes = {at: lane.read(chrom, start, end, CG) for at, lane in enumerate(lanes)}
    found = {at: block for at, block in probes.items() if block and block.position.size}
    seem_unmerged = compare_coordinates([lanes[at].source for at in found], list(found.values()))
    doubted = {at for at, doubt in zip(found, seem_unmerged, strict=True) if doubt}
    return [
        replace(lane, lacks_strands=at in doubted or open_store(lane.store).lacks_strands)
        for at, lane in enumerate(lanes)
    ]
