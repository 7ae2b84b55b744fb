"""Reads one sample's counts, from our store or from any table, as sorted blocks of sites."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from brimstone.core.files import StrPath, scratch_folder
from brimstone.counts.batches import SiteBatch
from brimstone.counts.importers.account import Account
from brimstone.counts.importers.layouts import parse_layouts
from brimstone.counts.importers.lines import Chunk, read_chunks, read_head
from brimstone.counts.importers.recognise import recognise
from brimstone.counts.importers.reference_check import ReferenceCheck
from brimstone.counts.importers.table import Table
from brimstone.counts.sites import (
    UNKNOWN_STRAND,
    SiteBlock,
    context_codes,
    context_filter,
    keep_contexts,
)
from brimstone.counts.store import is_parquet, open_store
from brimstone.genome.contexts import CONTEXT_NAMES, EVERY_CONTEXT, GCH, POOLED
from brimstone.genome.reference import Reference


def read_sites(
    path: StrPath,
    *,
    reference: Reference | None = None,
    contexts: Sequence[str] | None = None,
    layout: str | None = None,
    scratch: Path | None = None,
) -> Iterator[SiteBlock]:
    """Yield a file's covered sites in `contexts` (by default all), then say how it was read.

    With a reference, contigs take its names. A large table is sorted in the folder `scratch`.
    """
    reader = SiteReader(Path(path), reference, contexts, layout)
    yield from reader.blocks(scratch)
    reader.account.tell()


def check_table(
    path: StrPath, reference: Reference | None, layout: str | None, listing: int | None = None
) -> None:
    """Refuse quickly a file whose first rows are no sound counts. The rest is checked when read."""
    path = Path(path)
    if is_parquet(path):
        open_store(path)
    elif path.is_file():  # A pipe can be read only once.
        with closing(read_chunks(path)) as chunks:
            table = SiteReader(path, reference, None, layout, listing).open_table(chunks)
            table.decode(table.head.body)


class SiteReader:
    """Reads one file once, and keeps its `account`. For `listing`, see `recognise`."""

    def __init__(
        self,
        path: Path,
        reference: Reference | None,
        contexts: Sequence[str] | None,
        layout: str | None,
        listing: int | None = None,
    ) -> None:
        self.path, self.reference, self.account = path, reference, Account(path)
        self.layout = "store"
        self._contexts = context_filter(contexts)
        self._with_gpc = GCH in context_codes(contexts or CONTEXT_NAMES)
        self._layouts, self._listing = parse_layouts(layout), listing

    def blocks(self, scratch: Path | None) -> Iterator[SiteBlock]:
        with closing(self._batches(scratch)) as batches:
            for batch in self._keep(batches):
                yield from batch.blocks()

    def open_table(self, chunks: Iterator[Chunk]) -> Table:
        """Recognise the file from its first chunk."""
        head = read_head(self.path, chunks)
        layout, reason = recognise(self.path, head, self.reference, self._layouts, self._listing)
        self.layout = layout.name
        details = "; ".join(filter(None, [f"{layout.origin}-based", reason]))
        self.account.notes.append(f"read as {layout.title} ({details})")
        self.account.left_out["above the counts, as a header"] = head.header_lines
        # Most tables list a GpC as CHG or CHH, and only the reference can tell.
        wanted = None if self._with_gpc and self.reference else self._contexts
        return Table(self.account, head, layout, wanted)

    def refuse_if_empty(self) -> None:
        if not self.account.kept:
            wanted = " or ".join(EVERY_CONTEXT[code] for code in self._contexts or [])
            raise self.account.has_no_sites(wanted or "cytosine")

    def _batches(self, scratch: Path | None) -> Generator[SiteBatch]:
        if not is_parquet(self.path):
            with closing(read_chunks(self.path)) as chunks, scratch_folder(scratch) as folder:
                yield from self.open_table(chunks).batches(chunks, self.reference, folder)
            return
        store = open_store(self.path)
        self.account.notes.append("read as a brimstone store")
        for contigs, sites in store.batches():
            if self.reference and not store.lengths.any():
                # Made with no reference, it may have taken a sparse table as merged.
                strand = np.where(sites.strand == POOLED, UNKNOWN_STRAND, sites.strand)
                sites = sites._replace(strand=strand)
            yield SiteBatch(contigs, sites)

    def _keep(self, batches: Iterator[SiteBatch]) -> Iterator[SiteBatch]:
        """The sites that fit the reference, if there is one, and are in the wanted contexts."""
        check = None
        for batch in batches:
            if self.reference:
                check = check or ReferenceCheck(
                    self.path, self.reference, batch.contigs, self.layout == "modkit"
                )
                batch = check.apply(batch, self._with_gpc)
            self.account.calls.add(batch)
            kept = keep_contexts(batch.sites, self._contexts) if self._contexts else batch.sites
            self.account.kept += (rows := kept.position.size)
            self.account.left_out["in other contexts"] += batch.sites.position.size - rows
            yield SiteBatch(batch.contigs, kept)
        if check:
            self.account.doubts += check.finish()
            self.account.notes.append("checked against the reference")
