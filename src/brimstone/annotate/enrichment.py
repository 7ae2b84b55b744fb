"""Which features and gene sets hold more DMRs than their stand-ins (see `background`)."""

import re
from collections import Counter

import numpy as np
import polars as pl

from brimstone.annotate.features import FEATURES, ISLAND_REACH, OPEN_SEA, TRANSPOSON
from brimstone.core.arrays import Floats
from brimstone.core.errors import InputError
from brimstone.core.files import StrPath
from brimstone.core.wording import listed
from brimstone.formats.gtf import unversioned
from brimstone.formats.sheets import read_text, tidy

_CLASSES = {"feature": (*FEATURES, TRANSPOSON), "island": (*ISLAND_REACH, OPEN_SEA)}
_NO_VALUE = pl.lit(None, pl.Float64)


def feature_shares(dmrs: pl.DataFrame, background: pl.DataFrame | None) -> pl.DataFrame:
    """The share of annotated DMRs in each class, and that of the background with Fisher's test."""
    from scipy.stats import fisher_exact

    own, random = _count_classes(dmrs), Counter[str]()
    if background is not None:
        random = _count_classes(background)
    classes = list(dict.fromkeys([*own, *random]))
    counts = {"class": classes, "dmrs": [own[name] for name in classes]}
    table = pl.DataFrame(counts, {"class": pl.String, "dmrs": pl.Int64})
    table = table.with_columns(share=pl.col("dmrs") / dmrs.height)
    if background is None or background.is_empty():
        return table.with_columns(
            **dict.fromkeys(["random", "fold", "pvalue", "qvalue"], _NO_VALUE)
        )
    sizes = np.array([dmrs.height, background.height])
    inside = np.array([(own[name], random[name]) for name in classes])
    pvalue = np.array([fisher_exact([it, sizes - it]).pvalue for it in inside])
    return table.with_columns(random=inside[:, 1] / background.height).with_columns(
        fold=pl.when(pl.col("random") > 0).then(pl.col("share") / pl.col("random")),
        pvalue=pvalue,
        qvalue=_qvalues(pvalue),
    )


def _count_classes(regions: pl.DataFrame) -> Counter[str]:
    counts = Counter[str]()
    for column, names in _CLASSES.items():
        if column in regions.columns:
            counts.update({name: int((regions[column] == name).sum()) for name in names})
    if not counts[TRANSPOSON]:
        del counts[TRANSPOSON]
    if "overlaps" in regions.columns:
        kinds = regions["overlaps"].drop_nulls().str.split(",").explode().drop_nulls().sort()
        counts.update(f"any {kind}" for kind in kinds)
    return counts


def read_gene_sets(path: StrPath, genes: pl.DataFrame) -> pl.DataFrame:
    """A GMT file as rows of `set` and `gene`, named as in `genes`. An unknown gene is null."""
    members: list[tuple[str, str]] = []
    for line, text in enumerate(read_text(path).splitlines(), 1):
        if not text.strip(' \t",;') or text.startswith("#"):
            continue
        name, *cells = (tidy(it).strip('"') for it in text.split("\t"))
        if len(cells) < 2:
            remedy = "A GMT row holds a set's name, a description and its genes, with tabs between."
            raise InputError(path, "this is not a gene set", remedy, line)
        # Enrichr puts a weight after each gene. A description is no gene, unless it was left out.
        members += ((name, re.sub(r",[\d.]+$", "", gene)) for gene in cells if gene)
    listed_genes = pl.DataFrame(members, dict.fromkeys(["set", "key"], pl.String), orient="row")
    aliases = pl.concat(
        genes.select("gene", key=unversioned(it).str.to_uppercase())
        for it in ("gene", "gene_id", "transcript")
    ).unique("key", keep="first", maintain_order=True)
    sets = listed_genes.with_columns(unversioned("key").str.to_uppercase()).join(
        aliases, "key", "left", maintain_order="left"
    )
    if sets["gene"].is_null().all():
        raise InputError(
            path,
            f"none of its genes ({listed(listed_genes['key'][-3:].to_list())}) is in the "
            f"annotation, which has names such as {genes['gene'][0]!r}",
            "Give sets that name genes as the annotation does: by name, gene ID or transcript ID.",
        )
    return sets.select("set", "gene").unique(maintain_order=True)


def gene_set_enrichment(
    dmrs: pl.DataFrame, background: pl.DataFrame | None, sets: pl.DataFrame
) -> pl.DataFrame:
    """For each set, its genes with a DMR against the number to expect.

    A DMR counts for one gene and a gene counts once, so neither a cluster of genes nor a cluster of
    DMRs is many findings. The binomial tail at the genes' mean chance bounds the exact one from
    above (Hoeffding 1956).
    """
    from scipy.stats import binom

    gene, chance = pl.col("gene"), pl.col("chance")
    hit = gene.is_in(dmrs["feature_gene"].drop_nulls().implode())
    if background is None:
        genes, counted = sets.with_columns(chance=_NO_VALUE), gene
    else:
        genes, counted = (
            sets.join(_chances(dmrs, background), "gene", "left", maintain_order="left"),
            chance,
        )
    table = genes.group_by("set", maintain_order=True).agg(
        genes=counted.count().cast(pl.Int64),
        with_dmr=hit.sum().cast(pl.Int64),
        expected=pl.when(pl.lit(background is not None)).then(chance.sum()),
        dmr_genes=gene.filter(hit).sort().str.join(",").replace("", None),
    )
    pvalue = qvalue = np.full(table.height, np.nan)
    if background is not None:
        size, found, expected = table["genes", "with_dmr", "expected"].to_numpy().T
        pvalue, qvalue = (
            binom.sf(found - 1, size, expected / np.maximum(size, 1)),
            np.ones(size.size),
        )
        qvalue[size > 0] = _qvalues(pvalue[size > 0])
    return table.select(
        pl.exclude("dmr_genes"),
        fold=(pl.col("with_dmr") / pl.col("expected")).fill_nan(None),
        pvalue=pl.Series(pvalue, nan_to_null=True),
        qvalue=pl.Series(qvalue, nan_to_null=True),
        dmr_genes="dmr_genes",
    ).sort("pvalue", -pl.col("with_dmr"), maintain_order=True)


def _chances(dmrs: pl.DataFrame, background: pl.DataFrame) -> pl.DataFrame:
    """Each gene's chance of a DMR, from its stand-ins. They add up to the genes that have one."""
    from scipy.optimize import brentq

    # As in a permutation test, what was seen counts as one more draw.
    drawn = pl.concat([dmrs["feature_gene"], background["feature_gene"]]).drop_nulls()
    genes = drawn.alias("gene").value_counts().sort("gene")
    draws, hits = (
        genes["count"].to_numpy().astype(float),
        dmrs["feature_gene"].drop_nulls().n_unique(),
    )

    def chance(rate: float) -> Floats:
        return -np.expm1(-rate * draws)

    rate = brentq(lambda it: chance(it).sum() - hits, 0, 100) if hits else 0
    return genes.select("gene", chance=chance(rate))


def _qvalues(pvalue: Floats) -> Floats:
    from scipy.stats import false_discovery_control

    return false_discovery_control(np.minimum(pvalue, 1))
