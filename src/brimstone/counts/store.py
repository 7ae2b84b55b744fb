"""Our own format for one sample's counts: a Parquet file that any Parquet reader opens.

Its metadata hold a format version, the provenance, and an index with which a range is read as a
slice of rows: each contig's rows and totals, and the position at the start of each page of rows.
"""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain, pairwise, starmap
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.core.errors import InputError
from brimstone.core.files import StrPath, check_input
from brimstone.core.version import VERSION
from brimstone.counts.batches import SiteBatch, in_batches, rows_between
from brimstone.counts.levels import Levels, LevelTally, without_strays
from brimstone.counts.parquet import scan_file, write_parquet
from brimstone.counts.sites import NO_SITES, UNKNOWN_STRAND, SiteBlock, is_new, join_blocks
from brimstone.counts.strands import cpg_starts
from brimstone.genome.contexts import BOTTOM, CG, EVERY_CONTEXT, GCH, UNKNOWN_CONTEXT
from brimstone.genome.loci import (
    by_contig,
    position_of,
    to_loci,
)
from brimstone.genome.reference import Reference

STORE_FORMAT = 2  # Only a store with GCH needs it: the others are written as format 1.
_PAGE_ROWS = 1 << 14
_BATCH_ROWS = 1 << 18
# A label's place is its code: that of a context, or that of a strand minus BOTTOM.
STRAND_LABELS = pl.Enum(["-", ".", "+", "?"])
CONTEXT_LABELS = pl.Enum([*EVERY_CONTEXT, "?"])
_SCHEMA = pl.Schema(
    {
        "chrom": pl.String(),
        "start": pl.UInt32(),
        "strand": STRAND_LABELS,
        "context": CONTEXT_LABELS,
        "methylated": pl.UInt32(),
        "unmethylated": pl.UInt32(),
    }
)
_MAKE_AGAIN = "Copy or make it again."


def as_frame(batch: SiteBatch) -> pl.DataFrame:
    """A batch as a frame with the store's columns."""
    _, _, strand, context, methylated, unmethylated = batch.sites
    columns = [
        pl.Series(batch.contigs).gather(batch.contig),
        batch.position,
        pl.Series(STRAND_LABELS.categories, dtype=STRAND_LABELS).gather(strand - BOTTOM),
        pl.Series(CONTEXT_LABELS.categories, dtype=CONTEXT_LABELS).gather(context),
        methylated,
        unmethylated,
    ]
    return pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True)), schema=_SCHEMA)


def write_store(
    blocks: Iterable[SiteBlock],
    path: Path,
    reference: Reference | None,
    contexts: Sequence[str],
    provenance: Mapping[str, Any],
) -> None:
    """Write a store. `contexts` names those that were kept, whether or not any site has them."""
    index = _IndexBuilder(LevelTally(reference.names if reference else ()))

    def describe() -> dict[str, str]:
        has_gpc = "GCH" in contexts or any(totals[GCH].any() for totals in index.totals)
        about = {
            "format": STORE_FORMAT if has_gpc else 1,
            "brimstone": VERSION,
            "reference": reference and {"file": reference.fasta.name, "digest": reference.digest},
            "contexts": list(dict.fromkeys([*contexts, *["GCH"] * has_gpc])),
            "provenance": dict(provenance),
            "levels": index.tally.levels(),
        }
        return {
            "brimstone": json.dumps(about, default=str),
            "brimstone.index": json.dumps(
                index.finish(reference, GCH + has_gpc), separators=(",", ":")
            ),
        }

    batches = map(index.add, in_batches(blocks, _BATCH_ROWS))
    write_parquet(map(as_frame, batches), path, _SCHEMA, describe)


class _IndexBuilder:
    def __init__(self, tally: LevelTally) -> None:
        self.tally = tally
        self.rows = 0
        self.first_rows: dict[str, int] = {}
        self.ends: list[int] = []
        self.totals: list[Int64s] = []
        self.page_starts: list[int] = []
        self.lacks_strands = False

    def add(self, batch: SiteBatch) -> SiteBatch:
        (contigs, sites), contig, position = batch, batch.contig, batch.position
        last = next(reversed(self.first_rows), None)
        continues = contigs[0] == last and position[0] >= self.ends[-1]
        new = contigs[1:] if continues else contigs
        if (np.diff(sites.position) <= 0).any() or any(name in self.first_rows for name in new):
            raise ValueError("the sites of a contig are not together, sorted and distinct")
        first = np.flatnonzero(is_new(contig))
        totals = _totals(sites, contig, len(contigs))
        if continues:
            self.ends.pop()
            totals[0] += self.totals.pop()
        for name, row in zip(contigs, (first + self.rows).tolist(), strict=True):
            self.first_rows.setdefault(name, row)
        self.ends += (np.maximum.reduceat(position, first) + 1).tolist()
        self.totals.extend(totals)
        self.page_starts += position[-self.rows % _PAGE_ROWS :: _PAGE_ROWS].tolist()
        self.rows += position.size
        self.lacks_strands |= bool(((sites.strand == UNKNOWN_STRAND) & (sites.context == CG)).any())
        self.tally.add(batch)
        return batch

    def finish(self, reference: Reference | None, contexts: int) -> dict[str, Any]:
        known = reference.contig_numbers if reference else {}
        return {
            "contigs": list(self.first_rows),
            "lengths": [
                int(reference.lengths[known[name]]) if reference and name in known else 0
                for name in self.first_rows
            ],
            "ends": self.ends,
            "first_rows": [*self.first_rows.values(), self.rows],
            "totals": np.ravel([totals[:contexts] for totals in self.totals]).tolist(),
            "lacks_strands": self.lacks_strands,
            "page_rows": _PAGE_ROWS,
            "page_starts": self.page_starts,
        }


def _totals(sites: SiteBlock, contig: Int64s, contigs: int) -> Int64s:
    """By contig and context: sites (a CpG counts once), methylated calls and all calls."""
    contexts = UNKNOWN_CONTEXT + 1
    cell = contig * contexts + sites.context
    columns = is_new(cpg_starts(sites)), sites.methylated, sites.coverage
    sums = np.column_stack([np.bincount(cell, it, contigs * contexts) for it in columns])
    return sums.astype(np.int64).reshape(contigs, contexts, -1)[:, :UNKNOWN_CONTEXT]


class Store:
    """An open store. Its arrays have an entry for each contig, in the order of `contigs`."""

    def __init__(self, path: Path, about: dict[str, Any], index: dict[str, Any]) -> None:
        self.path = path
        self.contexts: list[str] = about["contexts"]
        self.provenance: dict[str, Any] = about["provenance"]
        self._levels: Levels | None = about.get("levels")
        self.contigs = {sys.intern(name): number for number, name in enumerate(index["contigs"])}
        self.lengths = np.array(index["lengths"], np.int64)  # 0 if no reference gave it
        self.ends = np.array(index["ends"], np.int64)  # just past the last site
        # By contig and context: sites (a CpG counts once), methylated calls and all calls.
        self.totals = np.zeros((len(self.contigs), len(EVERY_CONTEXT), 3), np.int64)
        listed = GCH + (about["format"] > 1)
        self.totals[:, :listed] = np.reshape(index["totals"], (-1, listed, 3))
        self.lacks_strands: bool = index["lacks_strands"]
        self._first_rows = np.array(index["first_rows"], np.int64)
        self.rows = np.diff(self._first_rows)
        self._page_rows: int = index["page_rows"]
        page_starts = np.array(index["page_starts"], np.int64)
        self._page_keys = self._keys(np.arange(page_starts.size) * self._page_rows, page_starts)
        # Small ranges follow each other, so most find their page at hand.
        self._read_page = lru_cache(maxsize=2)(self._read_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        # A cluster's workers read the index themselves, once each.
        return open_store, (self.path,)

    @cached_property
    def levels(self) -> Levels:
        """The sample's global levels, also in the contexts of its tables that were not kept."""
        if self._levels is None:  # They are optional in the format.
            tally = LevelTally(self.contigs)
            for batch in self.batches():
                tally.add(batch)
            self._levels = tally.levels()
        return self.provenance.get("levels", {}) | without_strays(self._levels)

    def read(self, contig: Int64s, start: Int64s, end: Int64s, context: int | None) -> SiteBlock:
        """The sites of a context, or all, in ranges of numbered contigs. Loci number the ranges.

        The ranges are half-open and end below 2^32. Contig -1 stands for one that the store lacks.
        """
        if not (held := np.flatnonzero(contig >= 0)).size:
            return NO_SITES
        contig = contig[held]
        low, high = to_loci(contig, start[held]), to_loci(contig, end[held])
        first_page = self._page_keys.searchsorted(low, "right") - 1
        last_page = self._page_keys.searchsorted(high)
        first = np.maximum(first_page * self._page_rows, self._first_rows[contig])
        last = np.minimum(last_page * self._page_rows, self._first_rows[contig + 1])
        # Ranges that follow each other in the file share one read of it.
        is_far = (first[1:] < first[:-1]) | (first[1:] > last[:-1] + self._page_rows)
        parts = []
        for run in starmap(slice, pairwise([0, *(np.flatnonzero(is_far) + 1), held.size])):
            block = self._read_context(int(first[run].min()), int(last[run].max()), context)
            starts, ends = block.position.searchsorted([low[run], np.maximum(low, high)[run]])
            block = block.take(rows_between(starts, ends))
            key = by_contig((held - contig)[run], ends - starts, block.position)
            parts.append(block._replace(position=key))
        return join_blocks(parts)

    def batches(self) -> Iterator[SiteBatch]:
        """Every site, in the order of the file."""
        contigs = list(self.contigs)
        for first in range(0, self._first_rows[-1], _BATCH_ROWS):
            yield SiteBatch(contigs, self._read_rows(first, first + _BATCH_ROWS))

    def blocks(self) -> Iterator[SiteBlock]:
        return chain.from_iterable(map(SiteBatch.blocks, self.batches()))

    def contig_lengths(self) -> dict[str, int]:
        """The reference's lengths, or else just enough to hold each contig's last site."""
        return dict(zip(self.contigs, np.maximum(self.lengths, self.ends).tolist(), strict=True))

    def cuts(self, contig: int, rows: int) -> list[int]:
        """Positions that part a numbered contig into ranges of about so many rows."""
        first, last = -(-self._first_rows[contig : contig + 2] // self._page_rows)
        step = max(rows // self._page_rows, 1)
        return position_of(self._page_keys[first + step : last : step]).tolist()

    def _keys(self, rows: Int64s, position: Int64s) -> Int64s:
        """The keys of some rows of the file, in its order, given their positions."""
        if not rows.size:
            return position
        first, last = self._first_rows.searchsorted(rows[[0, -1]], "right") - 1
        sizes = np.diff(rows.searchsorted(self._first_rows[first : last + 2]))
        return by_contig(np.arange(first, last + 1), sizes, position)

    def _read_context(self, first: int, last: int, context: int | None) -> SiteBlock:
        """At least these rows, where they are in a context."""
        page_start = first - first % self._page_rows
        if last > page_start + self._page_rows:
            return self._read_rows(first, last, context)
        return self._read_page(page_start, page_start + self._page_rows, context)

    def _read_rows(self, first: int, last: int, context: int | None = None) -> SiteBlock:
        """Rows of the file, with keys for positions."""
        query = (
            scan_file(self.path)
            .slice(first, last - first)
            .select(
                pl.col("start").cast(pl.Int64),
                pl.col("strand").cast(STRAND_LABELS).to_physical().cast(pl.Int8) + BOTTOM,
                pl.col("context").cast(CONTEXT_LABELS).to_physical().cast(pl.UInt8),
                "methylated",
                "unmethylated",
            )
            .with_row_index()
        )
        if context is not None:
            query = query.filter(pl.col("context") == context)
        try:
            row, position, *columns = (column.to_numpy() for column in query.collect())
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(self.path, "the store is damaged", _MAKE_AGAIN) from error
        return SiteBlock("", self._keys(row.astype(np.int64) + first, position), *columns)


def is_parquet(path: Path) -> bool:
    if not check_input(path).is_file():  # Peeking would take bytes out of a pipe.
        return False
    with path.open("rb") as stream:
        return stream.read(4) == b"PAR1"


def open_store(path: StrPath) -> Store:
    """Open a store. Each process reads the index once for as long as the file stays the same."""
    status = Path(path).stat()
    return _open_store(Path(path).absolute(), status.st_ino, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=1024)
def _open_store(path: Path, *_stamp: int) -> Store:
    try:
        with path.open("rb") as stream:
            metadata = pl.read_parquet_metadata(stream)
        about = json.loads(metadata["brimstone"])
        if about["format"] > STORE_FORMAT:
            cause = f"brimstone {about['brimstone']} wrote it in store format {about['format']}"
            raise InputError(path, f"{cause}, which is newer than {VERSION} reads", "Upgrade.")
        store = Store(path, about, json.loads(metadata["brimstone.index"]))
    except (pl.exceptions.PolarsError, ValueError) as error:
        raise InputError(path, "the Parquet file is cut short or damaged", _MAKE_AGAIN) from error
    except KeyError as error:
        raise InputError(
            path,
            "this Parquet file is not one sample's counts as brimstone stores them",
            "Give a file from `brimstone call` or `brimstone convert`, or a count table as text.",
        ) from error
    return store
