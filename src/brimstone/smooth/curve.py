"""Smooths one sample's counts on one contig, as arrays."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from brimstone.core.arrays import Floats, Int64s, UInt32s
from brimstone.smooth.likelihood import fit_vertices, spread_at_vertices
from brimstone.smooth.local import interpolate, place_vertices
from brimstone.smooth.settings import SmoothSettings

# BSmooth works on whole chromosomes. Contigs with more sites than any human one has CpGs are cut.
PARTITION_SITES = 4_000_000
_CLAMP = 0.01  # reads; keeps the logit finite


class _Cluster(NamedTuple):
    """The fits along a run of covered sites."""

    vertex: Floats
    logit: Floats
    slope: Floats
    spread: Floats | None
    edges: Floats  # where each stretch that the reads support begins and ends, in turn

    def logits(self, at: Floats) -> Floats:
        return interpolate(self.vertex, self.logit, self.slope, at)

    def errors(self, at: Floats) -> Floats:
        if self.spread is None:
            raise ValueError("The curve was fitted without errors.")
        error, slope, deviance, freedom = self.spread
        dispersion = np.interp(at, self.vertex, deviance) / np.interp(at, self.vertex, freedom)
        binomial = interpolate(self.vertex, error, slope, at)
        return np.maximum(binomial, 0) * np.sqrt(np.maximum(dispersion, 0))


@dataclass(frozen=True)
class Curve:
    """A smooth profile, to be read at any positions. It is NaN where the reads say nothing."""

    clusters: list[_Cluster]

    def levels(self, position: Int64s) -> Floats:
        return expit(self.logits(position))

    def logits(self, position: Int64s) -> Floats:
        return self._read(_Cluster.logits, position)

    def errors(self, position: Int64s) -> Floats:
        """Standard errors of the logits."""
        return self._read(_Cluster.errors, position)

    def _read(self, read: Callable[[_Cluster, Floats], Floats], position: Int64s) -> Floats:
        at = np.asarray(position, float)
        values = np.full(len(at), np.nan)
        if (at[1:] < at[:-1]).any():
            order = np.argsort(at)
            values[order] = self._read(read, np.take(position, order))
            return values
        for cluster in self.clusters:
            edges = np.searchsorted(at, cluster.edges)
            values[edges[0] : edges[-1]] = read(cluster, at[edges[0] : edges[-1]])
            supported = np.repeat(np.arange(len(edges) - 1) % 2 == 0, np.diff(edges))
            values[edges[0] : edges[-1]][~supported] = np.nan
        return values


def fit_curve(
    position: Int64s,
    methylated: UInt32s,
    coverage: UInt32s,
    settings: SmoothSettings,
    *,
    errors: bool = False,
) -> Curve:
    """BSmooth's fit to one sample's sites, which are sorted and distinct and may lack coverage."""
    covered = coverage > 0
    at, reads = position[covered].astype(float), coverage[covered].astype(float)
    hits = np.clip(methylated[covered].astype(float), _CLAMP, reads - _CLAMP)
    return Curve(
        [
            _fit_cluster(at[sites], hits[sites], reads[sites], settings, errors)
            for sites in _split_at_gaps(at, settings.smooth_gap)
            if sites.stop - sites.start > settings.window_sites
        ]
    )


def _split_at_gaps(position: Floats, gap: int) -> Iterator[slice]:
    """The runs of sites in which no step is longer than `gap`."""
    cuts = (np.flatnonzero(np.diff(position) > gap) + 1).tolist()
    return map(slice, [0, *cuts], [*cuts, len(position)])


def _fit_cluster(
    at: Floats, hits: Floats, reads: Floats, settings: SmoothSettings, errors: bool
) -> _Cluster:
    vertex, bandwidth = place_vertices(at, settings.window_sites, float(settings.half_width))
    fits = fit_vertices(at, hits, reads, vertex, bandwidth)
    spread = spread_at_vertices(at, hits, reads, vertex, bandwidth, fits) if errors else None
    edges = _supported_stretches(at, vertex, bandwidth, settings)
    return _Cluster(vertex, fits[0].copy(), fits[1] / bandwidth, spread, edges)


def _supported_stretches(
    at: Floats, vertex: Floats, bandwidth: Floats, settings: SmoothSettings
) -> Floats:
    """The edges of what lies within half a bandwidth of a covered site.

    Further out the quadratic runs off to 0 or 1, which would pass for a difference.
    """
    wide = np.flatnonzero(np.diff(at) > settings.half_width)
    # The first and the last site of each run in turn, and then how far out each one reaches.
    edges = at[np.concatenate([[0], np.add.outer(wide, [0, 1]).ravel(), [-1]])]
    reach = np.minimum(np.interp(edges, vertex, bandwidth), settings.smooth_gap) / 2
    edges[::2] -= reach[::2]
    edges[1::2] += reach[1::2]
    holes = edges[1:-1].reshape(-1, 2)
    return np.concatenate([edges[:1], holes[holes[:, 0] < holes[:, 1]].ravel(), edges[-1:]])
