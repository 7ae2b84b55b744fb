"""Finds samples that are not what the sheet says: swapped labels, outliers, and raised floors.

Each test asks for evidence that ordinary biology doesn't give. Tumours differ from each other,
relatives and batches resemble each other across groups, and shallow samples are noisy.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Floats
from brimstone.report.similarity import distances
from brimstone.report.survey import Tiles

Groups = Mapping[str | None, Sequence[int]]  # each group's columns in the tiles

# A marker is a tile that tells two groups apart, with the suspects left out.
MARKER_DIFFERENCE, MARKER_T = 0.15, 3.5
SUSPECTS_PER_GROUP = 4
CANDIDATE_TILES = 20_000
LOCUS_GAP = 1000

OUTLIER_RATIO = 2.5  # of mean squared differences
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


# A mild tumour leans towards the normals by nature, but then no normal leans the other way.
_EXCHANGE, _ONE_WAY = _Standard(1, 6, 0.75, 0.65), _Standard(2, 12, 0.9, 0.85)


class Resemblance(NamedTuple):
    """`sample` sides with `peers`, of another group, at `agreeing` of the `markers`."""

    sample: int
    peers: list[int]
    replicates: list[int]  # those of its own group that it was compared with
    agreeing: int
    markers: int


class Outlier(NamedTuple):
    sample: int
    nearest: float  # root mean square difference from the sample most like it
    usual: float  # the same among the rest of its group


class RaisedFloor(NamedTuple):
    sample: int
    level: float  # where its replicates are unmethylated
    usual: float


def find_swaps(tiles: Tiles, groups: Groups) -> list[list[Resemblance]]:
    """For each two groups, the largest set of samples that belong with the other."""
    mean = np.nanmean(tiles.level, axis=1)
    dispersion = distances(tiles)[0] / 2 / max((mean * (1 - mean)).sum() / max(len(mean), 1), 1e-6)
    np.fill_diagonal(dispersion, np.nan)
    tiles = tiles.most_variable(CANDIDATE_TILES)
    apart, _ = distances(tiles.most_variable(max(len(tiles.level) // 20, 50)))
    swaps = []
    for one, other in combinations(groups.values(), 2):
        for moved in _sets_of_suspects(apart, one, other):
            if found := _confirm(tiles, dispersion, moved, one, other):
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
    tiles: Tiles, dispersion: Floats, moved: list[int], one: Sequence[int], other: Sequence[int]
) -> list[Resemblance]:
    """The evidence for moving these samples, or nothing unless it holds for every one."""
    rests = [[sample for sample in side if sample not in moved] for side in (one, other)]
    exchanged = len(rests[0]) < len(one) and len(rests[1]) < len(other)
    standard = _EXCHANGE if exchanged else _ONE_WAY
    if min(map(len, rests)) < standard.replicates:
        return []
    markers, means = _markers(tiles, dispersion, rests)
    found = []
    for sample in moved:
        own = int(sample in other)
        position = (tiles.level[markers, sample] - means[own]) / (means[1 - own] - means[own])
        position = _by_locus(tiles, markers, position)
        agreeing = int((position > 0.5).sum())
        if (
            agreeing < max(standard.markers, standard.agreement * len(position))
            or np.median(position) < standard.position
        ):
            return []
        found.append(Resemblance(sample, rests[1 - own], rests[own], agreeing, len(position)))
    return found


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
        usual = np.ma.masked_invalid(dispersion[np.ix_(side, side)]).mean() or 0
        sampling = READ_CLUSTERING * np.nansum(noise[:, side], axis=1) / count
        floor = np.maximum(sampling, usual * mean * (1 - mean))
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


def find_outliers(tiles: Tiles, groups: Groups) -> list[Outlier]:
    """Samples much further from every other than the rest of their group are from each other."""
    apart, noise = distances(tiles)
    np.fill_diagonal(apart, np.nan)
    np.fill_diagonal(noise, np.nan)
    outliers = []
    for members in groups.values():
        for sample in members:
            rest = [mate for mate in members if mate != sample]
            among = np.ix_(rest, rest)
            if not np.isfinite(apart[among]).any() or not np.isfinite(apart[sample, rest]).any():
                continue
            usual = np.nanmedian(apart[among])
            shallower = np.maximum(noise[sample] - np.nanmedian(noise[among]), 0)
            if _stands_out(apart[sample], usual + READ_CLUSTERING * shallower, rest):
                nearest = np.nanmin(apart[sample])
                outliers.append(Outlier(sample, float(nearest**0.5), float(usual**0.5)))
    return outliers


def _stands_out(apart: Floats, expected: Floats, rest: list[int]) -> bool:
    far = (apart > OUTLIER_RATIO * expected) & (apart - expected > OUTLIER_EXCESS**2)
    # In a large study a few outliers may share a cause, and so be near each other.
    return (~far & np.isfinite(apart)).sum() <= len(rest) // 10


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
