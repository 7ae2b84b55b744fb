import polars as pl
import pytest
from click.testing import CliRunner

from brimstone.cli.main import brimstone


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(line, exit_code=0):
        result = CliRunner().invoke(brimstone, line.split(), catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.output

    return invoke


def scores(path):
    assert path.with_suffix(".png").exists()
    return pl.read_csv(path, separator="\t", null_values="NA")


def test_simulated_reads_through_align_and_call(run, tmp_path):
    run("simulate genome --length 80k -o genome.fa")
    run("simulate reads genome.fa --depth 20 --library non-directional -o sim")
    run("align genome.fa sim/reads_1.fq.gz sim/reads_2.fq.gz -o reads.bam")
    run("call genome.fa reads.bam -o calls.cov.gz")
    run(
        "evaluate placements reads.bam -o placed.tsv "
        "--reads sim/reads_1.fq.gz --reads sim/reads_2.fq.gz"
    )
    assert scores(tmp_path / "placed.tsv")["placed_1e-3"].item() > 0.99
    run("evaluate levels calls.cov.gz --truth sim/levels.tsv.gz -o levels.tsv")
    assert abs(scores(tmp_path / "levels.tsv")["CG_bias"].item()) < 0.02


def test_two_lists_of_dmrs_side_by_side(run, tmp_path):
    run("simulate counts --length 0.5M --depth 60 --difference 0.3 0.5 -o study")
    truth = (tmp_path / "study/truth.bed").read_text().splitlines(keepends=True)
    (tmp_path / "half.bed").write_text("".join(truth[::2]))
    run("evaluate dmrs study/truth.bed half.bed --truth study/truth.bed -o scores.tsv")
    found = scores(tmp_path / "scores.tsv")["tool", "top_overlap_99"]
    assert found.rows() == [("truth.bed", 20), ("half.bed", 10)]

    tiles = (f"chr1\t{start}\t{start + 1000}\n" for start in range(0, 300_000, 1000))
    (tmp_path / "tiles.bed").write_text("".join(tiles))
    run("evaluate roc study/truth.bed --gold study/samples.csv --regions tiles.bed -o roc.tsv")
    assert scores(tmp_path / "roc.tsv")["mean_difference_sensitivity_at_95"].item() > 0.7


def test_every_call_is_false_in_a_study_with_no_dmrs(run, tmp_path):
    run("simulate counts --length 10k --dmrs 0 -o study")
    (tmp_path / "dmrs.tsv").write_text("chrom\tstart\tend\tqvalue\nchr1\t0\t900\t0.01\n")
    run(f"evaluate dmrs dmrs.tsv --truth study/truth.bed --top {10**20} -o scores.tsv")
    assert scores(tmp_path / "scores.tsv")["true_dmrs", "q05_false_calls"].row(0) == (0, 1)


def test_a_side_table_never_replaces_an_input(run, tmp_path):
    (tmp_path / "out.ranks.tsv").write_text("chr1\t0\t9\n")
    assert "also an input" in run("evaluate dmrs out.ranks.tsv --truth out.ranks.tsv -o out.tsv", 1)
    assert [path.name for path in tmp_path.iterdir()] == ["out.ranks.tsv"]
