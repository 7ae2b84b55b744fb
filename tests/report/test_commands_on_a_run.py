"""Commands that take a run's folder."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import brimstone
from brimstone.core.errors import OptionError


def test_each_region_is_measured_in_its_own_context(plant_run):
    dmrs = pl.read_csv(plant_run.dmrs, separator="\t", null_values="NA").sort("start", "end")
    levels = brimstone.measure_regions(plant_run.root, regions=dmrs)
    assert levels["context"].equals(dmrs["context"]) and levels["context"].n_unique() == 3
    for context in "CG", "CHH":
        own = dmrs.filter(context=context)
        alone = brimstone.measure_regions(plant_run.root, regions=own, context=context)
        assert_frame_equal(levels.filter(context=context).drop("context"), alone)


def test_no_command_replaces_a_file_of_the_run(plant_run):
    run, table = plant_run.root, plant_run.root / "dmrs.levels.tsv"
    before, regions = table.read_bytes(), pl.DataFrame({"chrom": "Chr1", "start": 0, "end": 900})
    for command in (
        lambda: brimstone.convert_counts(run, output=table),
        lambda: brimstone.measure_regions(run, regions=regions, output=table),
        lambda: brimstone.annotate_dmrs(run, output=table),
        lambda: brimstone.plot_volcano(run, numbers=table),
    ):
        with pytest.raises(OptionError, match="would be lost"):
            command()
    assert table.read_bytes() == before
