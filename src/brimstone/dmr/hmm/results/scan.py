"""Searches every shard for the real question and its decoys, and merges what they find."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Floats
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Shard
from brimstone.dmr.axis import Runs
from brimstone.dmr.hmm.background import LEAST_BLOCK
from brimstone.dmr.hmm.bayes_factor import TYPICAL_SITES
from brimstone.dmr.hmm.decoys import in_turn
from brimstone.dmr.hmm.fdr import (
    false_by_bound,
    false_by_decoys,
    local_rates,
    region_qvalues,
    with_doubt,
    with_margin,
)
from brimstone.dmr.hmm.model import Model
from brimstone.dmr.hmm.results.estimates import Measures, describe
from brimstone.dmr.hmm.results.overview import FEW_CALLS, Totals
from brimstone.dmr.hmm.search import Found, Search
from brimstone.dmr.hmm.shards import Loader
from brimstone.dmr.hmm.stretch import Stretch
from brimstone.dmr.regions import SIGNIFICANCE, best_first, directions
from brimstone.formats.bed import overlap_bases

_MARGIN = LEAST_BLOCK + 10_000  # so that a DMR, or enough of a block, is seen whole
# A large genome gives plenty of decoy regions from a few decoys, which take turns by shard.
_DECOY_SITES, _LEAST_DECOYS = 1_200_000, 2  # of each family
_SCORES = np.arange(0, 100, 0.25)


class Scanned(NamedTuple):
    regions: pl.DataFrame  # best first, as are the blocks
    blocks: pl.DataFrame
    totals: Totals
    least_score: float  # at which a few more regions would be significant


class _Findings(NamedTuple):
    sites: int
    totals: Totals
    regions: pl.DataFrame
    block_pieces: pl.DataFrame
    block_measures: Measures
    null_regions: list[Floats]  # the scores of each family of decoys
    null_blocks: list[Floats]


def scan(loader: Loader, shards: list[Shard], model: Model, workers: Workers) -> Scanned:
    decoys = max(_DECOY_SITES // max(sum(shard.sites for shard in shards), 1), _LEAST_DECOYS)
    search = partial(_scan_shard, loader, model, decoys)
    findings = list(workers.track("Finding regions", search, shards))
    tests = sum(found.sites for found in findings) * len(model.question) / TYPICAL_SITES

    def false_above(scores: Floats, null: list[list[Floats]]) -> Floats:
        counts = []
        for k, family in enumerate(model.decoys):
            found = np.concatenate([of_shard[k] for of_shard in null])
            trials = min(decoys, len(family)) * model.fair_shares[k]
            counts.append(with_doubt(false_by_decoys(scores, found, trials), len(family)))
        return np.max([false_by_bound(scores, 1 if counts else tests), *counts], axis=0)

    def ranked(table: pl.DataFrame, null: list[list[Floats]]) -> pl.DataFrame:
        table = table.filter(pl.col("difference").abs() >= loader.settings.min_difference)
        scores = table["score"].to_numpy()
        false = false_above(scores, null)
        # A region that may well be false has an interval that reaches zero.
        edge = pl.when(pl.Series(local_rates(scores, false) > 0.025)).then(0.0)
        table = table.with_columns(
            difference_low=pl.min_horizontal("difference_low", edge),
            difference_high=pl.max_horizontal("difference_high", edge),
            qvalue=region_qvalues(scores, false),
            direction=directions(table["difference"].to_numpy()),
        )
        return best_first([table])

    blocks = ranked(_join_blocks(findings, model), [found.null_blocks for found in findings])
    null = [found.null_regions for found in findings]
    regions = ranked(pl.concat(found.regions for found in findings), null)
    listed = FEW_CALLS + np.searchsorted(-regions["score"].to_numpy(), -_SCORES)
    enough = with_margin(false_above(_SCORES, null)) <= SIGNIFICANCE * listed
    return Scanned(
        regions.with_columns(in_block=overlap_bases(regions, blocks) > 0),
        blocks,
        Totals.add_up(found.totals for found in findings),
        _SCORES[enough].min(initial=np.inf),
    )


def _scan_shard(loader: Loader, model: Model, decoys: int, shard: Shard) -> _Findings:
    stretch = loader.load(shard, _MARGIN)
    search, context = Search(stretch, model, loader.settings), loader.cohort.context
    turns = [in_turn(family, decoys, shard.number) for family in model.decoys]

    def owned(found: Found) -> Found:
        return found.take(stretch.owned[found.runs.first])

    def measured(runs: Runs) -> Measures:
        return Measures.of(stretch, model, search.weights, runs)

    regions = owned(search.regions(model.question))
    described = describe(measured(regions.runs), model, "found")
    table = stretch.locate(regions.runs, context).hstack(described)
    pieces, runs = _block_pieces(stretch, search.blocks(model.question), context)
    return _Findings(
        int(stretch.owned.sum()),
        Totals.of(stretch, model.design),
        table.with_columns(score=regions.scores),
        pieces,
        measured(runs),
        [np.concatenate([owned(search.regions(it)).scores for it in turn]) for turn in turns],
        [np.concatenate([owned(search.blocks(it)).scores for it in turn]) for turn in turns],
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
    joined = Measures.add_up(measures, pieces["block"].to_numpy(), len(blocks))
    described = describe(joined, model, "found")
    return blocks.select("chrom", "start", "end").hstack(described).with_columns(blocks["score"])
