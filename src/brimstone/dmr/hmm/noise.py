"""How samples of one group differ, and from that each sample's level and variance in a region.

Noise has four parts: the sampling of reads, which neighbouring sites share because one read covers
several; and biological variation at one site, over hundreds of bases and over thousands. A long
read spans a whole region, so in such samples the sampling is shared over thousands of bases too.
Near zero, as in most of CHG and CHH, the few methylated calls come in bursts, from molecules that
escaped conversion. That is a part of its own, or it would be expected of methylated regions too.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtr

from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.core.kernels import lean_kernel
from brimstone.dmr.axis import Runs
from brimstone.dmr.hmm.regression import Contrast, regress, residuals
from brimstone.dmr.hmm.stretch import Stretch

# Bases over which each correlation falls by a factor of e. Their sizes are learnt.
READ_REACH, NEAR_REACH, FAR_REACH = 50.0, 300.0, 3000.0
_LAGS = (1, 2, 4, 8, 16, 32)
_MOST_CELLS = 600_000  # sites times samples that the moments are taken from
_OUTLYING = 4.0  # standard deviations; the prior of the evidence covers what lies beyond
_BURST_LEVEL = 0.02  # Above it, bursts are an ever smaller share of the variance.
_PRIOR_SDS = np.array(
    [0.3, 0.1, 0.05, 0.05, 0.05, 0.3]
)  # about the defaults of Noise, for tiny panels
_LEAST = 0.005  # overdispersion: some is there even when the data hide it
_NEAR_UNSEEN = 0.03  # assumed until loci show less: a standard deviation of 0.09 at a half
_MOST_UNREPLICATED = (0.03, 0.015, 0.002)  # site, near and far
# Outside CpGs half of a site's neighbours are on the other strand, and molecules keep no pattern.
_MOST_SHARED = {"CG": 0.5, "CHG": 0.1, "CHH": 0.1, "GCH": 0.5}
_SPAN, _MOST_UNSHARED = 1000, 0.75  # Most long reads cover two sites so far apart.
_SCALE_RANGE = (0.1, 30.0)
_SCALE_PRIOR_SD = 1.0
_CALM_SHARES = np.geomspace(1, 0.1, 13)


class Summary(NamedTuple):
    """Regions by samples. Variances are infinite for a sample that has no read in a region."""

    value: Floats
    sampling: Floats  # variance from the reads, and from single sites
    biological: Floats  # variance from what is correlated along the genome
    weight: Floats  # the summed effective depth
    reads: Floats  # the summed coverage
    level: Floats  # one for each region, over all samples

    @property
    def precision(self) -> Floats:
        return 1 / (self.sampling + self.biological)

    def take(self, regions: Bools | slice) -> "Summary":
        return Summary(*(values[regions] for values in self))

    def midway(self, sides: Int64s) -> "Summary":
        """With the variances of the level midway between the sides, where those are larger.

        A large side near 0 or 1 hardly varies, and would make a small side's dip look too sure.
        """
        weights = [self.weight * (sides == side) for side in (0, 1)]
        means = [(w * self.value).sum(axis=1) / np.maximum(w.sum(axis=1), 1e-9) for w in weights]
        levels = np.clip([self.level + (means[0] + means[1]) / 2, self.level], 0.02, 0.98)
        midway, usual = levels * (1 - levels)
        ratio = np.maximum(midway / usual, 1)[:, None]
        return self._replace(
            sampling=self.sampling * ratio, biological=self.biological * ratio**1.5
        )


@dataclass(frozen=True, eq=False)
class Noise:
    """Biological parts are overdispersions at a level of one half, times each sample's scale."""

    scales: Floats
    shared_reads: float = 0.0  # correlation of the sampling errors of adjacent sites
    bursts: float = 0.0  # what is added to that near zero
    site: float = 0.02
    near: float = 0.01
    far: float = 0.0
    calm: float = 1.0  # the share of `near` and `far` that the median region has
    # For each sample: the correlation of sampling errors that its long reads carry far.
    linkage: Floats | float = 0.0

    @property
    def overdispersion(self) -> float:
        return self.site + self.near + self.far

    def technical(self, context: str) -> "Noise":
        """No more than two libraries of one tissue show. Without replicates, the rest is signal."""
        parts = np.array([self.site, self.near, self.far]) * self.scales.mean()
        site, near, far = np.minimum(parts, _MOST_UNREPLICATED).tolist()
        shared = min(self.shared_reads, _MOST_SHARED[context])
        bursts = self.bursts + min(self.shared_reads, _MOST_SHARED["CG"]) - shared
        return Noise(
            np.ones_like(self.scales), shared, min(bursts, 1), site, near, far, 1.0, self.linkage
        )

    def weights(self, stretch: Stretch) -> Floats:
        """Effective depth, N / (1 + (N - 1) rho), so that very deep sites don't dominate."""
        rho = np.outer(_damping(stretch.spread), self.scales * self.overdispersion).clip(max=1)
        return stretch.coverage / (1 + np.maximum(stretch.coverage - 1, 0) * rho)

    def summarise(self, stretch: Stretch, values: Floats, weights: Floats, runs: Runs) -> Summary:
        """Each sample's weighted mean of `values` over each run, with its variance."""
        sums = np.zeros((10, len(runs.first), values.shape[1]))
        carried = np.empty((5, values.shape[1]))
        sites = (stretch.coordinate, stretch.spread, stretch.pooled, stretch.coverage)
        first, stop = map(np.ascontiguousarray, runs)
        _sum_runs(*sites, values, weights, first, stop, carried, sums)
        weight, value, reads, own, shared, site, near, far, bursts, linked = sums
        seen = weight > 0
        total = np.where(seen, weight, 1)
        sampling = own + self.shared_reads * shared + self.bursts * bursts
        sampling += self.scales * self.site * site + self.linkage * linked
        biological = self.calm * self.scales * (self.near * near + self.far * far)
        sampling = np.where(seen, sampling / total**2, np.inf)
        return Summary(
            value / total, sampling, biological / total**2, weight, reads, stretch.mean_level(runs)
        )


def _damping(spread: Floats) -> Floats:
    """Overdispersion is least near 0 and 1: midway between beta-binomial and logit-normal."""
    return np.sqrt(4 * spread)


@lean_kernel
def _sum_runs(
    coordinate: Int64s,
    spread: Floats,
    pooled: Floats,
    coverage: Floats,
    values: Floats,
    weights: Floats,
    first: Int64s,
    stop: Int64s,
    carried: Floats,
    sums: Floats,
) -> None:
    """Fill the ten sums that `summarise` names, each as runs by samples.

    Sums over pairs of sites take one pass, as each correlation fades exponentially.
    """
    for run in range(len(first)):
        for t in range(first[run], stop[run]):
            gap = coordinate[t] - coordinate[t - 1] if t > first[run] else np.inf
            read_fade, near_fade = np.exp(-gap / READ_REACH), np.exp(-gap / NEAR_REACH)
            far_fade = np.exp(-gap / FAR_REACH)
            biological_sd = np.sqrt(spread[t] * np.sqrt(4 * spread[t]))
            in_bursts = np.sqrt(_BURST_LEVEL / max(pooled[t], _BURST_LEVEL))
            for j in range(values.shape[1]):
                if t == first[run]:
                    carried[:, j] = 0
                weight = weights[t, j]
                sampling = weight * np.sqrt(spread[t] / max(coverage[t, j], 1.0))
                biological = weight * biological_sd
                reads, near = carried[0, j] * read_fade, carried[1, j] * near_fade
                far, bursts = carried[2, j] * far_fade, carried[3, j] * read_fade
                sums[0, run, j] += weight
                sums[1, run, j] += weight * values[t, j]
                sums[2, run, j] += coverage[t, j] if weight > 0 else 0.0
                sums[3, run, j] += sampling * sampling
                sums[4, run, j] += 2 * sampling * reads
                sums[5, run, j] += biological * biological
                sums[6, run, j] += biological * (biological + 2 * near)
                sums[7, run, j] += biological * (biological + 2 * far)
                sums[8, run, j] += 2 * sampling * in_bursts * bursts
                sums[9, run, j] += 2 * sampling * carried[4, j] * far_fade
                carried[4, j] = carried[4, j] * far_fade + sampling
                carried[0, j], carried[1, j] = reads + sampling, near + biological
                carried[2, j], carried[3, j] = far + biological, bursts + sampling * in_bursts


def fit_noise(
    stretch: Stretch, values: Floats, contrast: Contrast, usable: Bools, runs: Runs
) -> Noise:
    """Learn from the residuals of `contrast` at usable sites; samples' scales from `runs`."""
    noise = Noise(np.ones(values.shape[1]))
    for _ in range(2):
        noise = _fit_correlations(noise, stretch, values, contrast, usable)
        weights = noise.weights(stretch) * usable[:, None]
        noise = _fit_scales(noise, noise.summarise(stretch, values, weights, runs), contrast)
    calm = _share_in_calm_regions(noise.summarise(stretch, values, weights, runs), contrast)
    # A few loci may be calm by luck.
    least = (1 - stretch.breadth) ** 2 * _NEAR_UNSEEN / noise.scales.mean()
    return replace(noise, near=max(noise.near, float(least)), calm=calm**stretch.breadth)


def _share_in_calm_regions(summary: Summary, contrast: Contrast) -> float:
    """Wild regions raise the mean variance, but have regimes of their own."""
    for share in _CALM_SHARES:
        fit = regress(summary.value, 1 / (summary.sampling + share * summary.biological), contrast)
        free = fit.df > 0
        if not free.any() or np.median(chdtr(fit.df[free], fit.scatter[free])) >= 0.5:
            break
    return float(share)


def _fit_correlations(
    noise: Noise, stretch: Stretch, values: Floats, contrast: Contrast, usable: Bools
) -> Noise:
    """Match products of standardised residuals, at one site and at pairs of sites."""
    # Evenly spaced pieces of 1,000 sites bound the work.
    piece = np.arange(len(stretch)) // 1000
    chosen = usable & (piece % (values.size // _MOST_CELLS + 1) == 0)
    chosen &= (stretch.pooled > 0) & (stretch.pooled < 1)
    pooled, reads = stretch.pooled[chosen], stretch.reads[chosen]
    spread = (pooled * (1 - pooled) * reads / (reads - 1))[:, None]  # unbiased, given the reads
    weights, coordinate = noise.weights(stretch)[chosen], stretch.coordinate[chosen]
    residual, free = residuals(values[chosen], weights, contrast)
    z = (residual * np.sqrt(weights / spread * free)).clip(-_OUTLYING, _OUTLYING)
    # Standard deviations of each part, on the scale of z.
    sampling = np.sqrt(free * weights / np.maximum(stretch.coverage[chosen], 1))
    biological = np.sqrt(free * weights * noise.scales * _damping(spread))
    bursts = sampling * np.sqrt(_BURST_LEVEL / np.maximum(pooled, _BURST_LEVEL))[:, None]

    # The unknowns are those of `prior` below. Squares have twice a product's variance.
    alone = (biological**2 - sampling**2 * noise.scales * _damping(spread)).reshape(-1, 1)
    gram, moments = _normal_equations(alone * [0, 0, 1, 1, 1, 0], z**2 - sampling**2)
    gram, moments = gram / 2, moments / 2
    is_long = _has_long_reads(stretch)
    for lag in _LAGS:
        gap = (coordinate[lag:] - coordinate[:-lag])[:, None]
        both_sampling, both = sampling[lag:] * sampling[:-lag], biological[lag:] * biological[:-lag]
        terms = [
            both_sampling * np.exp(-gap / READ_REACH),
            bursts[lag:] * bursts[:-lag] * np.exp(-gap / READ_REACH),
            np.zeros_like(both),
            both * np.exp(-gap / NEAR_REACH),
            both * np.exp(-gap / FAR_REACH),
            both_sampling * np.exp(-gap / FAR_REACH) * is_long,
        ]
        more = _normal_equations(np.reshape(terms, (6, -1)).T, z[lag:] * z[:-lag])
        gram, moments = gram + more[0], moments + more[1]
    start = Noise(noise.scales)
    prior = np.array([start.shared_reads, start.bursts, start.site, start.near, start.far, 0])
    ridge = np.diag(1 / _PRIOR_SDS**2)
    shared, burst, site, near, far, linkage = _solve_nonnegative(
        gram + ridge, moments + ridge @ prior
    )
    site, near = max(site, _LEAST), max(near, _LEAST / 5)
    return Noise(
        noise.scales,
        min(shared, 1),
        min(burst, 1),
        site,
        near,
        far,
        1.0,
        np.where(is_long, min(linkage, 1), 0.0),
    )


def _has_long_reads(stretch: Stretch) -> Bools:
    """For each sample: whether its depth changes less over _SPAN than it would with other reads."""
    here = np.arange(0, len(stretch), stretch.coverage.size // _MOST_CELLS + 1)
    changes = []
    for there in stretch.coordinate.searchsorted(stretch.coordinate[here] + _SPAN), here[::-1]:
        one, other = stretch.coverage[here], stretch.coverage[there.clip(max=len(stretch) - 1)]
        changes.append(((one - other) ** 2).sum(axis=0) / np.maximum((one + other).sum(axis=0), 1))
    near, anywhere = changes  # Poisson counts give 1.
    return near < _MOST_UNSHARED * np.minimum(anywhere, 1)


def _normal_equations(terms: Floats, observed: Floats) -> tuple[Floats, Floats]:
    return terms.T @ terms, terms.T @ observed.ravel()


def _solve_nonnegative(gram: Floats, moments: Floats) -> list[float]:
    """Coordinate descent: six unknowns don't repay the import of scipy.optimize."""
    solution = np.zeros(len(moments))
    for k in np.tile(np.arange(len(moments)), 200):
        solution[k] = max(0, solution[k] + (moments[k] - gram[k] @ solution) / gram[k, k])
    return solution.tolist()


def _fit_scales(noise: Noise, summary: Summary, contrast: Contrast) -> Noise:
    """Fisher scoring on the restricted likelihood of regions, drawn towards equal scales."""
    unit, scales = summary.biological / noise.scales, noise.scales
    for _ in range(4):
        precision = 1 / (summary.sampling + unit * scales)
        residual, free = residuals(summary.value, precision, contrast)
        excess = np.minimum(residual**2 * precision, _OUTLYING**2) - 1
        slope = free * unit * precision
        information = (slope * unit * precision).sum(axis=0) / 2 + _SCALE_PRIOR_SD**-2
        gradient = (slope * excess).sum(axis=0) / 2 - (scales - scales.mean()) / _SCALE_PRIOR_SD**2
        scales = (scales + gradient / information).clip(*_SCALE_RANGE)
    return replace(noise, scales=scales)
