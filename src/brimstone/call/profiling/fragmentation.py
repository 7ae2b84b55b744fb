"""The step that tells how the fragments were made. It measures here, and `library/` judges."""

from dataclasses import replace

import numpy as np

from brimstone.call.decode.fragments import leading_rows
from brimstone.call.fates import KEPT, OFF_TARGET
from brimstone.call.fragment_calls import NO_MATE, Fragments, Table
from brimstone.call.input.contigs import Contigs
from brimstone.call.input.sample import Sample
from brimstone.call.input.sources import even_loci
from brimstone.call.main_pass import Caller
from brimstone.call.profiling.sampled import Sampled
from brimstone.call.settings import AUTO
from brimstone.call.site_counts import METHYLATED, SURE_QUALITY, UNMETHYLATED
from brimstone.core.arrays import Floats, Int64s, UInt8s
from brimstone.genome.bases import COMPLEMENT, N
from brimstone.genome.contexts import CG, CHG, CHH, TOP
from brimstone.genome.loci import CONTIG_SHIFT, contig_of, position_of, to_loci
from brimstone.library.digests import AFTER, BEFORE, USUAL_SITES, Digest, find_digest, in_order
from brimstone.library.fragmentation import (
    Verdict,
    is_saturated,
    recognise_capture,
    weigh_fragmentation,
)
from brimstone.library.kinds import RRBS, SHOTGUN, libraries_in_header
from brimstone.library.profile import GIVEN, LibraryProfile
from brimstone.library.stacks import NEITHER, Likeness, PairedCalls, compare_pairs, find_stacks

_MOST_STARTS, _PROBES = 4096, 256
_FEWEST_LANDMARKS, _FEWEST_READS_WITH_PILES = 30, 100_000
_MOST_COPIES_KEPT = 4  # Fewer cost less than the reads that thinning would.
_FEWEST_FOR_ALL_ENZYMES = 100  # distinct fragments
_KIND_SHIFT = 60  # above any locus


def find_fragmentation(sampled: Sampled, profile: LibraryProfile) -> LibraryProfile:
    sample, reads = sampled.sample, sampled.leaders()
    kinds = (2 * (reads["strand"] == TOP) + reads["forward"]).astype(np.int64)
    stacks = find_stacks(reads["five_prime"] + (kinds << _KIND_SHIFT), reads["ends"])
    pairs = stacks.pairs(reads["name"])
    likeness = compare_pairs(stacks, pairs, _paired_calls(sampled, profile, pairs))
    digest = _find_digest(sample.contigs, reads)
    verdict = weigh_fragmentation(digest, stacks, likeness, _share_in_piles(sampled))
    profile = _decide(sample, replace(profile, odds_of_fixed_ends=verdict.odds), verdict)
    if profile.fragmentation == SHOTGUN:
        return _find_capture(sampled, replace(profile, saturated=is_saturated(stacks)), reads)
    if profile.fragmentation == RRBS:
        profile = _choose_sites(profile, digest, np.unique(stacks.key).size)
        sampled.each(Caller(sample, profile).filter_reads)
    return _count_copies(profile, likeness)


def _decide(sample: Sample, profile: LibraryProfile, verdict: Verdict) -> LibraryProfile:
    found, evidence, given = verdict.fragmentation, verdict.evidence, sample.settings.protocol
    if given != AUTO:
        if verdict.is_clear and (found == SHOTGUN) != (given == SHOTGUN):
            profile = profile.warn(
                f"--protocol says {given}, but the fragments look {found}: {evidence}. "
                "Leave the option out unless you are sure."
            )
        return profile.decide("fragmentation", given, GIVEN)
    groups = [group for bam in sample.bams for group in bam.read_groups]
    recorded = {it.fragmentation for it in libraries_in_header({"RG": groups})}
    if recorded == {RRBS} and (found == SHOTGUN or not verdict.is_clear):
        return profile.decide("fragmentation", RRBS, f"the aligner recorded it; {evidence}")
    return profile.decide("fragmentation", found, evidence, clear=verdict.is_clear)


def _choose_sites(profile: LibraryProfile, digest: Digest, distinct: int) -> LibraryProfile:
    """A few fragments may miss a second enzyme, so the study's are added to their own."""
    is_clear = bool(digest.sites) and distinct >= _FEWEST_FOR_ALL_ENZYMES
    others = "" if is_clear else profile.study.get("cut_sites", "")
    sites = in_order(f"{digest.sites} {others}") or USUAL_SITES
    profile = replace(profile, study=profile.study | {"cut_sites": sites})
    own = digest.sites or USUAL_SITES
    return profile.decide("cut_sites", own, digest.describe(), clear=is_clear)


def distinct_starts(contigs: Contigs, reads: Table) -> tuple[Int64s, Int64s, Int64s]:
    """Some of the offsets at which reads start: those, their directions, and the reads of each."""
    offsets = reads["five_prime"] + contigs.shifts[contig_of(reads["start"])]
    starts, counts = np.unique(2 * offsets + reads["forward"], return_counts=True)
    step = -(-starts.size // _MOST_STARTS) or 1
    return starts[::step] >> 1, 2 * (starts[::step] & 1) - 1, counts[::step]


def _find_digest(contigs: Contigs, reads: Table) -> Digest:
    offsets, directions, counts = distinct_starts(contigs, reads)
    around = offsets[:, None] + directions[:, None] * np.arange(-BEFORE, AFTER)
    flanks = contigs.reference.bases.take(around, mode="clip")
    contigs.reference.unmap_pages()
    return find_digest(np.where(directions[:, None] > 0, flanks, COMPLEMENT[flanks]), counts)


def _paired_calls(sampled: Sampled, profile: LibraryProfile, pairs: Int64s) -> PairedCalls:
    """`pairs` holds numbers of `sampled.leaders()`."""
    caller = Caller(sampled.sample, profile)
    windows = [it for it in sampled.windows if not it.on_control] if pairs.size else []
    leaders = [leading_rows(it.rows) for it in windows]
    sizes = np.cumsum([0, *map(len, leaders)])
    member = np.full(sizes[-1], -1)  # twice the pair's number, and 1 for its second fragment
    member[pairs.ravel()] = np.arange(pairs.size)

    def list_calls(number: int) -> tuple[Int64s, UInt8s, UInt8s]:
        members = member[sizes[number] : sizes[number + 1]]
        return _sure_calls(caller, windows[number], leaders[number], members)

    none = np.empty(0, np.int64), *np.empty((2, 0), np.uint8)
    parts = zip(none, *sampled.workers.map(list_calls, range(len(windows))), strict=True)
    keys, contexts, states = map(np.concatenate, parts)
    keys, firsts = np.unique(keys, return_index=True)
    both = np.flatnonzero(keys[:-1] >> 1 == keys[1:] >> 1)
    calls = np.column_stack([firsts[both], firsts[both + 1]])
    return PairedCalls(keys[both] >> CONTIG_SHIFT + 1, contexts[calls[:, 0]] == CG, states[calls])


def _sure_calls(
    caller: Caller, fragments: Fragments, leaders: Int64s, members: Int64s
) -> tuple[Int64s, UInt8s, UInt8s]:
    """Each call's key, which sorts by pair, site and fragment, with its context and state."""
    mates, member = fragments.rows["mate"][leaders], np.full(fragments.rows.size, -1)
    member[mates[mates != NO_MATE]], member[leaders] = members[mates != NO_MATE], members
    batch = caller.calls(fragments, member >= 0, (CG, CHG, CHH))
    calls = batch.calls[batch.calls["usable"] & (batch.calls["quality"] >= SURE_QUALITY)]
    owner, loci = member[calls["read"]], batch.sites.locus[calls["site"]]
    keys = (owner >> 1 << CONTIG_SHIFT | position_of(loci)) << 1 | owner & 1
    states = np.select(
        [calls["state"] == METHYLATED, calls["state"] == UNMETHYLATED], [1, 0], NEITHER
    )
    return keys, batch.sites.context[calls["site"]], states.astype(np.uint8)


def _share_in_piles(sampled: Sampled) -> float:
    """Reads at even steps through a large library start at one locus only in a very deep stack."""
    if sum(it.rows.size for it in sampled.windows) < _FEWEST_READS_WITH_PILES:
        return 0.0
    marks = max((source.landmarks() for source in sampled.sample.sources), key=len)
    counts = np.unique(marks, return_counts=True)[1]
    return counts[counts > 1].sum() / marks.size if marks.size >= _FEWEST_LANDMARKS else 0.0


def _count_copies(profile: LibraryProfile, likeness: Likeness) -> LibraryProfile:
    if likeness.copies < _MOST_COPIES_KEPT:
        return profile.decide("copies", 1.0, "there is no proof of many copies of each molecule")
    evidence = "reads that share a missed conversion agree at their CpGs too, as PCR copies do"
    return profile.decide("copies", round(likeness.copies, 1), evidence)


def _find_capture(sampled: Sampled, profile: LibraryProfile, reads: Table) -> LibraryProfile:
    if sampled.sample.targets:  # They would make any library look captured.
        tables = (it.rows for it in sampled.windows if not it.on_control)
        usable = (it[leading_rows(it, np.isin(it["fate"], (KEPT, OFF_TARGET)))] for it in tables)
        reads = np.concatenate([reads[:0], *usable])
    starts = np.sort(reads["start"][np.unique(reads["ends"], return_index=True)[1]])
    targeted, evidence, is_clear = recognise_capture(starts, _densities(sampled, starts))
    return profile.decide("targeted", targeted, evidence, clear=is_clear)


def _densities(sampled: Sampled, starts: Int64s) -> Floats:
    """For each start, those of its sampled stretch over the known bases that the sample spans.

    Contigs with no reads don't count, as a BAM may hold only some.
    """
    contigs = sampled.sample.contigs
    lengths = contigs.lengths * (np.bincount(contig_of(starts), minlength=contigs.lengths.size) > 0)
    ends = np.cumsum(lengths)

    def along(loci: Int64s) -> Int64s:
        contig = contig_of(loci)
        return (ends - lengths)[contig] + np.minimum(position_of(loci), lengths[contig])

    firsts = np.array(even_loci(contigs.lengths))
    bounds = np.append(np.searchsorted(starts, firsts), starts.size)
    densities = np.zeros(starts.size)
    for first, begin, end in zip(along(firsts), bounds[:-1], bounds[1:], strict=True):
        if end > begin:
            last = along(starts[end - 1 : end])[0]
            probes = np.linspace(first, last, _PROBES).astype(np.int64)
            contig = np.searchsorted(ends, probes, "right")
            loci = to_loci(contig, probes - (ends - lengths)[contig])
            known = np.mean(
                contigs.reference.bases.take(loci + contigs.shifts[contig], mode="clip") != N
            )
            densities[begin:end] = (end - begin) / max(known * (last - first), 1)
    return densities
