from collections import Counter

import pytest

from tests.call.made_up import library, random_bases, single


@pytest.mark.parametrize("span", [None, (3001, 9000)])
def test_breadth_is_the_share_of_the_genomes_or_the_targets_cpgs(call, bases, tmp_path, span):
    genome = {"chr1": bases, "chr2": random_bases(5000, 1), "lambda": random_bases(900, 2)}
    reads, options = library(bases, 800), {"pool_strands": True}
    cpgs = genome["chr1"].count("CG") + genome["chr2"].count("CG")
    if span:
        (bed := tmp_path / "panel.bed").write_text(f"chr1\t{span[0]}\t{span[1]}\n")
        options["targets"], cpgs = bed, bases[span[0] - 1 : span[1] + 1].count("CG")
    result = call(reads, genome, **options)
    depths = [sum(pair) for pair in result.counts.values()]
    assert result.summary.reference_cpgs == cpgs
    assert result.summary.breadth == {
        str(n): sum(it >= n for it in depths) / cpgs for n in (1, 5, 10)
    }
    assert call(reads, genome, min_depth=4, **options).summary.breadth == result.summary.breadth


def test_inserts_are_the_lengths_of_counted_pairs(call, bases):
    reads = library(bases, 300)
    lengths = Counter(
        str(max(a.start, b.start) + len(a.bases) - min(a.start, b.start))
        for a, b in zip(reads[::2], reads[1::2], strict=True)
    )
    assert call(reads, duplicates="keep").summary.inserts == lengths


def test_gc_bias_is_depth_relative_to_the_mean(call):
    poor, rich = "ACTGATTACA" * 1000, "GCCGATGCCA" * 1000
    bases = poor + "N" * 200 + rich
    starts = [*range(200, 9800, 10), *range(10_400, 20_000, 30)]
    reads = [single(bases, f"r{at}", at, at + 50) for at in starts]
    bias = call(reads, {"chr1": bases}).summary.gc_bias
    assert bias == pytest.approx({"30": 1.5, "70": 0.5}, abs=0.02)
