import numpy as np
import polars as pl

from brimstone import simulate_counts
from brimstone.dmr.find import analyse_study
from brimstone.dmr.regions import significant

NULL = {"length": 2_000_000, "dmrs": 0, "format": "store", "threads": 1}


def test_one_read_across_a_region_is_not_many_witnesses(tmp_path):
    made = simulate_counts(tmp_path, chemistry="nanopore", samples=(1, 1), variation=0, **NULL)
    assert significant(analyse_study(made.sheet, threads=1).regions).height == 0


def test_only_the_samples_of_long_reads_are_linked(tmp_path):
    for name, chemistry in ("long", "pacbio"), ("short", None):
        simulate_counts(tmp_path / name, chemistry=chemistry, samples=(2, 2), **NULL)
    sheet = pl.read_csv(tmp_path / "long" / "samples.csv")
    folders = pl.Series(["long/", "short/"] * 2)
    sheet.with_columns(counts=folders + sheet["counts"]).write_csv(tmp_path / "mixed.csv")
    fitted = analyse_study(tmp_path / "mixed.csv", threads=1).fitted
    is_long = [name.endswith("1") for name in fitted["samples"]]
    assert (np.array(fitted["noise"]["linkage"]) > 0).tolist() == is_long
