"""Our own format for one sample's counts: a Parquet file that any Parquet reader opens.

Its metadata hold a format version, the provenance, and an index with which a range is read as a
slice of rows: each contig's rows and totals, and the position at the start of each page of rows.
"""

import json
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.core.errors import InputError
from brimstone.core.files import StrPath, check_input
from brimstone.core.version import VERSION
from brimstone.genome.contexts import BOTTOM, CONTEXT_NAMES, UNKNOWN_CONTEXT
from brimstone.genome.reference import LONGEST_CONTIG, Reference
from brimstone.methylome.parquet import scan_file, write_parquet
from brimstone.methylome.sites import UNKNOWN_STRAND, SiteBlock, in_batches, is_new, keep_contexts
from brimstone.methylome.strands import cpg_starts, with_whole_runs

STORE_FORMAT = 1
_PAGE_ROWS = 1 << 14
_BATCH_ROWS = 1 << 18
# A label's place is its code: that of a context, or that of a strand minus BOTTOM.
STRAND_LABELS = pl.Enum(["-", ".", "+", "?"])
CONTEXT_LABELS = pl.Enum([*CONTEXT_NAMES, "?"])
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


def as_frame(blocks: Sequence[SiteBlock]) -> pl.DataFrame:
    """Blocks as a frame with the store's columns."""
    start, strand, context, methylated, unmethylated = map(
        np.concat, zip(*(block[1:] for block in blocks), strict=True)
    )
    sizes = [block.position.size for block in blocks]
    contig = np.repeat(np.arange(len(blocks), dtype=np.uint32), sizes)
    columns = [
        pl.Series([block.chrom for block in blocks]).gather(contig),
        start,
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
    index = _IndexBuilder()

    def describe() -> dict[str, str]:
        about = {
            "format": STORE_FORMAT,
            "brimstone": VERSION,
            "reference": reference and {"file": reference.fasta.name, "digest": reference.digest},
            "contexts": list(contexts),
            "provenance": dict(provenance),
        }
        return {
            "brimstone": json.dumps(about, default=str),
            "brimstone.index": json.dumps(index.finish(reference), separators=(",", ":")),
        }

    batches = in_batches(map(index.add, with_whole_runs(blocks)), _BATCH_ROWS)
    write_parquet(map(as_frame, batches), path, _SCHEMA, describe)


class _IndexBuilder:
    def __init__(self) -> None:
        self.rows = 0
        self.first_rows: dict[str, int] = {}
        self.ends: list[int] = []
        self.totals: list[Int64s] = []
        self.page_starts: list[int] = []
        self.lacks_strands = False

    def add(self, block: SiteBlock) -> SiteBlock:
        if block.chrom not in self.first_rows:
            self.first_rows[block.chrom] = self.rows
            self.ends.append(0)
            self.totals.append(np.zeros((len(CONTEXT_NAMES), 3), np.int64))
        in_order = block.position[0] >= self.ends[-1] and (np.diff(block.position) > 0).all()
        if not in_order or block.chrom != next(reversed(self.first_rows)):
            raise ValueError(f"the sites of {block.chrom} are not together, sorted and distinct")
        self.page_starts += block.position[-self.rows % _PAGE_ROWS :: _PAGE_ROWS].tolist()
        self.rows += block.position.size
        self.lacks_strands |= bool((block.strand == UNKNOWN_STRAND).any())
        self.ends[-1] = int(block.position[-1]) + 1
        is_new_site = is_new(cpg_starts(block))
        coverage = block.methylated + block.unmethylated
        for column, values in enumerate((is_new_site, block.methylated, coverage)):
            sums = np.bincount(block.context, values, UNKNOWN_CONTEXT)[:UNKNOWN_CONTEXT]
            self.totals[-1][:, column] += sums.astype(np.int64)
        return block

    def finish(self, reference: Reference | None) -> dict[str, Any]:
        known = reference.contig_numbers if reference else {}
        return {
            "contigs": list(self.first_rows),
            "lengths": [
                int(reference.lengths[known[name]]) if reference and name in known else 0
                for name in self.first_rows
            ],
            "ends": self.ends,
            "first_rows": [*self.first_rows.values(), self.rows],
            "totals": np.ravel(self.totals).tolist(),
            "lacks_strands": self.lacks_strands,
            "page_rows": _PAGE_ROWS,
            "page_starts": self.page_starts,
        }


class Store:
    """An open store. Its arrays have an entry for each contig, in the order of `contigs`."""

    def __init__(self, path: Path, about: dict[str, Any], index: dict[str, Any]) -> None:
        self.path = path
        self.contexts: list[str] = about["contexts"]
        self.provenance: dict[str, Any] = about["provenance"]
        self.contigs = {sys.intern(name): number for number, name in enumerate(index["contigs"])}
        self.lengths = np.array(index["lengths"], np.int64)  # 0 if no reference gave it
        self.ends = np.array(index["ends"], np.int64)  # just past the last site
        # By contig and context: sites (a CpG counts once), methylated calls and all calls.
        self.totals = np.array(index["totals"], np.int64).reshape(-1, len(CONTEXT_NAMES), 3)
        self.lacks_strands: bool = index["lacks_strands"]
        self._first_rows: list[int] = index["first_rows"]
        self._page_rows: int = index["page_rows"]
        self._page_starts: list[int] = index["page_starts"]
        # Tiny contigs and small ranges follow each other, so most find their page at hand.
        self._read_page = lru_cache(maxsize=2)(self._read_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        # A cluster's workers read the index themselves, once each.
        return open_store, (self.path,)

    def read(self, chrom: str, start: int, end: int, context: int | None = None) -> SiteBlock:
        """The sites in a half-open range of a contig, of one context or of all."""
        first, last = self._rows_around(chrom, start, end)
        page_start = first - first % self._page_rows
        if last <= page_start + self._page_rows:
            block = self._read_page(page_start, page_start + self._page_rows)
            block = block.take(slice(first - page_start, last - page_start))
            if context is not None:
                block = keep_contexts(block, [context])
        else:
            block = self._read_rows(first, last, context)
        rows = slice(*block.position.searchsorted([start, end]))
        return block.take(rows)._replace(chrom=chrom)

    def blocks(self) -> Iterator[SiteBlock]:
        """Every site, in the order of the file."""
        for chrom in self.contigs:
            for start, end in self.windows(chrom, _BATCH_ROWS):
                yield self.read(chrom, start, end)

    def windows(self, chrom: str, rows: int) -> list[tuple[int, int]]:
        """Ranges of about so many rows each that together hold all of a contig's sites."""
        step = max(rows // self._page_rows, 1)
        cuts = [self._page_starts[page] for page in self._pages_of(chrom)[step::step]]
        return list(zip([0, *cuts], [*cuts, LONGEST_CONTIG], strict=True))

    def _pages_of(self, chrom: str) -> range:
        """The pages that start on a contig."""
        number = self.contigs[chrom]
        return range(*(-(-row // self._page_rows) for row in self._first_rows[number : number + 2]))

    def _rows_around(self, chrom: str, start: int, end: int) -> tuple[int, int]:
        number, pages = self.contigs[chrom], self._pages_of(chrom)
        first_page = bisect_right(self._page_starts, start, pages.start, pages.stop) - 1
        last_page = bisect_left(self._page_starts, end, pages.start, pages.stop)
        first = max(first_page * self._page_rows, self._first_rows[number])
        last = min(last_page * self._page_rows, self._first_rows[number + 1])
        return first, max(first, last)

    def _read_rows(self, first: int, last: int, context: int | None = None) -> SiteBlock:
        """Rows of the file, as a block that has no contig yet."""
        rows = (
            scan_file(self.path)
            .slice(first, last - first)
            .select(
                pl.col("start").cast(pl.Int64),
                pl.col("strand").cast(STRAND_LABELS).to_physical().cast(pl.Int8) + BOTTOM,
                pl.col("context").cast(CONTEXT_LABELS).to_physical().cast(pl.UInt8),
                "methylated",
                "unmethylated",
            )
        )
        if context is not None:
            rows = rows.filter(pl.col("context") == context)
        try:
            return SiteBlock("", *(column.to_numpy() for column in rows.collect()))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(self.path, "the store is damaged", _MAKE_AGAIN) from error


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
