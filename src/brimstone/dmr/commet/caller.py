"""Runs ComMet over a cohort: trains on a sample of the genome, then searches each shard."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort, Shard
from brimstone.dmr.axis import Runs, end_to_end
from brimstone.dmr.commet.chain import (
    DENSE,
    DOWN,
    UP,
    Track,
    count_loops,
    describe_chain,
    initial_chain,
)
from brimstone.dmr.commet.emissions import BetaMixtures, Pseudocounts, fit_mixture
from brimstone.dmr.commet.inference import Trellis, train
from brimstone.dmr.commet.search import best_regions
from brimstone.dmr.commet.settings import CommetSettings
from brimstone.dmr.pooling import POOLING_NOTE, Pooled, pool_groups
from brimstone.dmr.regions import DmrResult, best_first, write_site_tables
from brimstone.study.design import Design

_PARTITION_SITES = 1_000_000
_TRAINING_SITES = 500_000
_TRAINING_PIECE = 50_000
_SEED = 2014


class _Piece(NamedTuple):
    """A stretch of the genome to train on."""

    pooled: Pooled
    observations: list[Int64s]  # for each group, methylated and total reads of single samples


@dataclass(frozen=True)
class _Fitted:
    emissions: Pseudocounts | BetaMixtures
    chain: Floats
    summary: dict[str, Any]


def call_regions(
    cohort: Cohort, design: Design, settings: CommetSettings, workers: Workers
) -> DmrResult:
    """Compare two groups, each pooled, with a hidden Markov model."""
    fitted = _fit(_training_pieces(cohort, design, workers), settings, cohort.context)
    search = partial(_search, cohort, design, settings, fitted)
    outcomes = workers.track("Finding regions", search, cohort.shards(_PARTITION_SITES, workers))
    regions = best_first(write_site_tables(outcomes, settings.sites))
    notes = ["ComMet ranks regions by a log likelihood ratio, but gives them no error rate."]
    if design.residual_df:
        notes.append(POOLING_NOTE)
    return DmrResult(regions, notes=notes, fitted=fitted.summary)


def _training_pieces(cohort: Cohort, design: Design, workers: Workers) -> list[_Piece]:
    shards = cohort.shards(_TRAINING_PIECE, workers)
    shuffled = [shards[i] for i in np.random.default_rng(_SEED).permutation(len(shards))]
    pieces, sites = [], 0
    for piece in workers.map(partial(_read_piece, cohort, design), shuffled):
        pieces.append(piece)
        sites += len(piece.pooled.axis)
        if sites >= _TRAINING_SITES:
            break
    return pieces


def _read_piece(cohort: Cohort, design: Design, shard: Shard) -> _Piece:
    _, methylated, coverage = end_to_end(cohort.load_all(shard.partitions))
    observations = []
    for members in design.membership:
        # The samples take turns along the sites, so that there is one observation for each.
        cells = np.arange(len(coverage)), np.resize(np.flatnonzero(members), len(coverage))
        seen = np.array([methylated[cells], coverage[cells]], int)
        observations.append(seen[:, seen[1] > 0])
    return _Piece(pool_groups(cohort, design, shard), observations)


def _fit(pieces: list[_Piece], settings: CommetSettings, context: str) -> _Fitted:
    architecture = settings.architecture_for(context)
    summary: dict[str, Any] = {"architecture": architecture}
    emissions: Pseudocounts | BetaMixtures = Pseudocounts(settings.pseudocount)
    if settings.emissions == "beta":
        mixtures = []
        for group, name in enumerate(["control_prior", "case_prior"]):
            methylated, coverage = np.hstack([piece.observations[group] for piece in pieces])
            mixture = fit_mixture(methylated, coverage - methylated, settings.components)
            mixtures.append(mixture)
            weights, a, b = np.exp(mixture.log_weight), mixture.a, mixture.b
            summary[name] = {"weight": weights.tolist(), "a": a.tolist(), "b": b.tolist()}
        emissions = BetaMixtures(mixtures[0], mixtures[1], settings.unchanged_chance)
    methylated = np.hstack([piece.pooled.methylated for piece in pieces])
    coverage = np.hstack([piece.pooled.coverage for piece in pieces])
    loops = [count_loops(it.pooled.axis.coordinate, settings.chunk_gap, context) for it in pieces]
    track = Track(emissions.log_emissions(methylated, coverage), np.concatenate(loops))
    chain, rounds = train(track, initial_chain(architecture, context), settings.training_rounds)
    summary |= {
        "training_sites": len(track.loops),
        "training_rounds": rounds,
        "transitions": describe_chain(chain),
    }
    return _Fitted(emissions, chain, summary)


def _search(
    cohort: Cohort, design: Design, settings: CommetSettings, fitted: _Fitted, shard: Shard
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    pooled = pool_groups(cohort, design, shard)
    coordinate = pooled.axis.coordinate
    track = Track(
        fitted.emissions.log_emissions(pooled.methylated, pooled.coverage),
        count_loops(coordinate, settings.chunk_gap, cohort.context),
    )
    ups, downs = (best_regions(track, fitted.chain, it, settings.min_score) for it in (UP, DOWN))
    first, stop = np.r_[ups.first, downs.first], np.r_[ups.stop, downs.stop]
    score = np.r_[ups.score, downs.score]
    signs = np.repeat([1.0, -1.0], [len(ups.score), len(downs.score)])
    width = coordinate[stop - 1] - coordinate[first] + 1
    regions = pooled.regions(
        Runs(first, stop), signs, design, cohort.context, score=score, score_per_base=score / width
    ).filter(
        pl.col("sites") >= settings.min_sites, pl.col("difference").abs() >= settings.min_difference
    )
    if settings.sites is None:
        return regions, None
    posterior = Trellis(track).expect(fitted.chain).posterior
    up, down, same = (posterior[:, :DENSE] + posterior[:, DENSE:]).T
    return regions, pooled.sites(design, cohort.context, p_hyper=up, p_hypo=down, p_same=same)
