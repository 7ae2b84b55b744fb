"""Builds and opens the index: the text, and a table of its seeds sorted by key.

A key's first bits number its bucket. An entry is the rest of the key, then the seed's position in
the text, in 63 bits. A longer text takes more bits for the position and has more buckets, so one
layout serves a plasmid and a genome past 4 Gb. Alternate loci and the reference's other copies
have a table of their own.
"""

from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from brimstone.align.native.seeds import FOUND, KEY_BITS, find_seeds, room_for_seeds, scatter_keys
from brimstone.align.native.text import MARGIN, text_length, write_text
from brimstone.core.arrays import Int64s, UInt16s
from brimstone.core.mapped import damaged_index, map_array
from brimstone.core.progress import progress, say
from brimstone.core.workers import Workers
from brimstone.genome.bases import reverse_complement
from brimstone.genome.copies import copy_offsets
from brimstone.genome.reference import Reference

INDEX_FOLDER = "index-v2"
ENTRY_BITS = 63

_SPAN = 1 << 24  # bases that one task finds the seeds of
_PART_BITS = 16  # A part, which one task sorts, is 2**16 buckets.


class Index(NamedTuple):
    """A reference for kernels. Bucket `b` is `entries[buckets[b] : buckets[b + 1]]`."""

    text: Int64s
    buckets: Int64s
    entries: Int64s
    position_bits: int
    seed_bits: int  # in the shortest seed, which then has about one chance match
    contig_starts: Int64s  # on the text's first strand
    contig_ends: Int64s


class _Seeds(NamedTuple):
    """A span's seeds, grouped by part."""

    entries: Int64s
    buckets: UInt16s  # within the part
    part_starts: Int64s


def index_folder(reference: Reference, workers: Workers) -> Path:
    """Where the reference's index is. It is built the first time."""
    return reference.derived(INDEX_FOLDER, partial(_build, reference, workers))


@lru_cache(maxsize=4)
def open_index(reference: Reference) -> tuple[Index, Index | None]:
    """Map the index of the primary sequence, and that of any copies, once in a process."""
    folder = index_folder(reference, Workers.local())
    position_bits, seed_bits = _bits(reference)
    text, starts = map_array(folder / "text", np.int64), reference.starts + MARGIN

    def table(name: str) -> Index:
        buckets = map_array(folder / f"{name}.buckets", np.int64)
        entries = map_array(folder / f"{name}.entries", np.int64)
        sizes = len(text) * 32, len(buckets), len(entries)
        if sizes != (text_length(len(reference.bases)), _buckets(reference) + 1, buckets[-1] + 1):
            raise damaged_index(folder)
        ends = starts + reference.lengths
        return Index(text, buckets, entries, position_bits, seed_bits, starts, ends)

    return table("primary"), table("alt") if (folder / "alt.entries").exists() else None


def _bits(reference: Reference) -> tuple[int, int]:
    """How many bits a position takes, and the shortest seed."""
    position_bits = max(text_length(len(reference.bases)).bit_length(), 23)
    return position_bits, position_bits - 3


def _buckets(reference: Reference) -> int:
    return 1 << (KEY_BITS + _bits(reference)[0] - ENTRY_BITS)


def _build(reference: Reference, workers: Workers, folder: Path) -> None:
    say(f"Indexing {reference.fasta.name}, which is done only once.")
    write_text(reference.bases, folder / "text")
    copies = copy_offsets(reference)
    ends = reference.starts[0], reference.starts[-1] + reference.lengths[-1]
    between = np.concatenate([ends[:1], copies.ravel(), ends[1:]]).reshape(-1, 2)
    _write_table(reference, between, workers, folder / "primary")
    if len(copies):
        _write_table(reference, copies, workers, folder / "alt")


def _write_table(reference: Reference, stretches: Int64s, workers: Workers, stem: Path) -> None:
    spans = [
        (start, min(start + _SPAN, end), reverse)
        for first, end in stretches.tolist()
        for start in range(first, end, _SPAN)
        for reverse in (False, True)
    ]
    parts = _buckets(reference) >> _PART_BITS
    found, written = [], 0
    with (
        progress("Indexing", 2) as advance,
        stem.with_suffix(".entries").open("wb") as entries_file,
        stem.with_suffix(".buckets").open("wb") as buckets_file,
    ):
        for seeds in workers.map(partial(_seeds_of_span, reference), spans):
            found.append(seeds)
            advance(1 / len(spans))
        for entries, sizes in workers.map(partial(_sorted_part, found), range(parts)):
            entries_file.write(entries.data)
            buckets_file.write((written + np.cumsum(sizes) - sizes).data)
            written += len(entries)
            advance(1 / parts)
        buckets_file.write(np.int64(written).tobytes())
        entries_file.write(bytes(8))  # so that a search may read one entry past the last


def _seeds_of_span(reference: Reference, span: tuple[int, int, bool]) -> _Seeds:
    start, end, reverse = span
    position_bits, seed_bits = _bits(reference)
    # The last keys run on past the span, though never past the Ns that follow a contig.
    if reverse:
        bases = reverse_complement(reference.bases[start - KEY_BITS : end])
        origin = text_length(len(reference.bases)) - MARGIN - end
    else:
        bases, origin = reference.bases[start : end + KEY_BITS].copy(), MARGIN + start
    seeds = np.empty(room_for_seeds(len(bases)), FOUND)
    seeds = seeds[: find_seeds(bases, seed_bits, seeds)]
    scatter_keys(seeds, seed_bits)
    inside = seeds["offset"] < end - start
    keys, offsets = seeds["key"][inside], seeds["offset"][inside].astype(np.int64)
    entries = (keys << position_bits | origin + offsets) & ((1 << ENTRY_BITS) - 1)
    buckets = keys >> (ENTRY_BITS - position_bits)
    parts = (buckets >> _PART_BITS).astype(np.uint16)
    order = np.argsort(parts, kind="stable")
    sizes = np.bincount(parts, minlength=_buckets(reference) >> _PART_BITS)
    return _Seeds(entries[order], buckets.astype(np.uint16)[order], np.append(0, np.cumsum(sizes)))


def _sorted_part(found: list[_Seeds], part: int) -> tuple[Int64s, Int64s]:
    """A part's entries in order, and the size of each of its buckets."""
    pieces = [(seeds, slice(*seeds.part_starts[part : part + 2])) for seeds in found]
    entries = np.concatenate([seeds.entries[piece] for seeds, piece in pieces])
    buckets = np.concatenate([seeds.buckets[piece] for seeds, piece in pieces])
    order = np.argsort(entries)
    order = order[np.argsort(buckets[order], kind="stable")]
    return entries[order], np.bincount(buckets, minlength=1 << _PART_BITS)
