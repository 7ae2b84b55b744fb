"""Tells the chemistry from the sampled reads, before any read's strand is known."""

import re
from collections.abc import Sequence
from contextlib import closing
from functools import partial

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
from brimstone.core.workers import Workers
from brimstone.formats.bam.read import KEEP_MM_TAGS
from brimstone.formats.read_batch import LONGEST_READ
from brimstone.genome.bases import C, T
from brimstone.genome.contexts import CG, CHH
from brimstone.library.changes import TOO_FEW, UNTREATED, Changes, check_chemistry
from brimstone.library.chemistries import (
    BISULFITE,
    CONVERT_METHYLATED,
    CONVERT_UNMETHYLATED,
    FIVE_BASE,
    LONG_READS,
    TAPS,
)
from brimstone.library.kinds import libraries_in_header
from brimstone.library.profile import GIVEN, LibraryProfile

_JUDGED_BASES = 1_000_000
_FIVE_BASE_MARK = re.compile(r"methylation-conversion[ =]illumina")  # in DRAGEN's command


def recognise_chemistry(sampled: Sampled, profile: LibraryProfile) -> LibraryProfile:
    """Untreated DNA is refused, and so are reads that contradict `--chemistry` or each other."""
    sample, windows = sampled.sample, sampled.windows
    count = partial(_count_changes, len(sample.bams), _JUDGED_BASES // max(len(windows), 1))
    by_file = list(sampled.workers.map(count, windows))
    _check_alike(sample, [Changes(np.sum(it, axis=0)) for it in zip(*by_file, strict=True)])
    changes = _most_telling(windows, [it.sum(axis=0) for it in by_file])
    seen, asked = changes.verdict, sample.settings.chemistry

    is_long = any((it.rows["length"] > LONGEST_READ).any() for it in windows)
    usable = [it.rows["mm"][it.rows["fate"] == KEPT] for it in windows]
    tagged = sum(int(np.sum(it != NO_TAG)) for it in usable)
    if tagged and seen in (UNTREATED, TOO_FEW) and (is_long or asked == AUTO):
        evidence = f"{tagged:,} of {sum(map(len, usable)):,} reads have an MM tag"
        return profile.decide("chemistry", LONG_READS, evidence)
    if not windows:
        _check_not_unaligned(sample)

    if asked != AUTO:
        profile = profile.decide("chemistry", asked, GIVEN)
    elif recorded := _recorded(sample):
        profile = profile.decide("chemistry", recorded, "the aligner recorded it")
    else:
        clear = seen != TOO_FEW or profile.study.get("chemistry") == LONG_READS
        found = TAPS if seen == TAPS else BISULFITE
        profile = profile.decide("chemistry", found, str(changes), clear=clear)
    if seen == UNTREATED and (is_long or profile.chemistry in CONVERT_UNMETHYLATED):
        raise _untreated(sample, changes, is_long)
    check_chemistry(profile.chemistry, changes, sample.bams[0].source)
    if profile.chemistry in CONVERT_METHYLATED:
        own, opposite = changes.shares(True)
        evidence = (
            f"{own:.1%} of CpGs are changed on the strand that a read's tag or flags give, and "
            f"{opposite:.1%} on the other"
        )
        profile = profile.decide("flags", changes.orientation, evidence)
    return profile


def _count_changes(files: int, bases: int, fragments: Fragments) -> Int64s:
    """For each file, the counts of `Changes`, in about so many of a window's bases."""
    restore_sequences(fragments)
    rows = fragments.rows
    usable = rows["fate"] == KEPT
    step = 1 + rows["length"][usable].sum() // bases
    sites, calls = sure_bases(fragments, usable & ((rows["name"] >> 8) % step == 0), (CG, CHH))
    site, read, base = calls["site"], calls["read"], calls["base"]
    opposite = sites.strand[site] != presumed_strands(rows)[read]
    cell = 4 * (sites.context[site] != CG) + 2 * opposite + (base == T)
    cell += 8 * rows["file"][read].astype(np.int64)
    return np.bincount(cell[(base == C) | (base == T)], minlength=8 * files).reshape(-1, 2, 2, 2)


def _recorded(sample: Sample) -> str | None:
    if any(_FIVE_BASE_MARK.search(line) for bam in sample.bams for line in bam.lines):
        return FIVE_BASE
    groups = [group for bam in sample.bams for group in bam.read_groups]
    named = (it.chemistry for it in libraries_in_header({"RG": groups}))
    return next((it for it in named if it != BISULFITE), None)


def _check_alike(sample: Sample, by_file: list[Changes]) -> None:
    files = {changes.verdict: number for number, changes in enumerate(by_file)}
    if BISULFITE in files and (other := files.get(TAPS, files.get(UNTREATED))) is not None:
        raise InputError(
            sample.bams[other].source,
            f"it is not a bisulfite library, as {sample.bams[files[BISULFITE]].source} is: "
            f"{by_file[other]}",
            "Make them two samples.",
        )


def _check_not_unaligned(sample: Sample) -> None:
    with closing(sample.sources[0].records(Workers(1))) as stream:
        lengths = next((it.length for it in stream if it.length.size), np.zeros(1))
    if lengths.max() > LONGEST_READ:
        raise InputError(sample.bams[0].source, "these long reads are not aligned", KEEP_MM_TAGS)


def _most_telling(windows: Sequence[Fragments], counted: Sequence[Int64s]) -> Changes:
    """The genome's, unless it has too few reads or no methylation, and a control shows more."""
    sums = {-1: np.zeros((2, 2, 2), np.int64)}
    for fragments, bases in zip(windows, counted, strict=True):
        source = fragments.window.first_contig if fragments.on_control else -1
        sums[source] = sums.get(source, 0) + bases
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
