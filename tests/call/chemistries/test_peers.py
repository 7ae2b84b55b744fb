"""Public files, against the answers of asTair, modkit and minimod."""

import polars as pl
import pysam
import pytest


def table(path, **options):
    return pl.read_csv(path, separator="\t", infer_schema_length=None, **options)


def write_sparse_fasta(path, contig, letters):
    bases = bytearray(b"N" * (max(letters) + 10))
    for at, letter in letters.items():
        bases[at] = ord(letter)
    path.write_bytes(b">%b\n%b\n" % (contig.encode(), bases))
    return path


def fasta_from_kmers(extract, path):
    calls = table(extract).filter(pl.col("ref_position") >= 0)
    kmers = calls.select("ref_position", "ref_kmer").unique().rows()
    letters = {at + step: it for at, kmer in kmers for step, it in enumerate(kmer.upper(), -2)}
    return write_sparse_fasta(path, "chr22", letters)


@pytest.mark.parametrize(
    ("name", "fasta"),
    [("taps_chr10", "reference.fa"), ("small_real_taps_lambda_mCtoT", "lambda_phage.fa")],
)
def test_taps_counts_are_astairs(real_data, call_files, name, fasta):
    folder = real_data / "taps"
    rows = table(folder / f"{name}.astair.mods.gz").select("#CHROM", "START", "MOD", "UNMOD").rows()
    theirs = {(contig, at): tuple(calls) for contig, at, *calls in rows if any(calls)}
    options = {"no_filters": True, "contexts": "all", "proper_pairs": True}
    options |= {"overlap": "both", "min_base_quality": 20}  # asTair's own
    ours = call_files(folder / fasta, folder / f"{name}.bam", **options)
    # asTair leaves out a read's last base before a gap.
    with pysam.AlignmentFile(folder / f"{name}.bam") as bam:
        before_gaps = {end - 1 for read in bam for _, end in read.get_blocks()[:-1]}
    sites = [it for it in theirs if it[1] not in before_gaps]
    assert [ours.counts.get(it) for it in sites] == [theirs[it] for it in sites]
    assert len(sites) > 0.97 * len(ours.counts)


def test_bisulfite_lambda_is_told_from_taps(real_data, call_files):
    folder = real_data / "taps"
    result = call_files(folder / "lambda_phage.fa", folder / "small_real_wgbs_lambda_CtoT.bam")
    assert result.summary.chemistry == "bisulfite"


@pytest.mark.parametrize(("modification", "codes"), [("5mC", "m"), ("5hmC", "h"), ("both", "mh")])
def test_nanopore_counts_are_modkits(real_data, call_files, tmp_path, modification, codes):
    stem = real_data / "long-reads" / "dna_5mCG_5hmCG_mm_chr22"
    fasta = fasta_from_kmers(f"{stem}.mk.extract.bed.gz", tmp_path / "genome.fa")
    rows = table(f"{stem}.mk.pileup.CG.bed.gz", has_header=False)
    rows = rows.select(at=pl.nth(1), code=pl.nth(3), valid=pl.nth(9), modified=pl.nth(11))
    rows = rows.filter(pl.col("code").is_in(list(codes))).group_by("at", "valid")
    theirs = {
        ("chr22", at): (modified, valid - modified)
        for at, valid, modified in rows.agg(pl.sum("modified")).rows()
    }
    options = {"modification": modification, "mod_threshold": 0.703125, "min_mapq": 0}
    assert call_files(fasta, f"{stem}.bam", **options).counts == theirs


@pytest.mark.parametrize("number", [1, 2])
def test_skipped_bases_count_as_in_modkit(real_data, call_files, number):
    folder = real_data / "long-reads"
    with pysam.FastxFile(folder / "reference.fa.gz") as fasta:
        bases = next(fasta).sequence.upper()
    calls = table(folder / f"modkit_extract_rc_5mC_{number}.tsv.gz")
    calls = calls.filter(pl.col("ref_position") >= 0, pl.col("call_prob") >= 0.8)
    rows = calls.group_by("ref_position", "ref_strand").agg(
        m=(pl.col("call_code") == "m").sum(), u=(pl.col("call_code") == "-").sum()
    )
    theirs = {
        ("chr1", at): tuple(counts)
        for at, strand, *counts in rows.rows()
        if bases[at] == ("C" if strand == "+" else "G") and "N" not in bases[at - 2 : at + 3]
    }
    options = {"no_filters": True, "contexts": "all", "mod_threshold": 0.8}
    ours = call_files(folder / "reference.fa.gz", folder / f"5mC_{number}_10reads.bam", **options)
    with pysam.AlignmentFile(folder / f"5mC_{number}_10reads.bam") as bam:
        ends = [end for read in bam for end in (read.reference_start, read.reference_end)]
    # The table lacks the first and last 100 bases of each read.
    sites = [it for it in {*ours.counts, *theirs} if min(abs(it[1] - end) for end in ends) > 150]
    sites = [it for it in sites if "N" not in bases[it[1] - 2 : it[1] + 3]]
    assert len(sites) > 1000
    assert [ours.counts.get(it) for it in sites] == [theirs.get(it) for it in sites]


def test_haplotypes_are_minimods(real_data, call_files, tmp_path):
    folder = real_data / "long-reads"
    with pysam.AlignmentFile(folder / "hap.bam") as bam:
        pairs = (it.get_aligned_pairs(matches_only=True, with_seq=True) for it in bam)
        letters = {at: letter.upper() for read in pairs for _, at, letter in read}
    fasta = write_sparse_fasta(tmp_path / "genome.fa", "chr1", letters)
    result = call_files(
        fasta, folder / "hap.bam", no_filters=True, mod_threshold=0.8, haplotypes=True
    )
    ours = table(result.output.with_suffix(".haplotypes.tsv.gz"))
    ours = ours.select("start", "haplotype", "methylated", n=pl.sum_horizontal("^.*methylated$"))
    theirs = table(folder / "hap.minimod-freq.tsv.gz").filter(pl.col("haplotype").is_in(["1", "2"]))
    theirs = theirs.select("start", pl.col("haplotype").cast(int), "n_mod", "n_called")
    assert set(ours.rows()) == set(theirs.rows())
