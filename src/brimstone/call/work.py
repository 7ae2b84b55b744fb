"""The work on one batch, which any thread may do: first on its reads, then on their calls.

Between the two, duplicates of earlier batches are dropped, which must happen in order.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.call.batches import Batch
from brimstone.call.bisulfighter import weigh_calls
from brimstone.call.bsmooth import evidence_rows
from brimstone.call.counts import OTHER, Counts, count_calls
from brimstone.call.duplicates import (
    UMI_BINS,
    Molecules,
    drop_copies,
    drop_flagged,
    drop_fragments,
    leading_rows,
    measure_layout,
)
from brimstone.call.evidence import Rules, find_covered, list_calls
from brimstone.call.fates import (
    FATE_NAMES,
    KEPT,
    LOW_MAPQ,
    NOT_IN_FASTA,
    NOT_PROPER,
    OFF_TARGET,
    TOO_SHORT,
    UNCONVERTED,
    WRONG_STRAND,
)
from brimstone.call.fragments import describe_fragments, find_filled_in, pair_mates
from brimstone.call.plan import Plan
from brimstone.call.reads import NO_MATE, Reads, Table, decode_reads
from brimstone.call.sample import Sample
from brimstone.call.settings import RRBS
from brimstone.call.strands import contradict_their_tags, find_strands
from brimstone.call.tallies import Tallies, count_each
from brimstone.core.arrays import Bools, Int64s
from brimstone.formats.bam.records import PAIRED, PROPER
from brimstone.genome.bases import C
from brimstone.genome.contexts import CG, CHG, CHH
from brimstone.genome.loci import CONTIG_SHIFT

# There are twenty times as many other cytosines as CpGs. For bias and conversion, they are read in
# the first batches, in small ones, on controls, and otherwise in one fragment of so many.
_BATCHES_IN_FULL, _SMALL_BATCH, _ONE_FRAGMENT_IN = 2, 4096, 32
_NON_CPG = (CHG, CHH)


class Sifted(NamedTuple):
    batch: Batch  # without its parts
    reads: Reads
    molecules: Molecules
    tallies: Tallies


class Counted(NamedTuple):
    batch: Batch
    counts: Counts  # of the written contexts
    tallies: Tallies
    evidence: pl.DataFrame | None


class _Listing(NamedTuple):
    calls: Table
    counts: Counts
    fates: Int64s


def sift_reads(sample: Sample, plan: Plan, batch: Batch) -> Sifted:
    """Decode a batch, join its mates, and apply the filters on whole reads."""
    contigs, settings = sample.contigs, sample.settings
    tallies = Tallies(len(sample.lanes.names))
    reads = decode_reads(batch.parts, contigs.lengths, sample.bams)
    rows, bases = reads.rows, contigs.bases(batch.first_contig)
    sample.lanes.assign(rows)
    pair_mates(rows)
    tallies.flag_votes = find_strands(reads, bases, contigs.shifts, plan.flag_rule)
    describe_fragments(rows, bases, contigs.shifts)
    if plan.protocol == RRBS and settings.finds_masks:
        find_filled_in(rows, bases, contigs.shifts)

    if settings.proper_pairs:
        _drop(rows, rows["flag"] & (PAIRED | PROPER) == PAIRED, NOT_PROPER)
    if settings.strand_check:
        _drop(rows, contradict_their_tags(rows), WRONG_STRAND)
    if settings.min_read_length:
        aligned = rows["end_aligned"] - rows["first_aligned"]
        _drop(rows, aligned < settings.min_read_length, TOO_SHORT)
    _drop(rows, rows["mapq"] < settings.min_mapq, LOW_MAPQ)
    in_genome = batch.first_contig not in contigs.controls
    if sample.targets and in_genome:
        touches = sample.targets.touch(rows["start"], rows["end"])
        tallies.on_target = np.bincount(touches[rows["fate"] == KEPT], minlength=2)
        _drop(rows, ~touches, OFF_TARGET)

    leaders = leading_rows(rows)
    if in_genome:
        tallies.layout = np.array(measure_layout(rows, leaders))
    _tally_umis(rows, leaders, tallies)
    molecules = _drop_duplicates(rows, leaders, sample, plan)
    return Sifted(batch._replace(parts=[]), reads, molecules, tallies)


def count_batch(sample: Sample, plan: Plan, sifted: Sifted) -> Counted:
    batch, reads, _, tallies = sifted
    settings, rows = sample.settings, reads.rows
    is_control = batch.first_contig in sample.contigs.controls

    def listing(chosen: Bools, contexts: tuple[int, ...], with_opposite: bool) -> _Listing:
        bases = sample.contigs.bases(batch.first_contig)
        coverage = find_covered(reads, chosen, contexts, bases, sample.contigs.shifts)
        loci = coverage.sites.locus
        limited = sample.targets if not is_control else None
        wanted = limited.touch(loci, loci + 1) if limited else np.ones(loci.size, np.bool_)
        rules = Rules(plan.masks, settings.min_base_quality, with_opposite)
        calls = list_calls(reads, coverage, wanted, rules, settings.overlap)
        return _Listing(calls, *count_calls(coverage.sites, calls))

    if settings.max_unconverted is not None:
        calls = listing(rows["fate"] == KEPT, _NON_CPG, False).calls
        _drop_unconverted(rows, calls, settings.max_unconverted)
    kept = rows["fate"] == KEPT
    # BSmooth tallies these two filters call by call.
    listed = kept | (rows["fate"] == TOO_SHORT) | (rows["fate"] == LOW_MAPQ)
    written = listing(listed, settings.context_codes, settings.variant_filter)

    # The same surveys whatever is written, so that the masks don't depend on it.
    in_full = is_control or batch.number < _BATCHES_IN_FULL or kept.sum() < _SMALL_BATCH
    sampled = kept if in_full else kept & (rows["name"] >> 24 & _ONE_FRAGMENT_IN - 1 == 0)
    cpgs = written if settings.context_codes == (CG,) else listing(kept, (CG,), False)
    for survey in (cpgs, listing(sampled, _NON_CPG, False)):
        _tally_sites(survey.counts, batch.first_contig if is_control else None, tallies)
        if not is_control:
            tallies.bias.add_calls(rows, survey.calls, survey.counts, settings.min_base_quality)
    _tally_reads(rows, tallies)

    counts, evidence = written.counts, None
    if sample.contigs.is_written(batch.first_contig):
        tallies.calls = written.fates
    if settings.bsf_levels:
        counts = weigh_calls(counts, written.calls, rows, settings.bsf_weights)
    if settings.lists_evidence:
        evidence = evidence_rows(reads, written.calls, counts)
    return Counted(batch, counts, tallies, evidence)


def _drop(rows: Table, failing: Bools, fate: int) -> None:
    rows["fate"][failing & (rows["fate"] == KEPT)] = fate


def _drop_duplicates(rows: Table, leaders: Int64s, sample: Sample, plan: Plan) -> Molecules:
    """A fragment with a UMI goes by that alone, since flags may have been set without it."""
    by_position = plan.removes_by_position(sample.settings)
    has_umi = (rows["umi_size"][leaders] > 0) & plan.removes_by_umi(sample.settings)
    tagged, plain = leaders[has_umi], leaders[~has_umi]
    if by_position or sample.settings.duplicates == "flagged":
        plain = drop_flagged(rows, plain)
    plain = plain if by_position else plain[:0]
    keys = np.concatenate([rows["molecule"][tagged], rows["place"][plain]])
    return drop_copies(rows, np.concatenate([tagged, plain]), keys)


def _drop_unconverted(rows: Table, non_cpg_calls: Table, most: int) -> None:
    retained = non_cpg_calls[non_cpg_calls["usable"] & (non_cpg_calls["base"] == C)]
    by_read = np.bincount(retained["read"], minlength=rows.size)
    by_fragment = by_read + np.where(rows["mate"] != NO_MATE, by_read[rows["mate"]], 0)
    drop_fragments(rows, np.flatnonzero(by_fragment > most), UNCONVERTED)


def _tally_umis(rows: Table, leaders: Int64s, tallies: Tallies) -> None:
    tagged = leaders[rows["umi_size"][leaders] > 0]
    tallies.umi_bins = np.bincount(rows["umi"][tagged] % UMI_BINS, minlength=UMI_BINS)
    in_tag = rows["umi_in_tag"][tagged]
    for where, chosen in (("the RX tag", tagged[in_tag]), ("the name", tagged[~in_tag])):
        for size, count in count_each(rows["umi_size"][chosen]).items():
            tallies.umis[f"{size} letters in {where}"] = count


def _tally_reads(rows: Table, tallies: Tallies) -> None:
    fates = rows["fate"].astype(np.intp)
    tallies.reads = np.bincount(fates, minlength=len(FATE_NAMES))
    tallies.bases = np.bincount(fates, rows["length"], len(FATE_NAMES)).astype(np.int64)
    tallies.skipped.update(count_each(rows["start"][fates == NOT_IN_FASTA] >> CONTIG_SHIFT))
    tallies.reads_with_mm = int(np.count_nonzero(rows["has_mm_tag"]))


def _tally_sites(counts: Counts, control: int | None, tallies: Tallies) -> None:
    levels = counts.levels()
    if control is None:
        tallies.levels += levels
    else:
        tallies.control_calls.update({(control, *at): int(n) for at, n in np.ndenumerate(levels)})
    depth, other, contig = counts.depth, counts.reads[:, OTHER], counts.locus >> CONTIG_SHIFT
    tallies.sites_seen.update(count_each(contig[depth + other > 0]))
    tallies.sites_unlike.update(count_each(contig[other > depth]))
