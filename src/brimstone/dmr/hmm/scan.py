"""Searches every shard for the real question and its decoys, and merges what they find."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Floats
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort, Shard
from brimstone.dmr.axis import Runs
from brimstone.dmr.hmm.background import LEAST_BLOCK
from brimstone.dmr.hmm.error_rates import false_by_bound, false_by_decoys, region_qvalues
from brimstone.dmr.hmm.estimates import Measures, describe
from brimstone.dmr.hmm.evidence import TYPICAL_SITES
from brimstone.dmr.hmm.model import Model
from brimstone.dmr.hmm.search import Found, Search
from brimstone.dmr.hmm.settings import HmmSettings
from brimstone.dmr.hmm.shards import load_shard
from brimstone.dmr.hmm.stretch import Stretch
from brimstone.dmr.regions import best_first, directions
from brimstone.formats.bed import overlap_bases

_MARGIN = LEAST_BLOCK + 10_000  # so that a DMR, or enough of a block, is seen whole
# A large genome gives plenty of decoy regions from a few decoys, which take turns by shard.
_DECOY_SITES, _LEAST_DECOYS = 2_000_000, 4


class _Findings(NamedTuple):
    sites: int
    regions: pl.DataFrame
    block_pieces: pl.DataFrame
    block_measures: Measures
    null_regions: Floats  # the decoys' scores
    null_blocks: Floats


def scan(
    cohort: Cohort, shards: list[Shard], model: Model, settings: HmmSettings, workers: Workers
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The regions and the blocks, each best first."""
    wanted = max(_DECOY_SITES // max(sum(shard.sites for shard in shards), 1), _LEAST_DECOYS)
    decoys = min(wanted, len(model.decoys))
    search = partial(_scan_shard, cohort, model, settings, decoys)
    findings = list(workers.track("Finding regions", search, shards))
    sites = sum(found.sites for found in findings)

    def ranked(table: pl.DataFrame, null: list[Floats]) -> pl.DataFrame:
        table = table.filter(pl.col("difference").abs() >= settings.min_difference).drop("pvalue")
        scores = table["score"].to_numpy()
        if decoys:
            false = false_by_decoys(scores, np.concatenate(null), decoys)
        else:
            false = false_by_bound(scores, sites * len(model.question) / TYPICAL_SITES)
        direction = directions(table["difference"].to_numpy())
        qvalue = region_qvalues(scores, false)
        return best_first([table.with_columns(qvalue=qvalue, direction=direction)])

    blocks = ranked(_join_blocks(findings, model), [found.null_blocks for found in findings])
    regions = pl.concat(found.regions for found in findings)
    regions = ranked(regions, [found.null_regions for found in findings])
    return regions.with_columns(in_block=overlap_bases(regions, blocks) > 0), blocks


def _scan_shard(
    cohort: Cohort, model: Model, settings: HmmSettings, decoys: int, shard: Shard
) -> _Findings:
    stretch = load_shard(cohort, shard, _MARGIN)
    search, context = Search(stretch, model, settings), cohort.context
    turns = [model.decoys[(shard.number * decoys + k) % len(model.decoys)] for k in range(decoys)]

    def owned(found: Found) -> Found:
        return found.take(stretch.owned[found.runs.first])

    def measured(runs: Runs) -> Measures:
        return Measures.of(stretch, model, search.weights, runs)

    regions = owned(search.regions(model.question))
    table = stretch.locate(regions.runs, context).hstack(describe(measured(regions.runs), model))
    pieces, runs = _block_pieces(stretch, search.blocks(model.question), context)
    return _Findings(
        int(stretch.owned.sum()),
        table.with_columns(score=regions.scores),
        pieces,
        measured(runs),
        np.concatenate([[], *(owned(search.regions(decoy)).scores for decoy in turns)]),
        np.concatenate([[], *(owned(search.blocks(decoy)).scores for decoy in turns)]),
    )


def _block_pieces(stretch: Stretch, blocks: Found, context: str) -> tuple[pl.DataFrame, Runs]:
    """The blocks' own parts of the stretch. `reach` is where each ends, margin and all."""
    blocks = blocks.take(np.argsort(blocks.runs.first))
    owned = np.flatnonzero(stretch.owned)
    first, stop = np.searchsorted(owned, blocks.runs)
    blocks, first, stop = blocks.take(stop > first), first[stop > first], stop[stop > first]
    runs = Runs(owned[first], owned[stop - 1] + 1)
    reach = stretch.locate(blocks.runs, context)["end"]
    return stretch.locate(runs, context, score=blocks.scores, reach=reach), runs


def _join_blocks(findings: list[_Findings], model: Model) -> pl.DataFrame:
    """A block that reaches into the next partition continues with its first piece there."""
    pieces = pl.concat(found.block_pieces for found in findings)
    chrom, start = pl.col("chrom"), pl.col("start")
    continues = (chrom == chrom.shift()) & (start < pl.col("reach").shift())
    pieces = pieces.with_columns(block=(~continues).fill_null(True).cum_sum().cast(pl.Int64) - 1)
    blocks = pieces.group_by("block", maintain_order=True).agg(
        pl.first("chrom", "start"), pl.last("end"), pl.max("score")
    )
    measures = [found.block_measures for found in findings]
    described = describe(Measures.add_up(measures, pieces["block"].to_numpy(), len(blocks)), model)
    return blocks.select("chrom", "start", "end").hstack(described).with_columns(blocks["score"])
