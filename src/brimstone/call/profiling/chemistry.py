"""Tells the chemistry from which cytosines read as T, before any read's strand is known.

Bisulfite changes nearly every CHH. TAPS changes CpGs more than CHH, and on one strand of a read
only, where variants would show on both. Untreated DNA changes neither.
"""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from brimstone.call.decode.strands import restore_sequences
from brimstone.call.decode.taps import presumed_strands, sure_bases
from brimstone.call.fates import KEPT
from brimstone.call.fragment_calls import NO_TAG, Fragments
from brimstone.call.input.sample import Sample
from brimstone.call.profiling.sampled import Sampled
from brimstone.call.settings import AUTO
from brimstone.core.arrays import Int64s
from brimstone.core.errors import InputError
from brimstone.formats.bam.read import KEEP_MM_TAGS
from brimstone.formats.read_batch import LONGEST_READ
from brimstone.genome.bases import C, T
from brimstone.genome.contexts import CG, CHH
from brimstone.library.chemistries import (
    BISULFITE,
    CHEMISTRY_LABELS,
    CONVERT_METHYLATED,
    CONVERT_UNMETHYLATED,
    FIVE_BASE,
    LONG_READS,
    TAPS,
)
from brimstone.library.kinds import DIRECTIONAL, NON_DIRECTIONAL, PBAT
from brimstone.library.profile import GIVEN, LibraryProfile

UNTREATED, TOO_FEW = "untreated", "too few"
_BASES_IN_A_WINDOW = 150_000
_FEWEST_CALLS = 300
_LEAST_CONVERSION, _SURELY_BISULFITE = 0.2, 0.5  # of CHH
# Variants and damage change fewer CpGs than this on one strand, and than this on the two together.
_BACKGROUND, _BACKGROUND_OF_BOTH = 0.04, 0.2
_STANDARD_ERRORS = 4
_FIVE_BASE_MARKS = ("methylation-conversion illumina", "methylation-conversion=illumina")


class Changes(NamedTuple):
    """Read bases on cytosines, by CpG or CHH, by presumed or opposite strand, and as C or T."""

    bases: Int64s

    def shares(self, in_cpg: bool) -> tuple[float, float]:
        bases = self.bases[0 if in_cpg else 1]
        own, opposite = (bases[:, 1] / np.maximum(bases.sum(axis=1), 1)).tolist()
        return own, opposite

    @property
    def doubt(self) -> float:
        """How far chance may move the difference of the CpGs' two shares."""
        calls = max(int(self.bases[0].sum()), 1)
        return _STANDARD_ERRORS * sqrt(2 * sum(self.shares(True)) / calls)

    @property
    def verdict(self) -> str:
        (own, opposite), chh = self.shares(True), sum(self.shares(False))
        excess = own + opposite - chh
        one_sided = min(abs(own - opposite), excess) > max(_BACKGROUND, self.doubt)
        if chh < _SURELY_BISULFITE and (one_sided or excess > _BACKGROUND_OF_BOTH + self.doubt):
            return TAPS
        if self.bases[1].sum() < 2 * _FEWEST_CALLS:
            return TOO_FEW
        return BISULFITE if chh >= _LEAST_CONVERSION else UNTREATED

    @property
    def orientation(self) -> str:
        """Of a library in which only methylated cytosines change."""
        own, opposite = self.shares(True)
        if min(own, opposite) > _BACKGROUND + self.doubt / 2:
            return NON_DIRECTIONAL
        return PBAT if opposite - own > self.doubt else DIRECTIONAL

    def __str__(self) -> str:
        cpg, chh = (min(sum(self.shares(it)), 1) for it in (True, False))
        return f"{cpg:.1%} of CpG and {chh:.1%} of CHH cytosines read as T"


def count_changes(fragments: Fragments) -> Changes:
    restore_sequences(fragments)
    rows = fragments.rows
    usable = np.flatnonzero(rows["fate"] == KEPT)
    chosen = np.zeros(rows.size, np.bool_)
    step = 1 + rows["length"][usable].sum() // _BASES_IN_A_WINDOW
    chosen[usable[(rows["name"][usable] >> 8) % step == 0]] = True
    sites, calls = sure_bases(fragments, chosen, (CG, CHH))
    calls = calls[(calls["base"] == C) | (calls["base"] == T)]
    opposite = sites.strand[calls["site"]] != presumed_strands(rows)[calls["read"]]
    cell = 4 * (sites.context[calls["site"]] != CG) + 2 * opposite + (calls["base"] == T)
    return Changes(np.bincount(cell, minlength=8).reshape(2, 2, 2))


def recognise_chemistry(sampled: Sampled, profile: LibraryProfile) -> LibraryProfile:
    """Untreated DNA is refused, and so are reads that contradict `--chemistry`."""
    sample, windows = sampled.sample, sampled.windows
    counted = list(sampled.workers.map(count_changes, windows))
    changes, asked = _most_telling(windows, counted), sample.settings.chemistry
    seen, rows = changes.verdict, [it.rows[it.rows["fate"] == KEPT] for it in windows]
    if asked == AUTO and seen in (UNTREATED, TOO_FEW):
        tagged = sum(int((it["mm"] != NO_TAG).sum()) for it in rows)
        if tagged:
            evidence = f"{tagged:,} of {sum(map(len, rows)):,} reads have an MM tag"
            return profile.decide("chemistry", LONG_READS, evidence)
    said_five_base = any(
        mark in line for bam in sample.bams for line in bam.lines for mark in _FIVE_BASE_MARKS
    )
    if asked != AUTO:
        chemistry, evidence = asked, GIVEN
    elif seen != BISULFITE and said_five_base:
        chemistry, evidence = FIVE_BASE, "the aligner recorded it"
    else:
        chemistry, evidence = TAPS if seen == TAPS else BISULFITE, str(changes)

    if chemistry in CONVERT_UNMETHYLATED and seen == UNTREATED:
        is_long = any(it["length"].max(initial=0) > LONGEST_READ for it in rows)
        raise _untreated(sample, changes, is_long)
    if seen == (TAPS if chemistry in CONVERT_UNMETHYLATED else BISULFITE):
        raise InputError(
            sample.bams[0].source,
            f"these are not {CHEMISTRY_LABELS[chemistry]} reads: {changes}, as in "
            f"{CHEMISTRY_LABELS[seen]} libraries",
            "Leave out --chemistry, or check that this is the right file.",
        )
    profile = profile.decide("chemistry", chemistry, evidence)
    if chemistry in CONVERT_METHYLATED:
        own, opposite = changes.shares(True)
        evidence = (
            f"{own:.1%} of CpGs are changed on the strand that a read's tag or flags give, and "
            f"{opposite:.1%} on the other"
        )
        profile = profile.decide("flags", changes.orientation, evidence)
    return profile


def _most_telling(windows: Sequence[Fragments], counted: Sequence[Changes]) -> Changes:
    """The genome's, unless it has too few reads or no methylation, and a control shows more."""
    sums = {-1: np.zeros((2, 2, 2), np.int64)}
    for fragments, changes in zip(windows, counted, strict=True):
        source = fragments.window.first_contig if fragments.on_control else -1
        sums[source] = sums.get(source, 0) + changes.bases
    genome, *controls = map(Changes, sums.values())
    controls.sort(key=lambda it: (it.verdict != TAPS, -it.bases.sum()))
    if controls and (
        genome.verdict == TOO_FEW or (genome.verdict, controls[0].verdict) == (UNTREATED, TAPS)
    ):
        return controls[0]
    return genome


def _untreated(sample: Sample, changes: Changes, is_long: bool) -> InputError:
    if is_long:
        cause = "these long reads have no MM tags, which would hold their methylation"
        remedy = f"Basecall with a model for modified bases. {KEEP_MM_TAGS}"
        return InputError(sample.bams[0].source, cause, remedy)
    return InputError(
        sample.bams[0].source,
        f"these are not bisulfite reads: only {changes}",
        "The DNA looks unconverted: check that this is a bisulfite, EM-seq, TAPS or 5-base "
        "library. For TAPS or 5-base reads of a genome with hardly any methylation, give "
        "--chemistry.",
    )
