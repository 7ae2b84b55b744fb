"""Several contrasts and contexts in one call."""

from dataclasses import replace

import polars as pl
import pytest

from brimstone.core.errors import OptionError
from brimstone.dmr.find import analyse_study, find_dmrs
from brimstone.dmr.settings import DmrSettings
from brimstone.simulate.counts import simulate_counts
from brimstone.study.sheet import read_sheet


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three") / "study"
    made = simulate_counts(folder, format="store", length=400_000, dmrs=6, samples=(2, 4))
    study = read_sheet(made.sheet)
    groups = zip(study.samples, ["WT", "WT", "a/b", "a/b", "c", "c"], strict=True)
    return replace(study, samples=tuple(replace(it, group=group) for it, group in groups))


def test_each_contrast_gives_what_it_gives_alone(study, tmp_path):
    contrasts = [("a/b", "WT"), ("c", "WT")]
    result = analyse_study(study, contrast=contrasts, sites=tmp_path / "sites.tsv")
    assert result.regions.columns[-2:] == ["comparison", "context"]
    assert list(result.parts) == [("a/b vs WT", "CG"), ("c vs WT", "CG")]
    for case, control in contrasts:
        alone = find_dmrs(study, contrast=(case, control))
        assert alone.height
        assert "comparison" not in alone.columns
        own = result.regions.filter(comparison=f"{case} vs {control}")
        assert own.select(alone.columns).equals(alone)
    names = sorted(it.name for it in tmp_path.iterdir())
    assert names == ["sites.a_b_vs_WT.CG.tsv", "sites.c_vs_WT.CG.tsv"]


def test_repeats_count_once_and_all_is_the_three():
    settings = DmrSettings.from_options(contrast=[["a", "b"]] * 2, context=["chh", "all"])
    assert (settings.contrasts, settings.contexts) == ((("a", "b"),), ("CG", "CHG", "CHH"))
    assert settings.in_force()["contrast"] == ("a", "b")
    for options in ({"context": "CpA"}, {"contrast": ("a", "b", "c")}, {"contrast": "ab"}):
        with pytest.raises(OptionError):
            DmrSettings.from_options(**options)


def test_one_command_gives_a_plants_three_contexts(real_data, brimstone, tmp_path):
    rows = [f"{it},{it},{real_data}/arabidopsis/{it}.CX_report.txt.gz" for it in ("met1", "WT")]
    (sheet := tmp_path / "s.csv").write_text("\n".join(["sample,group,counts", *rows]))
    brimstone("dmr", sheet, "-o", tmp_path / "d.tsv", "--context", "all")
    table = pl.read_csv(tmp_path / "d.tsv", separator="\t", null_values="NA")
    assert table["context"].unique(maintain_order=True).to_list() == ["CG", "CHG", "CHH"]
    assert set(table["comparison"]) == {"met1 vs WT"}
