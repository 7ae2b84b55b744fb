"""The real bsseq, run once on a small study."""

import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchmarks import bsseq_peer
from brimstone.dmr.find import find_dmrs
from brimstone.simulate.counts import simulate_counts
from brimstone.smooth.profile import smooth_counts
from brimstone.study.sheet import read_sheet


@pytest.fixture(scope="module")
def compared(tmp_path_factory, program):
    rscript = program("Rscript")
    probe = [rscript, "-e", "quit(status = !nzchar(system.file(package = 'bsseq')))"]
    if subprocess.run(probe, check=False).returncode:
        pytest.skip("bsseq is not installed")
    folder = tmp_path_factory.mktemp("bsseq")
    made = simulate_counts(folder / "study", length=800_000, dmrs=12, blocks=1, depth=6)
    subprocess.run([rscript, bsseq_peer.SCRIPT, made.sheet, folder, "all"], check=True)
    return read_sheet(made.sheet), folder


def test_levels_agree(compared):
    assert min(bsseq_peer.close_levels(*compared).values()) > 0.999


def test_standard_errors_agree(compared):
    study, folder = compared
    both = smooth_counts(study.samples[0].counts[0]).join(
        bsseq_peer.read_table(folder, "errors"), ["chrom", "start"]
    )
    assert both.height > 5000
    np.testing.assert_allclose(both["logit_se"], both[study.samples[0].name], rtol=0.01)


def test_regions_and_their_columns_agree_in_every_mode(compared):
    same = {
        "sites": "n",
        "width": "width_right",
        "invdensity": "invdensity_right",
        "difference": "meanDiff",
        "level_case": "group1.mean",
        "level_control": "group2.mean",
        "area_stat": "areaStat",
        "max_stat": "maxStat",
        "tstat_sd": "tstat.sd",
    }
    for name, matched in bsseq_peer.matched_regions(*compared).items():
        assert bsseq_peer.identical_share(matched) >= 0.95, name
        shared = matched.drop_nulls(["sites", "n"])
        assert shared["direction"].equals(shared["direction_right"])
        for ours, theirs in same.items():
            np.testing.assert_allclose(shared[ours], shared[theirs], rtol=2e-3, err_msg=ours)


def test_f_statistics_agree(compared, tmp_path):
    study, folder = compared
    dealt = [replace(it, group="abc"[place % 3]) for place, it in enumerate(study.samples)]
    sites = tmp_path / "sites.tsv"
    find_dmrs(replace(study, samples=dealt), method="bsmooth", min_samples=0, sites=sites)
    both = pl.read_csv(sites, separator="\t", null_values="NA").join(
        bsseq_peer.read_table(folder, "fstat"), ["chrom", "start"]
    )
    assert both.height > 5000
    assert np.isclose(both["fstat"], both["fstat_right"], rtol=0.01, atol=1e-3).mean() > 0.995
