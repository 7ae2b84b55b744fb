import polars as pl
import pytest

from brimstone.simulate.counts import simulate_counts
from brimstone.simulate.study import simulate_study
from brimstone.workflow.run import run_study

MARKUP = "<script>"
MARKUP_GROUP = '<img src=x onerror="alert(1)"> $5 & $6'


@pytest.fixture(scope="session")
def reads_run(tmp_path_factory):
    """A run from reads with end-repair bias, genes, and markup in the names."""
    folder = tmp_path_factory.mktemp("reads")
    made = simulate_study(
        folder / "in",
        length=100_000,
        samples=(2, 2),
        dmrs=6,
        dmr_length=(500, 1500),
        difference=(0.4, 0.6),
        depth=15,
        variation=0.1,
        end_repair=8,
    )
    sheet = pl.read_csv(made.sheet)
    sheet[0, "sample"] = MARKUP
    sheet.with_columns(pl.col("group").replace("case", MARKUP_GROUP)).write_csv(made.sheet)
    genes = folder / "genes.bed"
    genes.write_text(
        "".join(
            f"{chrom}\t{start}\t{end + 500}\t<b>GENE{number}</b>\t0\t{'+-'[number % 2]}\n"
            for number, (chrom, start, end, *_) in enumerate(made.dmrs.iter_rows())
        )
    )
    return run_study(made.sheet, reference=made.reference, genes=genes, output=folder / "out")


@pytest.fixture(scope="session")
def counts_study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counts") / "in"
    return simulate_counts(folder, length=200_000, dmrs=3, difference=(0.5, 0.6), format="store")
