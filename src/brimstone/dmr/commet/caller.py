"""Runs ComMet over a cohort: trains on a sample of the genome, then searches each partition."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.workers import Workers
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
from brimstone.dmr.pooling import POOLING_NOTE, Pooled, membership, pool_groups
from brimstone.dmr.regions import DmrResult, Spans, best_first, write_site_tables
from brimstone.methylome.cohort import Cohort, Partition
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
    partitions = cohort.partitions(_PARTITION_SITES, workers)
    outcomes = workers.track("Finding regions", search, partitions)
    regions = best_first(write_site_tables(outcomes, settings.sites))
    notes = ["ComMet ranks regions by a log likelihood ratio, but gives them no error rate."]
    if design.residual_df:
        notes.append(POOLING_NOTE)
    return DmrResult(regions, notes=notes, fitted=fitted.summary)


def _training_pieces(cohort: Cohort, design: Design, workers: Workers) -> list[_Piece]:
    partitions = cohort.partitions(_TRAINING_PIECE, workers)
    shuffled = [partitions[i] for i in np.random.default_rng(_SEED).permutation(len(partitions))]
    pieces, sites = [], 0
    for piece in workers.map(partial(_read_piece, cohort, design), shuffled):
        pieces.append(piece)
        sites += len(piece.pooled.position)
        if sites >= _TRAINING_SITES:
            break
    return pieces


def _read_piece(cohort: Cohort, design: Design, partition: Partition) -> _Piece:
    counts = cohort.load(*partition)
    observations = []
    for members in membership(design):
        # The samples take turns along the sites, so that there is one observation for each.
        sites = np.arange(len(counts.position))
        samples = np.resize(np.flatnonzero(members), len(sites))
        seen = np.array([counts.methylated[sites, samples], counts.coverage[sites, samples]], int)
        observations.append(seen[:, seen[1] > 0])
    return _Piece(pool_groups(cohort, design, partition), observations)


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
    loops = [count_loops(piece.pooled.position, settings.chunk_gap, context) for piece in pieces]
    track = Track(emissions.log_emissions(methylated, coverage), np.concatenate(loops))
    chain, rounds = train(track, initial_chain(architecture, context), settings.training_rounds)
    summary |= {
        "training_sites": len(track.loops),
        "training_rounds": rounds,
        "transitions": describe_chain(chain),
    }
    return _Fitted(emissions, chain, summary)


def _search(
    cohort: Cohort, design: Design, settings: CommetSettings, fitted: _Fitted, partition: Partition
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    pooled = pool_groups(cohort, design, partition)
    track = Track(
        fitted.emissions.log_emissions(pooled.methylated, pooled.coverage),
        count_loops(pooled.position, settings.chunk_gap, cohort.context),
    )
    found = []
    for kind, sign in ((UP, 1), (DOWN, -1)):
        first, stop, score = best_regions(track, fitted.chain, kind, settings.min_score)
        width = pooled.position[stop - 1] - pooled.position[first] + 1
        columns = {"score": score, "score_per_base": score / width}
        signs = np.full(len(first), sign)
        found.append(pooled.regions(Spans(first, stop), signs, design, cohort.context, **columns))
    regions = pl.concat(found).filter(
        pl.col("sites") >= settings.min_sites, pl.col("difference").abs() >= settings.min_difference
    )
    if settings.sites is None:
        return regions, None
    posterior = Trellis(track).expect(fitted.chain).posterior
    up, down, same = (posterior[:, :DENSE] + posterior[:, DENSE:]).T
    return regions, pooled.sites(design, cohort.context, p_hyper=up, p_hypo=down, p_same=same)
