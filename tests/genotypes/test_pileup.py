"""The genotype sink against a pileup written from the definition."""

import random
import re
from collections import Counter

import numpy as np
import polars as pl
import pysam
import pytest

from brimstone.call.input import windows
from brimstone.call.pipeline import call_methylation
from brimstone.call.sinks import genotypes
from brimstone.genome.reference import load_reference
from brimstone.genotypes.fingerprint import Fingerprint, fingerprint_beside, is_in_tiles
from tests.call.made_up import library, ragged_library, random_bases, write_alignments, write_fasta

ALIKE = {True: "CT", False: "GA"}


def slow_pileup(bam, bases):
    """Mismatches by position, strand and base, and depth by position and strand."""
    mismatches, depth = Counter(), Counter()
    reads = [it for it in pysam.AlignmentFile(bam) if it.is_mapped and it.query_length >= 16]
    mates = {(it.query_name, it.is_read2): it for it in reads}
    for read in reads:
        top, mate = read.get_tag("XG") == "CT", mates.get((read.query_name, not read.is_read2))
        follows = mate and (mate.reference_start, mate.is_read2) < (
            read.reference_start,
            read.is_read2,
        )
        read.cigartuples = [it for it in read.cigartuples if it[0] != pysam.CPAD]
        for query, at in read.get_aligned_pairs(matches_only=True):
            if at < len(bases) and not (follows and at < mate.reference_end):
                seen, ref = read.query_sequence[query], bases[at]
                depth[at, 1 - top] += 1
                if seen not in (ref, "=") and ref != "N" and {seen, ref} != set(ALIKE[top]):
                    kind = "ACGTN".index(seen) if read.query_qualities[query] >= 15 else 4
                    mismatches[at, 1 - top, kind] += 1
    return mismatches, depth


def genotyped(folder, bases, reads, **options):
    fasta = write_fasta(folder / "g.fa", {"chr1": bases})
    bam = write_alignments(folder / "a.bam", {"chr1": bases}, reads)
    call_methylation(fasta, bam, output=folder / "a.cov", genotypes=folder / "g.parquet", **options)
    return load_reference(fasta), bam, Fingerprint.read(fingerprint_beside(folder / "g.parquet"))


def test_the_fingerprint_is_the_pileup(tmp_path):
    bases = random_bases(17_000, 1)  # across the end of a tile
    reads = ragged_library({"chr1": bases}, 3000, seed=2)
    reads = [it for it in reads if not it.flag & 0xF00]
    reference, bam, fingerprint = genotyped(tmp_path, bases, reads, no_filters=True)
    pileup = fingerprint.pileup(reference.starts[0] + np.arange(len(bases)))
    mismatches, depth = slow_pileup(bam, bases)
    assert len(mismatches) > 100
    assert {
        tuple(at): pileup.mismatches[*at] for at in np.argwhere(pileup.mismatches)
    } == mismatches
    assert {tuple(at): pileup.depth[*at] for at in np.argwhere(pileup.depth)} == depth


@pytest.fixture(scope="module")
def diploid():
    """A reference, reads of a donor, and each variant's position, base and copies."""
    rng, bases = random.Random(3), random_bases(70_000, 3)
    truth = {
        at: (rng.choice("ACGT".replace(bases[at], "")), rng.choice([1, 1, 2]))
        for at in range(500, 69_500, 500)
    }
    reads = []
    for copy in (1, 2):
        own = "".join(
            truth[at][0] if truth.get(at, (0, 0))[1] >= copy else base
            for at, base in enumerate(bases)
        )
        reads += [it.but(name=f"{it.name}.{copy}") for it in library(own, 14_000, seed=copy)]
    return bases, reads, truth


def test_every_kind_of_substitution_gets_its_genotype_and_conversion_makes_none(tmp_path, diploid):
    bases, reads, truth = diploid
    genotyped(tmp_path, bases, reads, vcf=tmp_path / "liver.vcf.gz")
    found = {
        it.start: (it.alts[0], sum(it.samples["liver"]["GT"]))
        for it in pysam.VariantFile(tmp_path / "liver.vcf.gz")
    }
    assert found == truth
    assert len({(bases[at], alt) for at, (alt, _) in truth.items()}) == 12


def test_windows_threads_and_thinning_change_no_genotype(tmp_path, diploid, monkeypatch):
    *_, whole = genotyped(tmp_path, *diploid[:2], threads=1)
    variants = pl.read_parquet(tmp_path / "g.parquet")
    monkeypatch.setattr(windows, "WINDOW_RECORDS", 1000)
    monkeypatch.setattr(genotypes, "MOST_EVENTS", 60_000)
    *_, thin = genotyped(tmp_path, *diploid[:2], threads=3)
    assert pl.read_parquet(tmp_path / "g.parquet").equals(variants)
    kept = is_in_tiles(whole.events >> 8, thin.thinning)
    assert 0 < kept.mean() < 1
    assert np.array_equal([thin.events, thin.counts], [whole.events[kept], whole.counts[kept]])


def test_colon_has_the_heterozygous_sites_of_bis_snp(tmp_path, real_data):
    fasta = tmp_path / "g.fa"
    fasta.write_bytes((real_data / "colon/reference.fa").read_bytes())
    found = []
    for theirs in sorted((real_data / "genotypes").glob("*.bissnp.vcf")):
        bam = real_data / "colon" / theirs.name.replace("bissnp.vcf", "bismark.bam")
        call_methylation(fasta, bam, output=tmp_path / "a.cov", vcf=tmp_path / "a.vcf", threads=1)
        ours = {
            it.pos for it in pysam.VariantFile(tmp_path / "a.vcf") if it.samples[0]["GT"] == (0, 1)
        }
        rows = [line.split("\t") for line in theirs.read_text().splitlines() if line[0] != "#"]
        depths = {
            int(it[1]): int(re.search(r"DP=(\d+)", it[7])[1]) for it in rows if it[9][:3] == "0/1"
        }
        found += [at in ours for at, depth in depths.items() if depth >= 10]
    assert len(found) > 200
    assert np.mean(found) >= 0.85
