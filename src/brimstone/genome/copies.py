"""Finds the stretches that a reference holds twice although the genome has them once.

Reads tie between the two and would be lost, so the aligners keep them on the original. A copy is
told from a true paralogue by where it lies: an alternate locus is a whole contig that repeats one
place on a longer one, and a pseudoautosomal region is a chromosome's end that repeats another's.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Int64s
from brimstone.core.wording import counted, listed
from brimstone.genome.bases import N
from brimstone.genome.contig_names import (
    is_alternate,
    is_control,
    is_mitochondrion,
    sex_chromosome,
)
from brimstone.genome.markers import MARKER_LENGTH, Markers, choose_markers
from brimstone.genome.reference import Reference

_FOLDER = "copies-v1"
# The share of markers that two stretches have in common, if they are ...
_ALLELES = 0.7  # as alike as two haplotypes: 99% of bases
_SAME_CLONE = 0.98  # one sequence, written twice
# Of the reference. What two scaffolds of a draft assembly share is more likely a duplication.
_LEAST_CHROMOSOME = 0.005
_LEAST_MARKERS = 5
_SHORTEST_END = 1000  # bases
_VOTERS = 32  # markers at a contig's end that point to its original
_NOWHERE = -1


class Copy(NamedTuple):
    contig: str
    start: int
    end: int
    kind: str
    original: str | None  # None if only the contig's name tells that it is a copy


def copies_in(reference: Reference) -> list[Copy]:
    """A reference's copies, which are sought once and kept beside its indexes."""
    folder = reference.derived(_FOLDER, partial(_save, reference))
    return [Copy(*row) for row in json.loads((folder / "copies.json").read_text())]


def copy_offsets(reference: Reference) -> Int64s:
    """Where each copy starts and ends along `reference.bases`, in order."""
    copies = copies_in(reference)
    starts = reference.starts[[reference.contig_numbers[it.contig] for it in copies]]
    return (
        np.array([(it.start, it.end) for it in copies], np.int64).reshape(-1, 2) + starts[:, None]
    )


def without_copies(reference: Reference) -> Reference:
    """The reference with N for its copies, in memory, to build an index from."""
    if not len(offsets := copy_offsets(reference)):
        return reference
    bases = reference.bases.copy()
    for start, end in offsets:
        bases[start:end] = N
    return replace(reference, bases=bases)


def describe_copies(reference: Reference) -> list[str]:
    if not (copies := copies_in(reference)):
        return []
    named = [
        f"{it.contig}:{it.start + 1:,}-{it.end:,} ({it.kind}"
        + (f", as on {it.original})" if it.original else ", by its name)")
        for it in sorted(copies, key=lambda it: it.start - it.end)
    ]
    return [
        f"The reference repeats a chromosome's sequence in {counted(len(copies), 'place')}: "
        f"{listed(named, 3)}. Reads that fit both stay on the chromosome."
    ]


def _save(reference: Reference, folder: Path) -> None:
    (folder / "copies.json").write_text(json.dumps(find_copies(reference)))


def find_copies(reference: Reference) -> list[Copy]:
    names = reference.names
    if len(names) == 1 or all(map(is_alternate, names)):
        return []
    search, copies = _Search(reference), []
    for contig, (name, length) in enumerate(zip(names, reference.lengths.tolist(), strict=True)):
        # The nucleus holds long, recent insertions of organelles' DNA.
        if is_mitochondrion(name) or is_control(name, names):
            continue
        if (original := search.original_of_whole(contig)) or is_alternate(name):
            copies.append(Copy(name, 0, length, "alternate locus", original))
        else:
            copies += search.copied_ends(contig)
    return copies


class _Search:
    def __init__(self, reference: Reference) -> None:
        self.reference, self.markers = reference, choose_markers(reference)
        self.contig = np.repeat(np.arange(len(reference.names)), np.diff(self.markers.firsts))
        self.twin = _twins(self.markers, _precedence(reference)[self.contig])

    def original_of_whole(self, contig: int) -> str | None:
        """The contig that holds most of this one in one place, or both of its ends."""
        own = np.arange(*self.markers.firsts[contig : contig + 2])
        ends = np.concatenate([own[:_VOTERS], own[-_VOTERS:]])
        voters = own if np.count_nonzero(self.twin[own] != _NOWHERE) > len(own) / 2 else ends
        if (place := self._vote(voters)) is None:
            return None
        shared = self._shared(own, place)
        is_anchored = all(self._reach(own[::by], shared[::by], _SAME_CLONE) for by in (1, -1))
        # A sex chromosome has both ends in common with its partner, and is no alternate of it.
        is_anchored &= not self._is_at_end(self.twin[own[0]]) and not self._is_y(contig)
        is_copy = shared.mean() >= _ALLELES or is_anchored
        return self.reference.names[self.contig[place]] if is_copy else None

    def copied_ends(self, contig: int) -> Iterator[Copy]:
        """Y's ends may differ from X's as haplotypes do. Other chromosomes' ends are that alike
        as true paralogues, so without the names only one sequence at two ends counts."""
        names, start = self.reference.names, self.reference.starts[contig]
        own, done = np.arange(*self.markers.firsts[contig : contig + 2]), 0
        for by in 1, -1:
            inwards = own[done:][::by]
            if (place := self._vote(inwards[:_VOTERS])) is None:
                continue
            original = names[self.contig[place]]
            is_pair = self._is_y(contig) and sex_chromosome(original) in ("X", "Z")
            if not is_pair and not self._is_at_end(place):
                continue
            likeness = _ALLELES if is_pair else _SAME_CLONE
            if done := self._reach(inwards, self._shared(inwards, place), likeness):
                edge = int(self.markers.offsets[inwards[done - 1]] - start)
                length = int(self.reference.lengths[contig])
                span = (0, edge + MARKER_LENGTH) if by == 1 else (edge, length)
                yield Copy(names[contig], *span, "pseudoautosomal region", original)

    def _vote(self, voters: Int64s) -> int | None:
        """The middle one of the markers' twins on the chromosome that has most of them."""
        twins = np.sort(self.twin[voters])
        twins = twins[twins != _NOWHERE]
        if len(twins) < max(_LEAST_MARKERS, len(voters) // 2):
            return None
        contigs, votes = np.unique(self.contig[twins], return_counts=True)
        chosen = contigs[votes.argmax()]
        if self.reference.lengths[chosen] < _LEAST_CHROMOSOME * self.reference.bases.size:
            return None
        twins = twins[self.contig[twins] == chosen]
        return int(twins[len(twins) // 2])

    def _shared(self, own: Int64s, place: int) -> Bools:
        """Which of a contig's markers also lie around a marker of another."""
        keys, _, firsts = self.markers
        first, after = firsts[self.contig[place] :][:2]
        around = slice(max(first, place - 2 * len(own)), min(after, place + 2 * len(own)))
        return np.isin(keys[own], keys[around])

    def _reach(self, inwards: Int64s, shared: Bools, likeness: float) -> int:
        """How many markers, from a contig's end on, are shared as often as `likeness`."""
        surplus = np.cumsum(shared - likeness)
        last = int(surplus.argmax())
        bases = abs(self.markers.offsets[inwards[last]] - self.markers.offsets[inwards[0]])
        is_sure = surplus[last] > 0 and last + 1 >= _LEAST_MARKERS and bases >= _SHORTEST_END
        return last + 1 if is_sure else 0

    def _is_at_end(self, marker: int) -> bool:
        if marker == _NOWHERE:
            return False
        first, after = self.markers.firsts[self.contig[marker] :][:2]
        return bool(min(marker - first, after - 1 - marker) < _VOTERS)

    def _is_y(self, contig: int) -> bool:
        return sex_chromosome(self.reference.names[contig]) in ("Y", "W")


def _precedence(reference: Reference) -> Int64s:
    """Of two contigs with one sequence, the higher is the original: the longer, but never Y."""
    is_last = [is_alternate(it) or sex_chromosome(it) in ("Y", "W") for it in reference.names]
    return reference.lengths - np.array(is_last) * reference.lengths.max()


def _twins(markers: Markers, precedence: Int64s) -> Int64s:
    """For each marker, its like on the contig of highest precedence, if that is not its own."""
    order = np.lexsort((-precedence, markers.keys))
    is_first = np.diff(markers.keys[order], prepend=-1) != 0
    twin = np.empty_like(order)
    twin[order] = order[is_first][np.cumsum(is_first) - 1]
    return np.where(precedence[twin] > precedence, twin, _NOWHERE)
