"""Reruns both papers' experiments, and writes a table of each result with one figure for all.

The public data, which docs/benchmarks/papers.md describes:
  --chrx   human chrX, such as hs37chrXtrunc.fa.gz in Debian's package smalt-examples
  --imr90  Lister et al. (2009), IMR90 on chr22: BS.chr22 in Bioconductor's bsseq, as count tables
  --lister the same study, H1 and IMR90 on chr21: BS.chr21 in dmrseq, as a sample sheet of counts
"""

import argparse
import sys
from pathlib import Path

import polars as pl

from benchmarks.papers import dmrs, figure, mc_calling, replicates, side_results, smoothing
from benchmarks.timing import peer
from brimstone.core.errors import BrimstoneError
from brimstone.formats.tables import write_table

EXPERIMENTS = {
    "smoothing": smoothing.thinned_against_full_depth,
    "m-bias": side_results.m_bias_filtering,
    "aligners": side_results.choice_of_aligner,
    "roc": replicates.bsmooth_against_fisher,
    "mc-calling": mc_calling.mc_calling,
    "dmrs-from-counts": dmrs.from_counts,
    "dmrs-from-reads": dmrs.from_reads,
    "distances": dmrs.distances_between_sites,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.papers",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--chrx", type=Path, required=True, metavar="FASTA")
    parser.add_argument("--imr90", type=Path, required=True, nargs="+", metavar="COUNTS")
    parser.add_argument("--lister", type=Path, required=True, metavar="SHEET")
    parser.add_argument("--output", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the stretches of chrX")
    parser.add_argument("--seed", type=int, default=1)
    inputs = parser.parse_args()
    if {"aligners", "mc-calling"} & set(inputs.only):
        peer("bowtie2"), peer("lastal")
    for name in inputs.only:
        folder = inputs.output / "work" / name
        folder.mkdir(parents=True, exist_ok=True)
        for title, table in EXPERIMENTS[name](inputs, folder).items():
            write_table(table, inputs.output / f"{title}.tsv")
            with pl.Config(tbl_rows=40, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
                print(title, table, sep="\n")
    figure.draw(inputs.output)


if __name__ == "__main__":
    try:
        main()
    except BrimstoneError as error:
        sys.exit(f"Error: {error}")
