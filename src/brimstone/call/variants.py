"""Finds the cytosines that a sample lacks, from its reads and from a VCF.

Bisulfite turns a C into T only on its own strand, so a T on the opposite strand is a variant. A
CpG with a variant at either base is left out on both strands.
"""

from array import array
from pathlib import Path

import numpy as np

from brimstone.call.contigs import Contigs
from brimstone.call.counts import A_OR_G, OPPOSITE_C, OPPOSITE_T, Counts
from brimstone.core.arrays import Bools, Int64s, UInt8s, UInt32s
from brimstone.core.errors import InputError
from brimstone.core.files import check_input
from brimstone.genome.bases import CODES, N
from brimstone.genome.contexts import CG
from brimstone.genome.contig_names import match_contigs
from brimstone.reads.bam_records import CONTIG_SHIFT

REASONS = ("", "C to T", "C to A or G", "known variant", "variant on the other strand")
NO_VARIANT, TRANSITION, TRANSVERSION, KNOWN, BESIDE = range(len(REASONS))

_ERROR_RATE = 0.004  # of a sure base, allowing for damage, PCR and misplaced reads
_PRIOR = 0.01  # about one human CpG in fifty differs from the reference, at one of its two bases
_FEWEST_FRAGMENTS = 2
_MOST_WRONG_BASES = 0.2


def find_variants(counts: Counts, from_reads: bool, known: Int64s) -> UInt8s:
    """For each site, the index of the reason to leave it out."""
    reason = np.zeros(counts.locus.size, np.uint8)
    if from_reads:
        opposite_c, opposite_t, a_or_g = counts.reads[:, [OPPOSITE_C, OPPOSITE_T, A_OR_G]].T
        reason[_is_variant(a_or_g, counts.depth + opposite_c + opposite_t)] = TRANSVERSION
        reason[_is_variant(opposite_t, opposite_c)] = TRANSITION
        unit = counts.unit
        reason[(reason == NO_VARIANT) & np.isin(unit, unit[reason > 0])] = BESIDE
    if known.size:
        partner = counts.locus + counts.strand * (counts.context == CG)
        for loci in (counts.locus, partner):
            listed = known.take(np.searchsorted(known, loci), mode="clip") == loci
            reason[listed & (reason == NO_VARIANT)] = KNOWN
    return reason


def _is_variant(changed: UInt32s, unchanged: UInt32s) -> Bools:
    """Whether a change in one of two copies is likelier than errors."""
    support = changed * np.log(0.5 / _ERROR_RATE) + unchanged * np.log(0.5 / (1 - _ERROR_RATE))
    return (changed >= _FEWEST_FRAGMENTS) & (support > np.log((1 - _PRIOR) / _PRIOR))


def read_known_variants(path: Path, contigs: Contigs) -> Int64s:
    """The sorted loci of the Cs and Gs that a VCF's passing records change or delete.

    Where a record has genotypes, only the alleles that some sample carries count.
    """
    import pysam

    pysam.set_verbosity(0)
    loci, letters, records = array("q"), bytearray(), 0
    numbers = {name: contig for contig, name in enumerate(contigs.names) if contigs.lengths[contig]}
    contig_of: dict[str, int | None] = {}
    try:
        with pysam.VariantFile(str(check_input(path).absolute())) as vcf:
            for record in vcf:
                records += 1
                if record.chrom not in contig_of:
                    match = match_contigs([record.chrom], numbers).get(record.chrom, "")
                    contig_of[record.chrom] = numbers.get(match)
                contig = contig_of[record.chrom]
                if contig is None or set(record.filter) - {"PASS"}:
                    continue
                reference, *alleles = (allele.upper() for allele in record.alleles or "N")
                genotypes = [sample.get("GT") for sample in record.samples.values()]
                if called := {allele for pair in genotypes for allele in pair or ()} - {None}:
                    alleles = [allele for at, allele in enumerate(alleles, 1) if at in called]
                for step in _changed_cytosines(reference, alleles):
                    if 0 <= record.start + step < contigs.lengths[contig]:
                        loci.append((contig << CONTIG_SHIFT) + record.start + step)
                        letters.append(ord(reference[step]))
    except (OSError, ValueError, NotImplementedError) as error:
        cause = f"it can't be read as VCF ({error})"
        remedy = "Give a complete VCF or BCF with its header, plain or compressed."
        raise InputError(path, cause, remedy, place=f"record {records + 1:,}") from error
    found = np.frombuffer(loci, np.int64)
    unmatched = bool(contig_of) and set(contig_of.values()) == {None}
    if (
        unmatched
        or _share_unlike(found, CODES[np.frombuffer(letters, np.uint8)], contigs)
        > _MOST_WRONG_BASES
    ):
        cause = f"its contigs or reference bases are not those of {contigs.reference.fasta}"
        raise InputError(path, cause, "Give variants for the same genome build.")
    return np.unique(found)


def _changed_cytosines(reference: str, alleles: list[str]) -> list[int]:
    spelled = [allele for allele in alleles if allele.isalpha()]  # not <DEL>, * or a breakend
    return [
        step
        for step, base in enumerate(reference)
        if base in "CG" and any(allele[step : step + 1] != base for allele in spelled)
    ]


def _share_unlike(loci: Int64s, codes: UInt8s, contigs: Contigs) -> float:
    contig = loci >> CONTIG_SHIFT
    in_genome = ~np.isin(contig, list(contigs.controls))
    bases = contigs.reference.bases[(loci + contigs.shifts[contig])[in_genome]]
    return np.sum((bases != codes[in_genome]) & (bases != N)) / max(bases.size, 1)
