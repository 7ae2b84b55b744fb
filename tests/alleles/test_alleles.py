import random

import polars as pl
import pysam
import pytest

from brimstone import find_allelic_regions, plot_reads
from brimstone.alleles import patterns
from brimstone.call.input import windows
from tests.call.made_up import pair, random_bases, write_alignments, write_fasta

BASES = random_bases(60_000, 5, cpg_every=25)
CPGS = [at for at in range(len(BASES)) if BASES[at : at + 2] == "CG"]
# Two patterns: by allele, with no variant near, and unrelated to the variant that is there.
ALLELIC, NO_VARIANT, CELLS = 10_000, 20_000, 30_000
# Here CpGs are 50% methylated, and variants destroy two of them or look like conversion.
DESTROYED, IMITATED = 40_000, 50_000
WIDTH = 500


def inside(start, at):
    return start <= at < start + WIDTH


def plain(letter, start):
    """The next such base that is in no CpG."""
    return next(
        at
        for at in range(start, start + 200)
        if BASES[at] == letter and "CG" not in BASES[at - 1 : at + 2]
    )


VARIANTS = {plain("A", it + WIDTH // 2): "T" for it in (ALLELIC, CELLS)}
VARIANTS |= dict.fromkeys([at for at in CPGS if at > DESTROYED][:2], "T") | {
    plain("C", IMITATED): "T"
}


def sequenced(tagged=False):
    rng, reads = random.Random(1), []
    other = "".join(VARIANTS.get(at, base) for at, base in enumerate(BASES))
    for number in range(12_000):
        start, allele, cell = rng.randrange(len(BASES) - 250), number % 2, rng.random() < 0.5

        def methylated(at, allele=allele, cell=cell):
            if inside(ALLELIC, at) or inside(NO_VARIANT, at) or inside(CELLS, at):
                return rng.random() < (0.85 if (cell if inside(CELLS, at) else allele) else 0.15)
            return rng.random() < (0.5 if at > DESTROYED - 2000 else 0.8)

        top, bases = rng.random() < 0.5, other if allele and not tagged else BASES
        tags = {"HP": f"i:{2 - allele}", "PS": "i:1"} if tagged else {}
        mates = pair(bases, f"r{number}", start, start + 200, top, methylated, length=100)
        reads += [it.but(tags=it.tags | tags) for it in mates]
    return reads


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alleles")
    genome = {"chr1": BASES}
    return write_fasta(folder / "g.fa", genome), write_alignments(
        folder / "a.bam", genome, sequenced()
    )


def kinds(regions):
    found = regions.filter(pl.col("qvalue") <= 0.05)
    return sorted(
        (round(row["start"] + row["end"], -4) // 2, row["evidence"]) for row in found.to_dicts()
    )


def test_only_alleles_make_regions_and_two_patterns_are_labelled_apart(brimstone, files, tmp_path):
    brimstone("alleles", *files, "-o", tmp_path / "a.tsv")
    regions = pl.read_csv(tmp_path / "a.tsv", separator="\t", null_values="NA")
    assert regions.columns[:5] == ["chrom", "start", "end", "difference", "qvalue"]
    assert regions["qvalue"].is_sorted()
    assert kinds(regions) == [(ALLELIC, "alleles"), (NO_VARIANT, "patterns")]
    best = regions.filter(evidence="alleles").row(0, named=True)
    assert best["difference"] == pytest.approx(0.7, abs=0.12)
    assert best["methylated_allele"] == f"T at {min(VARIANTS) + 1}"


def test_parts_windows_and_threads_change_no_region(files, monkeypatch):
    monkeypatch.setattr(windows, "WINDOW_RECORDS", 3000)
    monkeypatch.setattr(patterns, "CALLS_IN_A_PART", 30_000)
    assert kinds(find_allelic_regions(*files, threads=3)) == [
        (ALLELIC, "alleles"),
        (NO_VARIANT, "patterns"),
    ]


def test_haplotype_tags_sort_the_fragments(files, tmp_path):
    bam = write_alignments(tmp_path / "a.bam", {"chr1": BASES}, sequenced(tagged=True))
    regions = find_allelic_regions(files[0], bam)
    assert kinds(regions) == [(ALLELIC, "alleles"), (NO_VARIANT, "alleles")]
    assert regions["methylated_allele"].head(2).to_list() == ["HP 1", "HP 1"]


def test_a_vcf_stands_in_for_the_variants_of_the_reads(brimstone, files, tmp_path):
    at = min(VARIANTS)
    (tmp_path / "v.vcf").write_text(
        '##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tmine\tother\n"
        f"1\t{at + 1}\t.\tA\tG,T\t.\tPASS\t.\tGT\t2|0\t./.\n"
    )
    found = {
        it: find_allelic_regions(*files, variants=tmp_path / "v.vcf", sample=it)
        for it in ("mine", "other")
    }
    assert kinds(found["mine"])[0] == (ALLELIC, "alleles")
    assert found["mine"].filter(evidence="alleles")["methylated_allele"][0] == f"T at {at + 1}"
    assert kinds(found["other"]) == [(it, "patterns") for it in (ALLELIC, NO_VARIANT, CELLS)]
    refused = brimstone(
        "alleles", *files, "-o", tmp_path / "a.tsv", "--variants", tmp_path / "v.vcf", fails=True
    )
    assert "--sample" in refused.stderr


def test_the_figure_has_a_panel_for_each_allele(files, tmp_path):
    place, numbers = f"1:{ALLELIC + 1}-{ALLELIC + WIDTH}", tmp_path / "calls.tsv"
    figure = plot_reads(files[1], place, reference=files[0], numbers=numbers)
    names, levels = zip(
        *(it.get_title("left").split("%")[0].split(": ") for it in figure.axes), strict=True
    )
    assert names == (f"A at {min(VARIANTS) + 1}", f"T at {min(VARIANTS) + 1}", "Allele not known")
    assert list(map(int, levels)) == pytest.approx([15, 85, 50], abs=12)
    alleles = pl.read_csv(numbers, separator="\t", null_values="NA")["allele"]
    assert set(alleles) == {*names[:2], None}


def test_peg3_is_found_in_nanopore_reads(real_data, tmp_path):
    bam, bases = real_data / "long-reads/peg3.bam", bytearray(b"N" * 6_900_000)
    for read in pysam.AlignmentFile(bam):
        bases[read.reference_start : read.reference_end] = (
            read.get_reference_sequence().upper().encode()
        )
    fasta = write_fasta(tmp_path / "g.fa", {"chr7": bases.decode()})
    best = find_allelic_regions(fasta, bam).row(0, named=True)
    assert best["start"] < 6_730_400 < best["end"]  # the gene's start in mm10
    assert best["qvalue"] <= 0.05
    assert best["difference"] > 0.5
