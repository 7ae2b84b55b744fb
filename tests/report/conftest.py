import numpy as np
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


@pytest.fixture(scope="session")
def paired_run(tmp_path_factory):
    """Hundreds of DMRs in pairs of samples, with a long gene that has short ones in its intron."""
    folder = tmp_path_factory.mktemp("paired")
    made = simulate_counts(
        folder / "in",
        length=4_000_000,
        dmrs=300,
        dmr_length=(300, 3000),
        difference=(0.25, 0.6),
        samples=(3, 3),
        paired=True,
        format="store",
    )
    short = [
        f"chr1\t{at}\t{at + 900}\tLONG{at}\t0\t-\t{at}\t{at}\t0\t1\t900,\t0,\n"
        for at in range(150_000, 900_000, 50_000)
    ]
    long = "chr1\t100000\t600000\tLONG\t0\t+\t100000\t100000\t0\t2\t500,500,\t0,499500,\n"
    (folder / "genes.bed").write_text("".join([long, *short]))
    return run_study(made.sheet, paired="pair", genes=folder / "genes.bed", output=folder / "out")


@pytest.fixture(scope="session")
def plant_run(tmp_path_factory):
    """Two contrasts in three contexts. Only `low` loses methylation, and only in the transposon."""
    folder, rng = tmp_path_factory.mktemp("plant"), np.random.default_rng(0)
    position = np.arange(1, 60_000, 7)
    context = np.array(["CG", "CHG", "CHH"])[np.arange(len(position)) % 3]
    inside = (position > 20_000) & (position <= 23_000)
    rows = ["sample,group,batch,age,counts"]
    for number, group in enumerate(["wt", "low", "same"] * 3):
        natural = np.select([context == "CG", context == "CHG"], [0.9, 0.6], 0.3)
        hits = rng.binomial(20, np.where(inside & (group != "low"), natural, 0.03))
        columns = {"chrom": "Chr1", "at": position, "strand": "+", "hits": hits, "rest": 20 - hits}
        triplets = pl.Series(context).replace({"CG": "CGA", "CHG": "CAG", "CHH": "CAT"})
        table = pl.DataFrame(columns | {"context": context, "bases": triplets})
        table.write_csv(folder / f"{number}.CX_report.txt", separator="\t", include_header=False)
        rows.append(f"s{number},{group},b{number // 3},{20 + number},{number}.CX_report.txt")
    (folder / "sheet.csv").write_text("\n".join(rows))
    (folder / "genes.gff3").write_text(
        "##gff-version 3\n"
        "Chr1\t.\tgene\t15001\t20500\t.\t+\t.\tID=g1;Name=FWA\n"
        "Chr1\t.\tmRNA\t15001\t20500\t.\t+\t.\tID=t1;Parent=g1\n"
        "Chr1\t.\texon\t15001\t20500\t.\t+\t.\tParent=t1\n"
        "Chr1\t.\ttransposable_element\t20001\t23000\t.\t-\t.\tID=te1\n"
    )
    return run_study(
        folder / "sheet.csv",
        context="all",
        contrast=[("same", "wt"), ("low", "wt")],
        genes=folder / "genes.gff3",
        output=folder / "out",
    )
