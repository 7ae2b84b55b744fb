"""Recognises a lane's library from its first reads, and says what was seen and why."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Int32s, UInt8s
from brimstone.formats.read_batch import ReadBatch
from brimstone.genome.bases import A, C, G, N, T
from brimstone.library.chemistries import BISULFITE, CONVERT_METHYLATED
from brimstone.library.conversion import Conversions, classify_reads, copy_strands
from brimstone.library.digests import LEAST_SHARE
from brimstone.library.kinds import (
    DIRECTIONAL,
    EM_SEQ,
    NON_DIRECTIONAL,
    RRBS,
    SWIFT,
    WGBS,
    Library,
    recognise_strands,
)
from brimstone.library.settings import LibrarySettings
from brimstone.trim.adapters import Adapter, find_lane_adapters
from brimstone.trim.settings import TrimSettings
from brimstone.trim.spans import RRBS_FILL_IN, Trimming

_MOST_UNCONVERTED = 0.75
_LEAST_READS = 10
# Two bases of a fragment are clipped for these enzymes. `call` finds others, from the reference.
_THIRD_BASES = {"MspI": G, "TaqI": A}  # of a read; the first two are CG or TG
# A primer may start like a cut site, but only a digest goes on from there in many ways.
_START_BASES, _LEAST_STARTS = 12, 4
# A copy strand has almost no G outside CpGs, unless it starts with an adaptase tail.
_LEAST_TAIL_G_SHARE, _TAIL_END_G_SHARE = 0.1, 0.03
_SHORTEST_TAIL, _LONGEST_TAIL = 10, 20
_PROTOCOL_NAMES = {
    WGBS: "bisulfite or EM-seq (their reads look alike)",
    EM_SEQ: "EM-seq",
    RRBS: "RRBS",
    SWIFT: "adaptase (Swift Accel-NGS or xGen Methyl-Seq)",
}


class Survey(NamedTuple):
    library: Library
    trimming: Trimming
    notes: list[str]
    warnings: list[str]
    adapter_notes: tuple[str, ...] = ()  # those of `notes`
    needs_trial: bool = False  # only alignments can tell its chemistry


class _Finding(NamedTuple):
    verdict: str | None  # None if the reads don't tell
    evidence: str


def survey_reads(batch: ReadBatch, settings: LibrarySettings) -> Survey:
    adapters = find_lane_adapters(batch, settings)
    is_copy = copy_strands(batch, NON_DIRECTIONAL)
    kept = Trimming(TrimSettings(), adapters).apply(batch, is_copy).kept
    conversions = classify_reads(batch, kept)
    strands = _find_strands(conversions, batch.mates)
    tail = _adaptase_tail(batch, kept) if strands.verdict == DIRECTIONAL else 0
    protocol = _find_protocol(batch, conversions, tail)
    library = Library(
        settings.strands or strands.verdict or DIRECTIONAL,
        settings.protocol or protocol.verdict or WGBS,
        settings.given_chemistry or BISULFITE,
    )
    tail = {RRBS: RRBS_FILL_IN, SWIFT: max(tail, _SHORTEST_TAIL)}.get(library.protocol, 0)

    source = "as given" if settings.library else "from the reads"
    notes = [
        f"Library, {source}: {library.strands}, {_PROTOCOL_NAMES[library.protocol]}. "
        f"Seen: {strands.evidence}; {protocol.evidence}."
    ]
    if tail:
        notes.append(f"The {tail} bases that the protocol adds to each fragment are clipped.")
    described = [
        _describe_adapter(it, mate) for mate, it in enumerate(adapters, 1) if settings.trim
    ]
    warnings = _disagreement(settings.strands, strands) + _disagreement(settings.protocol, protocol)
    if _mostly_unconverted(conversions):
        warnings.append(
            "Most reads look unconverted, with many Cs and Gs outside CpGs. Either conversion "
            "failed, or this is untreated DNA. For TAPS or 5-base reads of a genome with hardly "
            "any methylation, give --chemistry."
        )
    trimming = Trimming(settings, adapters, tail, library.protocol == RRBS)
    needs_trial = _mostly_unconverted(conversions) or library.chemistry in CONVERT_METHYLATED
    return Survey(library, trimming, notes + described, warnings, tuple(described), needs_trial)


def shows_other_strands(batch: ReadBatch, kept: Int32s, library: Library) -> bool:
    """Whether the reads need strands that the library lacks."""
    if library.strands == NON_DIRECTIONAL or library.chemistry in CONVERT_METHYLATED:
        return False
    verdict = _find_strands(classify_reads(batch, kept), batch.mates).verdict
    return verdict not in (None, library.strands)


def _mostly_unconverted(conversions: Conversions) -> bool:
    return conversions.unconverted.sum() > _MOST_UNCONVERTED * np.sum(conversions)


def _find_strands(conversions: Conversions, mates: int) -> _Finding:
    originals, copies = conversions.original[::mates].sum(), conversions.copy[::mates].sum()
    telling = originals + copies
    verdict = recognise_strands(originals, copies)
    is_mixed = verdict == NON_DIRECTIONAL
    # A few unconverted reads lean each way by chance, but heavily methylated ones lean one way.
    if telling == 0 or (_mostly_unconverted(conversions) and (is_mixed or telling < _LEAST_READS)):
        return _Finding(None, "the reads show no strand")
    evidence = f"{originals / telling:.0%} of first reads lack C and {copies / telling:.0%} lack G"
    return _Finding(verdict, evidence)


def _find_protocol(batch: ReadBatch, conversions: Conversions, tail: int) -> _Finding:
    usable = conversions.original & (np.diff(batch.offsets) >= _START_BASES)
    starts = _leading_bases(batch, usable, _START_BASES)
    first, second, third = starts[:, :3].T
    for enzyme, last in _THIRD_BASES.items():
        # The first cycle is the one that most often fails.
        at_site = np.isin(first, (C, T, N)) & (second == G) & (third == last)
        if at_site.sum() < max(_LEAST_READS, LEAST_SHARE * at_site.size):
            continue
        if _variety(starts[at_site, 1:]) < _LEAST_STARTS:
            return _Finding(None, "many start alike, as amplicons do")
        return _Finding(RRBS, f"{at_site.mean():.0%} start at a site of {enzyme}")
    if tail:
        return _Finding(SWIFT, "second reads start with a G-rich tail")
    if first.size < _LEAST_READS:
        return _Finding(None, "too few original strands to show a protocol")
    return _Finding(WGBS, "they start at no site of MspI or TaqI")


def _variety(sequences: UInt8s) -> float:
    """The effective number of different rows, with C as T. Rare errors add little to it."""
    counts = Counter(map(bytes, np.where(sequences == C, T, sequences)))
    return len(sequences) ** 2 / sum(count**2 for count in counts.values())


def _adaptase_tail(batch: ReadBatch, kept: Int32s) -> int:
    """How many of read 2's first cycles show Gs that a copy strand can't have."""
    usable = (np.arange(len(kept)) % batch.mates == 1) & (kept[:, 1] >= 2 * _LONGEST_TAIL)
    if usable.sum() < _LEAST_READS:
        return 0
    bases = _leading_bases(batch, usable, 2 * _LONGEST_TAIL)
    # The first base may be the G of a CpG whose C lies before the fragment.
    stray = ((bases[:, 1:] == G) & (bases[:, :-1] != C)).mean(axis=0)
    excess = stray[: _LONGEST_TAIL - 1] - stray[_LONGEST_TAIL:].mean()
    if np.median(excess[:3]) < _LEAST_TAIL_G_SHARE:
        return 0
    return int(np.flatnonzero(excess >= _TAIL_END_G_SHARE)[-1]) + 2


def _leading_bases(batch: ReadBatch, chosen: Bools, count: int) -> UInt8s:
    """The first `count` bases of the chosen reads, which have at least that many."""
    return batch.bases[batch.offsets[:-1][chosen, None] + np.arange(count)]


def _describe_adapter(adapter: Adapter, mate: int) -> str:
    if not adapter.expected:
        return f"Adapter of read {mate}: none seen. Clear matches to Illumina's are still trimmed."
    return (
        f"Adapter of read {mate}: {adapter.name}, {adapter.sequence}, "
        f"in {adapter.share:.1%} of the first reads."
    )


def _disagreement(given: str | None, found: _Finding) -> list[str]:
    if given is None or found.verdict in (None, WGBS if given == EM_SEQ else given):
        return []
    return [
        f"--library says {given}, but the reads look {found.verdict}: {found.evidence}. "
        "Leave the option out unless you are sure."
    ]
