import random

import polars as pl
import pytest

from brimstone.call.pipeline import variants_path
from brimstone.core.errors import InputError
from tests.call.made_up import library, single

VCF_HEADER = """##fileformat=VCFv4.2
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tdonor
"""


@pytest.fixture(scope="module")
def cpg(bases):
    return bases.index("CG", 150)


def cover(bases, changed, depth=8, carriers=8, strands=(True, False)):
    return [
        single(changed if n < carriers else bases, f"r{n}{top}", 100 + n, 220 + n, top)
        for n in range(depth)
        for top in strands
    ]


def mutate(bases, position, base):
    return bases[:position] + base + bases[position + 1 :]


@pytest.mark.parametrize("carriers", [8, 4])
@pytest.mark.parametrize(
    ("offset", "base", "reason"), [(0, "T", "C to T"), (1, "A", "C to T"), (0, "A", "C to A or G")]
)
def test_a_changed_cpg_is_left_out_on_both_strands(
    call, bases, cpg, carriers, offset, base, reason
):
    reads = cover(bases, mutate(bases, cpg + offset, base), carriers=carriers)
    result, unfiltered = call(reads), call(reads, variant_filter=False)
    assert {at for _, at in unfiltered.counts.keys() - result.counts.keys()} <= {cpg, cpg + 1}
    assert result.at(cpg) is result.at(cpg + 1) is None
    listed = pl.read_csv(variants_path(result.output), separator="\t")
    reasons = dict(listed.select("start", "reason").iter_rows())
    assert reasons == {cpg + offset: reason, cpg + 1 - offset: "variant on the other strand"}
    assert result.summary.variants == {"reads": 1, "vcf": 0}


def test_one_strand_alone_shows_a_change_of_the_g(call, bases, cpg):
    assert call(cover(bases, mutate(bases, cpg + 1, "A"), strands=[True])).at(cpg) is None


def test_a_cut_inside_the_cpg_changes_nothing(call, bases, cpg, small_batches):
    small_batches(1, 1000)
    changed = mutate(bases, cpg + 1, "A")
    reads = [single(bases, f"e{n}", cpg - n, cpg + 1) for n in range(20, 24)]
    reads += [single(bases, f"c{n}", cpg, cpg + 1) for n in range(2)]
    reads += [single(changed, f"g{n}", cpg + 1, cpg + 30) for n in range(4)]
    assert call(reads, duplicates="keep").at(cpg) is None


@pytest.mark.parametrize(("depth", "errors"), [(1, 1), (12, 1), (20, 2), (45, 4)])
def test_a_few_errors_are_no_variant(call, bases, cpg, depth, errors):
    assert call(cover(bases, mutate(bases, cpg, "T"), depth, errors)).at(cpg)


def test_noisy_reads_cost_hardly_any_cpg(call, bases):
    chance, reads = random.Random(0), []
    for read in library(bases, 3000):
        qualities = chance.choices("+5I", (1, 2, 7), k=len(read.bases))
        wrong = [chance.random() < 10 ** ((33 - ord(it)) / 10) for it in qualities]
        letters = (
            chance.choice("ACGT") if it else base
            for base, it in zip(read.bases, wrong, strict=True)
        )
        reads.append(read.but(bases="".join(letters), qualities="".join(qualities)))
    assert call(reads).summary.variants["reads"] <= 0.001 * bases.count("CG")


@pytest.mark.parametrize(
    ("record", "dropped"),
    [
        ("1\t{g}\t.\tG\tA\t.\tPASS\t.\tGT\t0/1", True),
        ("chr1\t{c}\t.\tCG\tC\t.\t.\t.\tGT\t./1", True),
        ("chr1\t{c}\t.\tC\tT\t.\t.\t.\tGT\t./.", False),
        ("chr1\t{c}\t.\tC\tCA\t.\t.\t.\tGT\t0/1", True),
        ("chr1\t{c}\t.\tC\tT\t.\tPASS\t.\tGT\t0/0", False),
        ("chr1\t{c}\t.\tC\tT\t.\tLowQual\t.\tGT\t1/1", False),
        ("chr1\t{c}\t.\tC\t<NON_REF>\t.\t.\t.\tGT\t./.", False),
    ],
)
def test_a_vcf_adds_known_variants(call, bases, cpg, tmp_path, record, dropped):
    vcf = tmp_path / "known.vcf"
    vcf.write_text(VCF_HEADER + record.format(c=cpg + 1, g=cpg + 2) + "\n")
    result = call(cover(bases, bases), known_variants=vcf)
    assert (result.at(cpg) is None, result.at(cpg + 1) is None) == (dropped, dropped)
    assert result.summary.variants["vcf"] == dropped


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VCF_HEADER + "chr1\t{g}\t.\tC\tT\t.\t.\t.\tGT\t0/1\n", "same genome build"),
        (VCF_HEADER + "chr9\t5\t.\tC\tT\t.\t.\t.\tGT\t0/1\n", "same genome build"),
        (
            VCF_HEADER + "chr1\t{g}\t.\tG\tT\t.\t.\t.\tGT\t0/1\nchr1\tx\t.\n",
            "parse the position 'x'",
        ),
        ("chr1\t5\t6\n", "can't be read as VCF"),
    ],
)
def test_a_foreign_vcf_is_refused(call, bases, cpg, tmp_path, text, message):
    vcf = tmp_path / "known.vcf"
    vcf.write_text(text.format(g=cpg + 2))
    with pytest.raises(InputError, match=message):
        call(cover(bases, bases), known_variants=vcf)
