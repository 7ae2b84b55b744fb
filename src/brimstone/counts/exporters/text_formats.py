"""The columns of each text format that we write, from a frame with the store's columns."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from brimstone.core.errors import OptionError
from brimstone.counts.sites import SiteBlock
from brimstone.genome.bases import COMPLEMENT, decode
from brimstone.genome.contexts import BOTTOM, GCH
from brimstone.genome.cytosines import find_cytosines
from brimstone.genome.loci import (
    is_among,
)
from brimstone.genome.reference import Reference

_WINDOW_BASES = 1 << 20
_IS_GPC = pl.col("context") == "GCH"
_START = pl.col("start")
_METHYLATED, _UNMETHYLATED = pl.col("methylated"), pl.col("unmethylated")
_COVERAGE = (_METHYLATED + _UNMETHYLATED).alias("coverage")
_PERCENT = (100.0 * _METHYLATED / _COVERAGE).alias("percent")
_IS_BOTTOM = pl.col("strand") == "-"
_END = (_START + 1).alias("end")


def bismark_coverage(sites: pl.DataFrame) -> pl.DataFrame:
    position = _START + 1
    return sites.select(
        "chrom", position, position.alias("end"), _PERCENT.round(4), _METHYLATED, _UNMETHYLATED
    )


def bedgraph(sites: pl.DataFrame) -> pl.DataFrame:
    return sites.select("chrom", _START, _END, _PERCENT.round(4))


def bedmethyl(sites: pl.DataFrame, with_motifs: bool) -> pl.DataFrame:
    """modkit's 18 columns, of which the first 11 are ENCODE's. Motifs tell the contexts apart."""
    motif = pl.when((pl.col("context") != "?") & with_motifs).then(
        pl.format("m,{},{}", "context", _IS_GPC.cast(pl.UInt8))
    )
    columns = [
        pl.col("chrom"),
        _START,
        _START + 1,
        motif.otherwise(pl.lit("m")),
        _COVERAGE,  # modkit reads the coverage from the score
        pl.col("strand").cast(pl.String).replace("?", "."),
        _START,
        _START + 1,
        pl.lit("255,0,0"),
        _COVERAGE,
        _PERCENT.round(2),
        _METHYLATED,
        _UNMETHYLATED,
        *[pl.lit(0)] * 5,
    ]
    return sites.select(column.alias(str(number)) for number, column in enumerate(columns))


def dss(sites: pl.DataFrame) -> pl.DataFrame:
    return sites.select(chr="chrom", pos=_START + 1, N=_COVERAGE, X=_METHYLATED)


def methylkit(sites: pl.DataFrame) -> pl.DataFrame:
    _require_known(sites, "strand", "methylKit's format")
    # Two decimals give back the counts only up to 10,000 reads.
    percent = pl.when(_COVERAGE < 10_000).then(_PERCENT.round(2)).otherwise(_PERCENT.round(9))
    return sites.select(
        chrBase=pl.format("{}.{}", "chrom", _START + 1),
        chr="chrom",
        base=_START + 1,
        strand=pl.when(_IS_BOTTOM).then(pl.lit("R")).otherwise(pl.lit("F")),
        coverage=_COVERAGE,
        freqC=percent,
        freqT=(100 - percent).round(9),
    )


def cytosine_report(sites: pl.DataFrame, reference: Reference | None) -> pl.DataFrame:
    _require_known(sites, "strand", "A cytosine report")
    if reference is None:
        _require_known(sites, "context", "A cytosine report")
    return sites.select(
        "chrom",
        _START + 1,
        pl.when(_IS_BOTTOM).then(pl.lit("-")).otherwise(pl.lit("+")).alias("strand"),
        _METHYLATED,
        _UNMETHYLATED,
        "context",
        trinucleotide=_trinucleotides(sites, reference),
    )


def _require_known(sites: pl.DataFrame, column: str, format_name: str) -> None:
    if (sites[column] == "?").any():
        raise OptionError(
            f"{format_name} gives each site's {column}, which the input doesn't. Give --reference."
        )


def _trinucleotides(sites: pl.DataFrame, reference: Reference | None) -> pl.Series:
    """Each cytosine with the next two bases of its strand, as far as they are known."""
    by_context = sites["context"].cast(pl.String).replace({"CG": "CGN", "GCH": "CHN"})
    if reference is None:
        return by_context
    runs = sites["chrom"].rle().struct.unnest()
    numbers = np.array([reference.contig_numbers.get(name, -1) for name in runs["value"]])
    contig = np.repeat(numbers, runs["len"].cast(pl.Int64).to_numpy())
    offset = np.where(contig < 0, 2, reference.starts[contig] + sites["start"].to_numpy())
    is_bottom = sites.select(_IS_BOTTOM).to_series().to_numpy()
    step = np.where(is_bottom, BOTTOM, 1)
    first, second = (
        np.where(is_bottom, COMPLEMENT[bases], bases)
        for bases in (reference.bases[offset + step], reference.bases[offset + 2 * step])
    )
    words = [f"C{decode(np.array(pair, np.uint8))}" for pair in np.ndindex(5, 5)]
    return pl.Series(words).gather(first * 5 + second).zip_with(pl.Series(contig >= 0), by_context)


def with_uncovered(
    blocks: Iterable[SiteBlock], reference: Reference, contexts: list[int]
) -> Iterator[SiteBlock]:
    """The same sites, and the reference's other cytosines of those contexts with no reads."""
    remaining = dict(zip(reference.names, reference.lengths.tolist(), strict=True))
    chrom, done, length = "", 0, 0
    for block in blocks:
        block = block.take(np.isin(block.context, contexts))
        if block.chrom != chrom:
            yield from _fill(reference, chrom, done, length, contexts, None)
            chrom, done, length = block.chrom, 0, remaining.pop(block.chrom, 0)
        if not length:  # A spike-in that the reference lacks.
            yield block
        elif block.position.size:
            end = int(block.position[-1]) + 1
            yield from _fill(reference, chrom, done, end, contexts, block)
            done = end
    yield from _fill(reference, chrom, done, length, contexts, None)
    for chrom, length in remaining.items():
        yield from _fill(reference, chrom, 0, length, contexts, None)


def _fill(
    reference: Reference,
    chrom: str,
    start: int,
    end: int,
    contexts: list[int],
    covered: SiteBlock | None,
) -> Iterator[SiteBlock]:
    with_gpc = GCH in contexts
    for low in range(start, end, _WINDOW_BASES):
        found = find_cytosines(reference, chrom, low, min(low + _WINDOW_BASES, end), with_gpc)
        wanted = np.isin(found.context, contexts)
        counts = np.zeros((2, wanted.sum()), np.uint32)
        block = SiteBlock._make([chrom, *(column[wanted] for column in found), *counts])
        if covered:
            own = covered.take(
                slice(*np.searchsorted(covered.position, [low, low + _WINDOW_BASES]))
            )
            counts[:, is_among(block.position, own.position)] = own.methylated, own.unmethylated
        yield block
