"""Reads one sample's counts, from our store or from any table, as sorted blocks of sites.

A table is parsed in chunks, sorted in runs, and then checked against the reference if there is one.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.core.errors import InputError
from brimstone.core.files import StrPath, scratch_folder
from brimstone.core.progress import say, warn
from brimstone.genome.contexts import CG, CONTEXT_NAMES, POOLED, UNKNOWN_CONTEXT
from brimstone.genome.reference import Reference
from brimstone.methylome.layouts import parse_layouts
from brimstone.methylome.lines import Chunk, Head, read_chunks, read_head, split_fields
from brimstone.methylome.recognise import recognise
from brimstone.methylome.reference_check import ReferenceCheck
from brimstone.methylome.rows import RowDecoder, as_blocks
from brimstone.methylome.sites import UNKNOWN_STRAND, SiteBlock, context_filter
from brimstone.methylome.sorting import merge_runs, sort_into_runs
from brimstone.methylome.store import is_parquet, open_store
from brimstone.methylome.strands import MOST_NEIGHBOURS_IF_MERGED, could_be_cpgs, neighbour_share


def read_sites(
    path: StrPath,
    *,
    reference: Reference | None = None,
    contexts: Sequence[str] | None = None,
    layout: str | None = None,
    scratch: Path | None = None,
) -> Iterator[SiteBlock]:
    """A file's covered sites in `contexts` (by default all), and then say how it was read.

    With a reference, contigs take its names. A large table is sorted in the folder `scratch`.
    """
    reader = SiteReader(Path(path), reference, contexts, layout)
    yield from reader.blocks(scratch)
    reader.tell()


def check_table(
    path: StrPath, reference: Reference | None, layout: str | None, listing: int | None = None
) -> None:
    """Refuse quickly a file whose first rows are no sound counts. The rest is checked when read."""
    path = Path(path)
    if is_parquet(path):
        open_store(path)
    elif path.is_file():  # A pipe can be read only once.
        with closing(read_chunks(path)) as chunks:
            head = read_head(path, chunks)
            found, _ = recognise(path, head, reference, parse_layouts(layout), listing)
            RowDecoder(path, found).decode(split_fields(path, head.body, head.separator, found))


class SiteReader:
    """Reads one file once. Afterwards `account` and `warnings` tell what became of every row."""

    def __init__(
        self,
        path: Path,
        reference: Reference | None,
        contexts: Sequence[str] | None,
        layout: str | None,
        listing: int | None = None,
    ) -> None:
        self.path, self.reference = path, reference
        self.layout = "store"
        self.sites = 0
        self.warnings: list[str] = []
        self._contexts = context_filter(contexts)
        self._layouts, self._listing = parse_layouts(layout), listing
        self._notes: list[str] = []
        self._left_out: Counter[str] = Counter()
        self._contigs: list[str] = []

    def account(self) -> str:
        left_out = [f"{count:,} {why}" for why, count in self._left_out.items() if count]
        kept = f"kept {self.sites:,} rows" + f", left out {' and '.join(left_out)}" * bool(left_out)
        return "; ".join([*self._notes, kept]) + "."

    def tell(self) -> None:
        say(f"{self.path.name}: {self.account()}")
        for warning in self.warnings:
            warn(f"{self.path.name}: {warning}.")

    def refuse_if_empty(self) -> None:
        if not self.sites:
            wanted = " or ".join(CONTEXT_NAMES[code] for code in self._contexts or [])
            raise InputError(
                self.path,
                f"it has no covered {wanted + ' ' * bool(wanted)}site ({self.account()[:-1]})",
                "Check the file, and --context and --reference.",
            )

    def blocks(self, scratch: Path | None) -> Iterator[SiteBlock]:
        source = self._read_store() if is_parquet(self.path) else self._read_table(scratch)
        check = None
        for block in source:
            if self.reference:
                check = check or ReferenceCheck(self.path, self.reference, self._contigs)
                block = check.apply(block)
            if self._contexts is not None:
                wanted = np.isin(block.context, self._contexts)
                self._left_out["in other contexts"] += int((~wanted).sum())
                block = block if wanted.all() else block.take(wanted)
            if block.position.size:
                self.sites += block.position.size
                yield block
        if check:
            self.warnings += check.finish()
            self._notes.append("checked against the reference")

    def _read_store(self) -> Iterator[SiteBlock]:
        store = open_store(self.path)
        self._notes.append("read as a brimstone store")
        self._contigs = list(store.contigs)
        for block in store.blocks():
            if self.reference and not store.lengths.any():
                # Made with no reference, it may have taken a sparse table as merged.
                strand = np.where(block.strand == POOLED, UNKNOWN_STRAND, block.strand)
                block = block._replace(strand=strand)
            yield block

    def _read_table(self, scratch: Path | None) -> Iterator[SiteBlock]:
        with closing(read_chunks(self.path)) as chunks, scratch_folder(scratch) as folder:
            head = read_head(self.path, chunks)
            layout, reason = recognise(
                self.path, head, self.reference, self._layouts, self._listing
            )
            self.layout = layout.name
            details = "; ".join(filter(None, [f"{layout.origin}-based", reason]))
            self._notes.append(f"read as {layout.title} ({details})")
            decoder = RowDecoder(self.path, layout)
            frames = (self._decode(decoder, head, chunk) for chunk in chain([head.body], chunks))
            runs = sort_into_runs(frames, folder)
            self._left_out.update(decoder.left_out)
            self._contigs = list(decoder.contigs)
            if lines := decoder.lines_with_odd_levels:
                self.warnings.append(
                    f"the level on line {lines[0]} is not that of its counts, which were used"
                )
            inferred: list[pl.Expr] | None = [] if self.reference else None
            for sites in merge_runs(runs):
                sites = self._without_repeats(sites, share_reads="modification" in layout.roles)
                if inferred is None:
                    inferred = [] if decoder.gives_contexts else self._infer_context(sites, head)
                    inferred += self._infer_strand(sites)
                for column in inferred:
                    sites = sites.with_columns(column)
                yield from as_blocks(sites, self._contigs)

    def _decode(self, decoder: RowDecoder, head: Head, chunk: Chunk) -> pl.DataFrame:
        fields = split_fields(self.path, chunk, head.separator, decoder.layout)
        sites = decoder.decode(fields)
        is_last_row_odd = fields["line"].tail(1).to_list() == decoder.lines_with_odd_levels[-1:]
        if fields.height and is_last_row_odd and not chunk.text.endswith(b"\n"):
            cause = "the file ends in the middle of a row"
            raise InputError(self.path, cause, "Copy it again.", fields["line"][-1])
        if self._contexts is None:
            return sites
        # Most of a CX report goes here, before anything holds on to it.
        kept = sites.filter(pl.col("context").is_in([*self._contexts, UNKNOWN_CONTEXT]))
        self._left_out["in other contexts"] += sites.height - kept.height
        return kept

    def _without_repeats(self, sites: pl.DataFrame, share_reads: bool) -> pl.DataFrame:
        repeated = np.diff(sites["key"].to_numpy(), prepend=-1) == 0
        if share_reads and repeated.any():
            # modkit lists a site's reads again for each motif that the site is part of.
            same = np.diff(sites["methylated", "unmethylated"].to_numpy(), axis=0, prepend=0) == 0
            again = repeated & same.all(axis=1)
            self._left_out["that repeat a site for another motif"] += int(again.sum())
            sites, repeated = sites.filter(~again), repeated[~again]
        if repeated.any():
            row = int(repeated.argmax())
            raise InputError(
                self.path,
                f"the row repeats the site of line {sites['line'][row - 1]}",
                "Remove rows that are copies. To add up lanes, keep each in a file of its own "
                "and give each a row of the sample sheet.",
                sites["line"][row],
            )
        return sites

    def _infer_context(self, sites: pl.DataFrame, head: Head) -> list[pl.Expr]:
        """With no reference, give a context to a table that has none, if it shows which."""
        if stated := re.search(r" (CpG|CHG|CHH) (merged )?methylation", head.comments):
            context = CONTEXT_NAMES.index(stated[1].replace("p", ""))
            self._notes.append(f"{stated[1]} sites, by its track line")
        elif could_be_cpgs(sites["key"].to_numpy()) and CG in (self._contexts or [CG]):
            context = CG
            self._notes.append("taken as CpGs, unchecked without --reference")
        elif self._contexts is None:
            self._notes.append("contexts are unknown")
            return []
        else:
            raise InputError(
                self.path,
                "the file doesn't give contexts"
                + ", and its rows are not spaced as CpGs are" * (CG in self._contexts),
                "Give --reference, which tells each cytosine's context.",
            )
        return [pl.lit(context, pl.UInt8).alias("context")]

    def _infer_strand(self, sites: pl.DataFrame) -> list[pl.Expr]:
        """With no reference, tell a table of merged CpGs from one with a row for each strand."""
        if (sites["strand"] != UNKNOWN_STRAND).any():
            return []
        if neighbour_share(sites["key"].to_numpy()) > MOST_NEIGHBOURS_IF_MERGED:
            self._notes.append("a row for each strand, as rows are 1 bp apart")
            return []
        self._notes.append("strands taken as merged, as rows are not 1 bp apart")
        is_cpg = pl.col("context") == CG
        return [pl.when(is_cpg).then(pl.lit(POOLED, pl.Int8)).otherwise("strand").alias("strand")]
