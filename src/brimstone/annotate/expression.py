"""How well ranked DMRs agree with differential expression, by the measures of both papers."""

import re

import numpy as np
import polars as pl

from brimstone.annotate.features import widened
from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.core.errors import InputError
from brimstone.core.files import StrPath, check_file
from brimstone.core.progress import say
from brimstone.formats.gtf import transcription_starts, unversioned
from brimstone.formats.sheets import column_key, read_columns, read_text
from brimstone.genome.overlaps import first_hits, holding_pairs, overlapping_pairs

CHANGED_FDR, UNCHANGED_FDR = 0.05, 0.25
_PERMUTATIONS = 200
_HEAD_CHARACTERS = 20_000
# The headers of DESeq2, edgeR, limma and Cuffdiff. R leaves that of its row names empty.
_SYNONYMS = {
    "": "row names",
    **dict.fromkeys(("padj", "adj.P.Val", "qvalue", "qval"), "fdr"),
    **dict.fromkeys(("logFC", "log2FC", "log2(fold_change)"), "log2_fold_change"),
}
_MEASURES = ("fdr", "log2_fold_change")


def read_expression(path: StrPath, genes: pl.DataFrame) -> pl.DataFrame:
    """The distinct TSSs of a table's genes, with `row`, and `fdr`, `log2_fold_change` or both.

    Whichever column matches most genes names them, by name, by ID or by transcript.
    """
    sheet = read_columns(path, measures := _measures_in(path), (), _SYNONYMS)
    sheet = sheet.without_totals(sheet.cells.columns[0])
    starts = transcription_starts(genes)
    known = {
        it: starts.select(unversioned(it)).to_series() for it in ("gene", "gene_id", "transcript")
    }
    cells = sheet.cells.select(map(unversioned, sheet.cells.columns))
    key, kind = max(
        ((column, kind) for column in cells for kind in known),
        key=lambda pair: pair[0].unique().is_in(known[pair[1]].implode()).sum(),
    )
    table = pl.DataFrame([key.alias("key"), *map(sheet.numbers, measures)]).with_row_index("row")
    if (
        "fdr" in measures
        and (wrong := table.filter(~pl.col("fdr").fill_nan(None).is_between(0, 1))).height
    ):
        line = sheet.lines[wrong["row"][0]]
        raise InputError(path, "the FDR is not between 0 and 1", "Give it as a fraction.", line)
    matched = starts.select("chrom", "start", "end", key=known[kind]).unique().join(table, "key")
    if matched.is_empty():
        raise InputError(
            path,
            f"none of its genes ({', '.join(table['key'].drop_nulls()[:3])}) is in the annotation, "
            f"which has names such as {genes['gene'][0]!r}",
            "Name the genes as the annotation does: by name, gene ID or transcript ID.",
        )
    say(f"{path}: {matched['row'].n_unique():,} of {table.height:,} genes are in the annotation.")
    return matched.fill_nan(None).sort("row", "chrom", "start")


def tss_log_odds(
    dmrs: pl.DataFrame, starts: pl.DataFrame, tops: Int64s, window: int
) -> pl.DataFrame:
    """The odds of a top DMR near the TSSs of changed genes, against unchanged (Hansen et al. 2012).

    The baseline is the range of 95% of the ratios when the genes' labels are shuffled.
    """
    starts = starts.filter((pl.col("fdr") <= CHANGED_FDR) | (pl.col("fdr") >= UNCHANGED_FDR))
    first = first_hits(overlapping_pairs(dmrs, widened(starts, window)), starts.height, dmrs.height)
    _, one_of_each, gene = np.unique(starts["row"], return_index=True, return_inverse=True)
    changed = (starts["fdr"] <= CHANGED_FDR).to_numpy()[one_of_each]
    near = first < tops[:, np.newaxis]

    def tally(labels: Bools) -> Int64s:
        own = labels[gene]
        return np.array([(side & it).sum(axis=1) for it in (own, ~own) for side in (near, ~near)])

    rng = np.random.default_rng(0)
    shuffled = [_log_odds(tally(rng.permutation(changed))) for _ in range(_PERMUTATIONS)]
    low, high = np.quantile(shuffled, [0.025, 0.975], axis=0)
    counts = tally(changed)
    cells = ("changed_near", "changed_far", "unchanged_near", "unchanged_far")
    return pl.DataFrame(
        {
            "top": tops,
            **dict(zip(cells, counts, strict=True)),
            "log2_odds_ratio": _log_odds(counts),
            "random_low": low,
            "random_high": high,
        }
    )


def expression_agreement(
    dmrs: pl.DataFrame, starts: pl.DataFrame, tops: Int64s, window: int, fold: float
) -> pl.DataFrame:
    """The changed genes with a whole top DMR in a TSS's window (Saito et al. 2014).

    The baseline is the number to expect if the DMRs fell in the windows of as many random genes.
    """
    starts = starts.drop_nulls("log2_fold_change")
    first = first_hits(holding_pairs(dmrs, widened(starts, window)), starts.height, dmrs.height)
    genes = (
        starts.with_columns(first=first)
        .group_by("row")
        .agg(pl.min("first"), changed=pl.first("log2_fold_change").abs() >= np.log2(fold))
    )
    changed = genes["changed"].to_numpy()
    hit = genes["first"].to_numpy() < tops[:, np.newaxis]
    return pl.DataFrame(
        {
            "top": tops,
            "changed_genes": changed.sum(),
            "with_dmr": (hit & changed).sum(axis=1),
            "random": hit.sum(axis=1) * changed.sum() / max(changed.size, 1),
        }
    )


def _measures_in(path: StrPath) -> list[str]:
    """Which of the two measures the table names. Its header is then the row that names them."""
    head = read_text(check_file(path))[:_HEAD_CHARACTERS]
    cells = [*re.split(r'[\r\n\t,;|"]', head), *head.split()]
    meanings = {column_key(header): name for header, name in _SYNONYMS.items()}
    named = {meanings.get(key, key) for key in map(column_key, cells)}
    if measures := [name for name in _MEASURES if {name, column_key(name)} & named]:
        return measures
    raise InputError(
        path,
        "it has neither an `fdr` nor a `log2_fold_change` column",
        "Add either or both. DESeq2's, edgeR's and limma's names for them also serve.",
    )


def _log_odds(counts: Int64s) -> Floats:
    """Where a cell is empty, a half is added to each, which keeps the ratio finite."""
    a, b, c, d = counts + 0.5 * (counts == 0).any(axis=0)
    return np.log2(a * d / (b * c))
