import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_ind

from brimstone.core.errors import InputError, OptionError
from brimstone.evaluate.dmrs import evaluate_dmrs
from brimstone.evaluate.levels import evaluate_levels
from brimstone.evaluate.placements import evaluate_placements
from brimstone.evaluate.roc import evaluate_roc, gold_standard, label_regions
from brimstone.formats.regions import read_regions
from brimstone.simulate.counts import simulate_counts


@pytest.fixture
def table(tmp_path):
    """Writes rows whose cells are separated by spaces as a file with tabs."""

    def write(name, *rows):
        (tmp_path / name).write_text("".join(row.replace(" ", "\t") + "\n" for row in rows))
        return tmp_path / name

    return write


def sam(table, *records):
    rows = [
        f"{serial}|0|c|1|100-150|300-350|{strand}/1 {flag} {chrom} {start + 1} {mapq} 50M * 0 0 * *"
        for serial, (strand, flag, chrom, start, mapq) in enumerate(records)
    ]
    return table("reads.sam", "@SQ SN:c|1 LN:999", "@SQ SN:d LN:999", *rows)


def test_placements(table):
    alignments = sam(
        table,
        ("OT", 0x41, "c|1", 100, 60),
        ("OT", 0x81, "c|1", 325, 60),  # right by half
        ("CTOT", 0x81, "c|1", 100, 40),  # with Bismark's flags
        ("OT", 0x81, "c|1", 100, 30),  # at its mate's place
        ("OT", 0x41, "c|1", 126, 3),
        ("OT", 0x41, "d", 100, 3),
        ("OT", 0x141, "d", 100, 60),
        ("OT", 0x45, "d", 100, 0),
    )
    summary, tables = evaluate_placements(alignments, 10)
    assert (summary["aligned"], summary["right"], summary["placed_1e-3"]) == pytest.approx(
        (0.6, 0.3, 0.3)
    )
    assert summary["wrong_at_q20"] == 0.25
    assert tables["mapq"]["mapq", "reads", "wrong"].rows() == [
        (60, 2, 0),
        (40, 1, 0),
        (30, 1, 1),
        (3, 2, 2),
    ]
    with pytest.raises(OptionError, match="each mate"):
        evaluate_placements(alignments, [table("one.fq", "@r", "A", "+", "I")])


def test_colour_reads_are_counted(table):
    qual = table("reads.qual", ">a", "9 9", ">b", "9 9")
    csfasta = table("reads.csfasta", ">a", "T01", ">b", "T23")
    for files in ([csfasta], [csfasta, qual]):
        assert evaluate_placements(sam(table), files).summary["reads"] == 2


def test_alignments_with_no_reads_or_with_other_reads(table):
    assert evaluate_placements(sam(table), 10).summary["placed_1e-3"] == 0
    with pytest.raises(InputError, match="where it came from"):
        evaluate_placements(table("real.sam", "@SQ SN:d LN:99", "SRR1.1 0 d 1 9 5M * 0 0 * *"), 1)
    with pytest.raises(InputError, match="SAM or BAM"):
        evaluate_placements(table("text.bam", "hello"), 1)


@pytest.fixture
def true_levels(table):
    return table(
        "levels.tsv",
        "chrom start strand context level copies",
        *("chr1 10 + CG 1 2", "chr1 11 - CG 0.5 2", "chr1 20 + CG 0 2", "chr1 21 - CG 0 2"),
        *("chr1 30 + CG 1 2", "chr1 31 - CG 1 2", "chr1 40 + CG 1 0", "chr1 41 - CG 1 0"),
        "chr1 50 + CHH 0.1 2",
    )


def test_levels_by_strand(table, true_levels):
    rows = ("1 11 11 80 8 2", "1 12 12 0 0 1", "1 21 21 20 1 4", "1 41 41 0 0 9")
    summary, tables = evaluate_levels(table("calls.cov", *rows), true_levels)
    expected = {
        "covered": 0.5,
        "mean_depth": 6.25,
        "tpr": 0.25,
        "fdr": 0.5,
        "bias": 0,
        "rmse": 0.2,
        "wrong_at_variants": 0.5,
    }
    assert summary == pytest.approx({f"CG_{name}": value for name, value in expected.items()})
    assert tables["depths"]["least_depth", "sites", "false_positives"].rows()[-1] == (10, 1, 0)
    assert tables["errors"]["error"].to_list() == pytest.approx([-0.5, -0.2, 0.2])


def test_levels_of_pooled_strands_meet_the_mean_of_the_two(table, true_levels):
    calls = table("pooled.bedGraph", "chr1 10 12 75 6 2", "chr1 20 22 0 0 8", "chr1 30 32 100 8 0")
    summary = evaluate_levels(calls, true_levels).summary
    assert (summary["CG_rmse"], summary["CG_tpr"], summary["CG_fdr"]) == (0, 1, 0)
    with pytest.raises(InputError, match="true levels"):
        evaluate_levels(calls, calls)


def test_dmrs_by_reciprocal_overlap_direction_and_rank(table):
    truth = table(
        "truth.bed",
        "chr1 0 1000 0.3",
        "chr1 2000 3000 -0.3",
        "chr1 5000 6000 0.3",
        "chr2 0 1000 0.3",
    )
    calls = table(
        "calls.tsv",
        "chrom start end difference qvalue",
        "1 0 995 0.2 0.001",
        "1 2000 2990 -0.2 0.001",  # not more than 99%
        "1 0 100 0.2 0.001",  # a piece of the first
        "1 5000 6000 -0.2 0.04",  # the wrong way
        "2 0 2000 0.2 0.5",  # not more than half its own length
    )
    summary, tables = evaluate_dmrs(calls, truth)
    assert [
        summary[f"top_{it}"] for it in ("touched", "overlap_50", "overlap_90", "overlap_99")
    ] == [3, 2, 2, 1]
    assert summary["recall_touched"] == 0.5
    assert (summary["q05_calls"], summary["q05_fdr"]) == (4, 1 / 3)
    assert tables["true_dmrs"]["rank_touched"].to_list() == [1, 2, None, 5]
    assert evaluate_dmrs(calls, truth, top=1).summary["top_touched"] == 1


def test_empty_lists_of_dmrs_and_foreign_contigs(table):
    truth = table("truth.bed", "chr1 0 1000 0.3")
    empty = table("none.tsv", "chrom start end difference qvalue")
    assert evaluate_dmrs(empty, truth).summary["recall_touched"] == 0
    assert evaluate_dmrs(truth, empty).tables["ranks"]["false_calls"].to_list() == [1]
    with pytest.raises(InputError, match="none of its contigs"):
        evaluate_dmrs(table("other.bed", "scaffold9 0 5"), truth)


@pytest.mark.parametrize(
    "rows",
    [
        ("chrom start end difference", "X 10 20 -0.5"),
        ('"chr","start","end","n","areaStat","meanDiff"', '"X",11,20,3,-9,-0.5'),
        ("seqnames start end width beta qval", "X 11 20 10 -0.5 0.1"),
        ("diff End Start Chr", "-0.5 20 10 X"),
        ("X 10 20 DOWN 33.2",),
    ],
)
def test_other_tools_tables(table, rows):
    regions = read_regions(table("dmrs", *rows))
    assert regions.select("chrom", "start", "end", pl.col("difference").sign()).rows() == [
        ("X", 10, 20, -1)
    ]


def test_a_table_of_dmrs_that_lacks_a_column(table):
    with pytest.raises(InputError, match="'end'"):
        read_regions(table("dmrs.tsv", "chrom start difference", "X 10 0.5"))


def test_both_definitions_of_the_gold_standard():
    apart, alike = [0.1, 0.12, 0.14, 0.6, 0.62, 0.64], [0.5, 0.4, 0.6, 0.52, 0.41, 0.6]
    levels = np.array([apart, alike, [0.1, 0.1, 0.2, 0.1, 0.9, 0.9], apart, apart, apart])
    sites = np.full(levels.shape, 5)
    sites[3, 0], sites[4, :2], sites[5, 0] = 4, 4, 3
    gold = label_regions(levels, sites, np.arange(6) >= 3)
    assert gold["mean_difference"].to_list() == [
        "positive",
        "negative",
        "positive",
        "positive",
        None,
        "positive",
    ]
    assert gold["welch"].to_list() == ["positive", "negative", None, "positive", "positive", None]
    assert gold["pvalue"][2] == pytest.approx(
        ttest_ind(levels[2, :3], levels[2, 3:], equal_var=False).pvalue
    )


def test_roc_of_the_true_dmrs_and_of_their_opposites(tmp_path):
    made = simulate_counts(tmp_path, length=500_000, depth=80, difference=(0.4, 0.5), variation=0.1)
    neighbours = made.dmrs.with_columns(start=pl.col("end"), end=pl.col("end") + 1500)
    gold = gold_standard(made.sheet, pl.concat([made.dmrs, neighbours]))
    assert gold["difference"][:20].to_numpy() == pytest.approx(
        made.dmrs["difference"].to_numpy(), abs=0.06
    )
    summary = evaluate_roc(made.dmrs, gold).summary
    assert summary["mean_difference_sensitivity_at_95"] > 0.9 < summary["welch_sensitivity_at_95"]
    opposite = made.dmrs.with_columns(-pl.col("difference"))
    assert evaluate_roc(opposite, gold).summary["mean_difference_sensitivity_at_95"] == 0
    with pytest.raises(InputError, match="--min-depth"):
        gold_standard(made.sheet, made.dmrs, min_depth=1000)
