"""Finds samples that are not what the sheet says: swapped labels, outliers, and raised floors.

Each test asks for evidence that ordinary biology doesn't give. Tumours differ from each other,
relatives and batches resemble each other across groups, and shallow samples are noisy.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Floats
from brimstone.qc.similarity import distances
from brimstone.qc.survey import Tiles

Groups = Mapping[str | None, Sequence[int]]  # each group's columns in the tiles

# A marker is a tile that tells two groups apart, with the suspects left out.
MARKER_DIFFERENCE, MARKER_T = 0.15, 3.5
SUSPECTS_PER_GROUP = 4
CANDIDATE_TILES = 20_000
LOCUS_GAP = 1000

# Mean squared differences, as multiples of those within a group.
ALIKE_RATIO, UNLIKE_RATIO, OUTLIER_RATIO = 1.25, 1.7, 2.5
OUTLIER_EXCESS = 0.05  # root mean square, in levels
# A read spans several sites of a tile, so counts vary more than a binomial's.
READ_CLUSTERING = 2.0

FLOOR_LEVEL, FLOOR_EXCESS, FEWEST_FLOOR_TILES = 0.1, 0.03, 20


class _Standard(NamedTuple):
    """What it takes to say that a sample belongs with another group."""

    replicates: int  # left in each group, to find the markers
    markers: int  # distinct loci that agree
    agreement: float  # their share of all markers
    position: float  # the median share of the way to the other group

    def is_met(self, positions: Floats) -> bool:
        needed = max(self.markers, self.agreement * len(positions))
        return bool((positions > 0.5).sum() >= needed and np.median(positions) >= self.position)


# A mild tumour leans towards the normals by nature, but then no normal leans the other way.
_EXCHANGE, _ONE_WAY = _Standard(1, 6, 0.75, 0.65), _Standard(2, 12, 0.9, 0.85)


class Votes(NamedTuple):
    agreeing: int  # markers at which a sample sides with the other group
    markers: int


class Fit(NamedTuple):
    """Root mean square differences from the more uniform of two groups."""

    own: float
    usual: float  # among that group's members
    is_joining: bool  # whether the sample belongs with them, or else is labelled as one


class Resemblance(NamedTuple):
    """`sample` belongs with `peers`, of another group, and not with its `replicates`."""

    sample: int
    peers: list[int]
    replicates: list[int]
    evidence: Votes | Fit


class Outlier(NamedTuple):
    sample: int
    nearest: float  # root mean square difference from the sample most like it
    usual: float  # the same among the rest of its group


class RaisedFloor(NamedTuple):
    sample: int
    level: float  # where its replicates are unmethylated
    usual: float


class _Apart(NamedTuple):
    """Samples by samples, with NaN on the diagonal and where two share too few tiles."""

    squares: Floats  # mean squared differences
    noise: Floats  # the part of them that sampling explains

    @classmethod
    def of(cls, tiles: Tiles) -> "_Apart":
        squares, noise = distances(tiles)
        np.fill_diagonal(squares, np.nan)
        return cls(squares, np.where(np.isnan(squares), np.nan, noise))

    def usual(self, group: list[int]) -> float:
        return _median_within(self.squares, group)

    def extra_noise(self, sample: int, group: list[int]) -> Floats:
        """What being shallower than the group adds to a sample's distance from each other one."""
        shallower = self.noise[sample] - _median_within(self.noise, group)
        return np.maximum(READ_CLUSTERING * shallower, 1e-6)


def _median_within(matrix: Floats, group: list[int]) -> float:
    values = matrix[np.ix_(group, group)]
    return float(np.nanmedian(values)) if np.isfinite(values).any() else np.nan


def find_swaps(tiles: Tiles, groups: Groups) -> list[list[Resemblance]]:
    """For each two groups, the largest set of samples that belong with the other."""
    apart, mean = _Apart.of(tiles), np.nanmean(tiles.level, axis=1)
    dispersion = apart.squares / 2 / max((mean * (1 - mean)).sum() / max(len(mean), 1), 1e-6)
    tiles = tiles.most_variable(CANDIDATE_TILES)
    leaning, _ = distances(tiles.most_variable(max(len(tiles.level) // 20, 50)))
    swaps = []
    for one, other in combinations(groups.values(), 2):
        for moved in _sets_of_suspects(leaning, one, other):
            if found := _confirm(tiles, apart, dispersion, moved, (one, other)):
                swaps.append(found)
                break
    return swaps


def _sets_of_suspects(
    apart: Floats, one: Sequence[int], other: Sequence[int]
) -> Iterator[list[int]]:
    """Largest first: all that lean to the other group, then exchanged pairs, then lone samples."""
    lean = {}
    for own, across in (one, other), (other, one):
        for sample in own:
            to_own = apart[sample, [mate for mate in own if mate != sample]]
            if np.isfinite(to_own).any() and np.isfinite(apart[sample, across]).any():
                lean[sample] = np.nanmean(to_own) - np.nanmean(apart[sample, across])
    ranked = sorted(lean, key=lambda sample: -lean[sample])
    if len(leaning := [sample for sample in ranked if lean[sample] > 0]) > 1:
        yield leaning
    sides = [[it for it in ranked if it in side][:SUSPECTS_PER_GROUP] for side in (one, other)]
    yield from map(list, product(*sides))
    yield from ([sample] for sample in sides[0] + sides[1])


def _confirm(
    tiles: Tiles,
    apart: _Apart,
    dispersion: Floats,
    moved: list[int],
    sides: Sequence[Sequence[int]],
) -> list[Resemblance]:
    """The evidence for moving these samples, or nothing unless it holds for every one."""
    rests = [[sample for sample in side if sample not in moved] for side in sides]
    origins = [int(sample in sides[1]) for sample in moved]
    standard = _EXCHANGE if len(set(origins)) == 2 else _ONE_WAY
    if min(map(len, rests)) < standard.replicates:
        return []
    markers, means = _markers(tiles, dispersion, rests)
    positions = [
        _by_locus(tiles, markers, (tiles.level[markers, sample] - own) / (other - own))
        for sample, (own, other) in zip(
            moved, (means[:: 1 - 2 * it] for it in origins), strict=True
        )
    ]
    votes = [Votes(int((position > 0.5).sum()), len(position)) for position in positions]
    evidence: Sequence[Votes | Fit] = []
    if all(map(standard.is_met, positions)):
        evidence = votes
    # The markers may be too few to convict, yet enough to acquit.
    elif standard is _EXCHANGE and all(3 * it.agreeing + 2 >= it.markers for it in votes):
        evidence = _traded_places(apart, moved, origins, rests)
    return [
        Resemblance(sample, rests[1 - origin], rests[origin], own)
        for sample, origin, own in zip(moved, origins, evidence, strict=False)
    ]


def _traded_places(
    apart: _Apart, moved: list[int], origins: list[int], rests: list[list[int]]
) -> list[Fit]:
    """Tumours may share few markers, but each is far from the normals, which are all alike."""
    for side, uniform in enumerate(rests):
        if np.isnan(usual := apart.usual(uniform)):
            continue
        leaving = [it for it, origin in zip(moved, origins, strict=True) if origin == side]
        joining = [it for it in moved if it not in leaving]
        ratios = {
            sample: np.median(
                (apart.squares[sample] / (usual + apart.extra_noise(sample, uniform)))[uniform]
            )
            for sample in moved + rests[1 - side]
        }
        unlike = [ratios[it] for it in leaving] + [
            np.median([ratios[it] for it in rests[1 - side]])
        ]
        if all(ratios[it] < ALIKE_RATIO for it in joining) and np.min(unlike) > UNLIKE_RATIO:
            return [
                Fit(np.median(apart.squares[it, uniform]) ** 0.5, usual**0.5, it in joining)
                for it in moved
            ]
    return []


def _markers(
    tiles: Tiles, dispersion: Floats, sides: list[list[int]]
) -> tuple[Bools, list[Floats]]:
    """The tiles with a large moderated t between two sets of samples, and each set's mean there."""
    noise, mean = tiles.sampling_variance(), np.nanmean(tiles.level, axis=1)
    means, variance = [], np.zeros(len(tiles.level))
    for side in sides:
        level = tiles.level[:, side]
        count = np.isfinite(level).sum(axis=1).astype(float)
        count[count < (len(side) + 1) // 2] = np.nan
        means.append(np.nansum(level, axis=1) / count)
        squares = np.nansum((level - means[-1][:, None]) ** 2, axis=1)
        # Few replicates may agree by chance, so the variance is at least what is usual for them.
        usual = _median_within(dispersion, side)
        sampling = READ_CLUSTERING * np.nansum(noise[:, side], axis=1) / count
        floor = np.fmax(sampling, usual * mean * (1 - mean))
        variance += np.maximum(squares / np.maximum(count - 1, 1), floor) / count
    difference = np.abs(means[0] - means[1])
    markers = difference > np.maximum(MARKER_DIFFERENCE, MARKER_T * np.sqrt(variance))
    return markers, [own[markers] for own in means]


def _by_locus(tiles: Tiles, markers: Bools, values: Floats) -> Floats:
    """Mean values of runs of nearby markers, so that one long region counts once."""
    known = np.isfinite(values)
    place = tiles.place[markers][known]
    locus = np.cumsum(np.diff(place, prepend=place[:1]) > LOCUS_GAP)
    return np.bincount(locus, values[known]) / np.bincount(locus)


def find_outliers(tiles: Tiles, groups: Groups, paired: bool = False) -> list[Outlier]:
    """Samples much further from every other than the rest of their group are from each other.

    Donors' differences would hide an outlier among pairs, so there the measure is how far the
    rest are from their nearest samples.
    """
    apart, outliers = _Apart.of(tiles), []
    nearest = np.fmin.reduce(apart.squares, axis=1)
    for members in groups.values():
        for sample in members:
            rest = [mate for mate in members if mate != sample]
            if np.isnan(usual := apart.usual(rest)):
                continue
            if paired:
                usual = float(np.nanmedian(nearest[rest]))
            own, expected = apart.squares[sample], usual + apart.extra_noise(sample, rest)
            far = (own > OUTLIER_RATIO * expected) & (own - expected > OUTLIER_EXCESS**2)
            # In a large study a few outliers may share a cause, and so be near each other.
            if far.any() and (~far & np.isfinite(own)).sum() <= len(rest) // 10:
                outliers.append(Outlier(sample, nearest[sample] ** 0.5, usual**0.5))
    return outliers


def find_raised_floors(tiles: Tiles, groups: Groups) -> list[RaisedFloor]:
    """Samples with methylation nearly everywhere that their replicates have none.

    That is the mark of failed conversion which a table of CpG counts still carries.
    """
    raised = []
    for members in groups.values():
        level = tiles.level[:, members]
        known = np.isfinite(level)
        total, count = np.nansum(level, axis=1), known.sum(axis=1)
        for column, sample in enumerate(members):
            own = level[:, column]
            rest = (total - own) / np.where(count > 1, count - 1, np.nan)
            low = rest < FLOOR_LEVEL
            if low.sum() < FEWEST_FLOOR_TILES:
                continue
            # The lower quartile, since a tumour gains methylation at many islands but not at all.
            if np.quantile(own[low] - rest[low], 0.25) > FLOOR_EXCESS:
                floor, usual = np.median(own[low]), np.median(rest[low])
                raised.append(RaisedFloor(sample, float(floor), float(usual)))
    return raised
