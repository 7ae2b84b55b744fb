"""BSmooth beside the R package bsseq: agreement, time and memory.

    python -m benchmarks.bsseq_peer SHEET FOLDER

The sheet lists Bismark coverage files with merged strands, of two groups of equal size, the control
first. R's results stay in FOLDER, and are used again.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import BRIMSTONE, Cost, measure, peer
from brimstone.core.files import scratch_folder
from brimstone.counts.opening import open_cohort
from brimstone.counts.sites import SiteCounts
from brimstone.dmr.find import analyse_study
from brimstone.smooth.curve import fit_curve
from brimstone.smooth.settings import SmoothSettings
from brimstone.study.samples import Study
from brimstone.study.sheet import read_sheet

SCRIPT = Path(__file__).with_name("bsseq.R")
# Our options for each table of regions that the script writes, and for its table of blocks.
ANALYSES = {
    "same": ({"blocks": True}, "blocks"),
    "paired": ({"paired": "order"}, None),
    "control": ({"variance": "control"}, None),
    "cancer": ({"cancer": True}, "cancer_blocks"),
}


def read_table(folder: Path, name: str) -> pl.DataFrame:
    text = {"chrom": pl.String, "chr": pl.String}
    path = folder / f"{name}.tsv"
    return pl.read_csv(path, separator="\t", schema_overrides=text, infer_schema_length=None)


def load_counts(study: Study) -> list[SiteCounts]:
    with scratch_folder() as scratch:
        cohort = open_cohort({it.name: it.counts for it in study.samples}, scratch=scratch)
        return [cohort.load(chrom) for chrom in cohort.contigs]


def smooth_all(contigs: list[SiteCounts], settings: SmoothSettings) -> list[np.ndarray]:
    """For each contig, sites by samples."""
    return [
        np.column_stack(
            [
                fit_curve(it.position, methylated, coverage, settings).levels(it.position)
                for methylated, coverage in zip(it.methylated.T, it.coverage.T, strict=True)
            ]
        )
        for it in contigs
    ]


def close_levels(study: Study, folder: Path) -> dict[str, float]:
    """The shares of bsseq's smoothed levels that ours are within 0.001 of."""
    contigs, shares = load_counts(study), {}
    sites = pl.concat(pl.DataFrame({"chrom": it.chrom, "start": it.position}) for it in contigs)
    for name, window in {"levels": (70, 1000), "wide_levels": (500, 20_000)}.items():
        theirs = read_table(folder, name)
        aligned = sites.join(theirs, ["chrom", "start"], "left", maintain_order="left")
        ours = np.vstack(smooth_all(contigs, SmoothSettings(*window)))
        close = np.abs(ours - aligned[:, 2:].to_numpy()) <= 0.001
        shares[name] = close.sum() / theirs[:, 2:].count().to_numpy().sum()
    return shares


def matched_regions(study: Study, folder: Path) -> dict[str, pl.DataFrame]:
    """Each analysis's regions from both programs, joined where they are identical."""
    groups = [it.group for it in study.samples]
    samples = [
        replace(it, columns={"order": f"pair{groups[:place].count(it.group)}"})
        for place, it in enumerate(study.samples)
    ]
    tables = {}
    for name, (options, blocks) in ANALYSES.items():
        result = analyse_study(replace(study, samples=samples), method="bsmooth", **options)
        tables |= {name: result.regions} | ({blocks: result.blocks} if blocks else {})
    return {
        name: ours.with_columns(pl.col("start") + 1, pl.col("end") - 1).join(
            read_table(folder, name).rename({"chr": "chrom"}), ["chrom", "start", "end"], "full"
        )
        for name, ours in tables.items()
    }


def identical_share(matched: pl.DataFrame) -> float:
    return matched.drop_nulls(["sites", "n"]).height / matched.height


def print_costs(sheet: Path, folder: Path) -> None:
    record = folder / "cost.json"
    if not record.exists():
        cost = measure(peer("Rscript"), SCRIPT, sheet, folder)
        smoothing = float((folder / "smoothing_seconds.txt").read_text())
        record.write_text(json.dumps([smoothing, *cost]))
    their_smoothing, *theirs = json.loads(record.read_text())
    command = ("dmr", sheet, "-o", folder / "ours.tsv", "--method", "bsmooth", "-t", 1)
    measure(*BRIMSTONE, *command)  # compiles
    print(f"bsseq: {Cost(*theirs)}\nbrimstone: {measure(*BRIMSTONE, *command)}")
    contigs = load_counts(read_sheet(sheet))
    smooth_all(contigs, SmoothSettings())
    started = time.perf_counter()
    smooth_all(contigs, SmoothSettings())
    print(f"smoothing: bsseq {their_smoothing} s, brimstone {time.perf_counter() - started:.3f} s")


def print_agreement(sheet: Path, folder: Path) -> None:
    if not (folder / "blocks.tsv").exists():
        measure(peer("Rscript"), SCRIPT, sheet, folder, "all")
    study = read_sheet(sheet)
    for name, share in close_levels(study, folder).items():
        print(f"{name}: {share:.4%} within 0.001")
    for name, matched in matched_regions(study, folder).items():
        print(f"{name}: {identical_share(matched):.2%} of {matched.height} identical")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheet", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=["costs", "agreement"])
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if arguments.only != "agreement":
        print_costs(arguments.sheet, arguments.folder)
    if arguments.only != "costs":
        print_agreement(arguments.sheet, arguments.folder)


if __name__ == "__main__":
    main()
