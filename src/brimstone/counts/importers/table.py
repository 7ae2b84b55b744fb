"""Reads another program's count table: parsed in chunks, then sorted in bounded memory."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.core.errors import InputError
from brimstone.counts.batches import SiteBatch
from brimstone.counts.importers.account import Account
from brimstone.counts.importers.layouts import Layout
from brimstone.counts.importers.lines import Chunk, Head, split_fields
from brimstone.counts.importers.reference_check import describe_by_reference
from brimstone.counts.importers.rows import RowDecoder, as_batch
from brimstone.counts.importers.sorting import merge_runs, sort_into_runs
from brimstone.counts.sites import MANY_CONTIGS, UNKNOWN_STRAND, is_new
from brimstone.counts.strands import MOST_NEIGHBOURS_IF_MERGED, could_be_cpgs, neighbour_share
from brimstone.genome.contexts import CG, EVERY_CONTEXT, POOLED, UNKNOWN_CONTEXT
from brimstone.genome.contig_names import natural_order
from brimstone.genome.loci import (
    contig_of,
    position_of,
    to_loci,
)
from brimstone.genome.reference import Reference


class Table:
    """A table in a known layout, of which rows in `contexts` or in no stated one are wanted."""

    def __init__(
        self, account: Account, head: Head, layout: Layout, contexts: list[int] | None
    ) -> None:
        self.path, self.account, self.head, self.contexts = account.path, account, head, contexts
        self.decoder = RowDecoder(self.path, layout)
        self.contigs: list[str] = []  # by number
        self._has_unmethylated_site = False

    def batches(
        self, rest: Iterable[Chunk], reference: Reference | None, folder: Path
    ) -> Iterator[SiteBatch]:
        """The sites of the head and the `rest`. With no reference, their spacing must tell more."""
        inferred: list[pl.Expr] | None = [] if reference else None
        for sites in self._sort(chain([self.head.body], rest), reference, folder):
            sites = self._without_repeats(sites, reference)
            if inferred is None:
                inferred = self._infer_context(sites) + self._infer_strand(sites)
            for column in inferred:
                sites = sites.with_columns(column)
            yield as_batch(sites, self.contigs)
        self.account.left_out.update(self.decoder.left_out)
        if lines := self.decoder.lines_with_odd_levels:
            doubt = f"the level on line {lines[0]} is not that of its counts, which were used"
            self.account.doubts.append(doubt)
        is_telling = self.decoder.layout.name == "methratio" and self.account.kept > 100
        if is_telling and not self._has_unmethylated_site:
            self.account.doubts.append(
                "it lacks the sites with no methylated read, so its levels are too high; "
                "make it again with methratio.py --zero-meth"
            )

    def decode(self, chunk: Chunk) -> pl.DataFrame:
        fields = split_fields(self.path, chunk, self.head.separator, self.decoder.layout)
        self.account.left_out["that are empty, comments or totals"] += chunk.lines - fields.height
        sites = self.decoder.decode(fields)
        self._has_unmethylated_site |= (sites["methylated"] == 0).any()
        self.contigs += islice(self.decoder.contigs, len(self.contigs), None)
        lines = fields["line"].tail(1).to_list()
        # A row cut within its last count still has all its fields, but its level gives it away.
        if not chunk.text.endswith(b"\n") and set(lines) & set(self.decoder.lines_with_odd_levels):
            cause = "the file ends in the middle of a row"
            raise InputError(self.path, cause, "Copy it again.", lines[0])
        if self.contexts is None:
            return sites
        # Most of a CX report goes here, before anything holds on to it.
        wanted = sites["context"].is_in([*self.contexts, UNKNOWN_CONTEXT])
        if (others := sites.filter(~wanted)).height:
            self.account.left_out["in other contexts"] += others.height
            self.account.calls.add(as_batch(others, self.contigs))
        return sites.filter(wanted)

    def _sort(
        self, chunks: Iterable[Chunk], reference: Reference | None, folder: Path
    ) -> Iterator[pl.DataFrame]:
        frames = merge_runs(sort_into_runs(map(self.decode, chunks), folder))
        if len(self.contigs) <= MANY_CONTIGS:
            return frames
        self.contigs.sort(key=natural_order)
        if reference:
            order = np.argsort(reference.numbers_of(self.contigs), kind="stable")
            self.contigs = [self.contigs[number] for number in order]
        new_numbers = np.argsort([self.decoder.contigs[name] for name in self.contigs])

        def renumber(frame: pl.DataFrame) -> pl.DataFrame:
            key = frame["key"].to_numpy()
            return frame.with_columns(key=to_loci(new_numbers[contig_of(key)], position_of(key)))

        (folder / "again").mkdir()
        return merge_runs(sort_into_runs(map(renumber, frames), folder / "again"))

    def _without_repeats(self, sites: pl.DataFrame, reference: Reference | None) -> pl.DataFrame:
        if self.decoder.layout.name == "modkit" and not is_new(sites["key"].to_numpy()).all():
            sites = self._one_row_of_pileup(sites, reference)
        if (repeated := ~is_new(sites["key"].to_numpy())).any():
            row = int(repeated.argmax())
            cause = f"the row repeats the site of line {sites['line'][row - 1]}"
            remedy = (
                "If it is a copy, remove it. To add up sequencing runs, keep each in a file of "
                "its own and give each a row of the sample sheet."
            )
            if sites["strand"][row] != sites["strand"][row - 1]:
                cause += " on the other strand, where there can be no cytosine"
                remedy = "Give a cytosine of the bottom strand the position of its G."
            raise InputError(self.path, cause, remedy, sites["line"][row])
        return sites

    def _one_row_of_pileup(self, sites: pl.DataFrame, reference: Reference | None) -> pl.DataFrame:
        """modkit lists a site again for each motif, and for any miscalled read of the other strand.

        The reference tells the true strand, or else that with more reads is taken.
        """
        once = sites.filter(
            pl.struct("key", "strand", "methylated", "unmethylated").is_first_distinct()
        )
        self.account.left_out["that repeat a site for another motif"] += sites.height - once.height
        merit = once["methylated"] + once["unmethylated"]
        if reference:
            numbers = reference.numbers_of(self.contigs)
            merit = pl.Series(
                describe_by_reference(as_batch(once, []).sites, numbers, reference)[1]
            )
        best = pl.col("strand").get(pl.col("merit").cast(pl.Int64).arg_max()).over("key")
        kept = once.with_columns(merit=merit).filter(pl.col("strand") == best).drop("merit")
        self.account.left_out["from miscalls on the other strand"] += once.height - kept.height
        return kept

    def _infer_context(self, sites: pl.DataFrame) -> list[pl.Expr]:
        """Give a context to a table that has none, if it shows which."""
        if self.decoder.gives_contexts:
            return []
        # Sparse rows are spaced alike in any context, but programs put theirs in the name.
        words = set(
            re.split(
                r"[^A-Z0-9]", self.path.name.upper().replace("CPG", "CG").replace("GPC", "GCH")
            )
        )
        named = words & {*EVERY_CONTEXT, "CX"}
        if stated := re.search(r" (CpG|CHG|CHH) (merged )?methylation", self.head.comments):
            context = stated[1].replace("p", "")
            self.account.notes.append(f"{stated[1]} sites, by its track line")
        elif named in ({"CHG"}, {"CHH"}, {"GCH"}):
            (context,) = named
            self.account.notes.append(
                f"taken as {context} sites by its name, unchecked without --reference"
            )
        elif (not named or "CG" in named) and could_be_cpgs(sites["key"].to_numpy()):
            context = "CG"
            self.account.notes.append("taken as CpGs, unchecked without --reference")
        elif self.contexts is None:
            self.account.notes.append("contexts are unknown")
            return []
        else:
            objection = "its name says that they are mixed"
            if not named or "CG" in named:
                objection = "its rows are not spaced as CpGs are"
            remedy = "Give --reference, which tells each cytosine's context."
            raise InputError(self.path, f"the file gives no contexts, and {objection}", remedy)
        return [pl.lit(EVERY_CONTEXT.index(context), pl.UInt8).alias("context")]

    def _infer_strand(self, sites: pl.DataFrame) -> list[pl.Expr]:
        """Tell a table of merged CpGs from one with a row for each strand."""
        if (sites["strand"] != UNKNOWN_STRAND).any():
            return []
        if neighbour_share(sites["key"].to_numpy()) > MOST_NEIGHBOURS_IF_MERGED:
            self.account.notes.append("a row for each strand, as rows are 1 bp apart")
            return []
        self.account.notes.append("strands taken as merged, as rows are not 1 bp apart")
        is_cpg = pl.col("context") == CG
        return [pl.when(is_cpg).then(pl.lit(POOLED, pl.Int8)).otherwise("strand").alias("strand")]
