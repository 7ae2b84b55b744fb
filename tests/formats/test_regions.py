import pytest

from brimstone.formats.regions import read_regions


def test_methylkits_percentage_points_become_a_share(tmp_path):
    (table := tmp_path / "dmrs.csv").write_text(
        '"chr","start","end","strand","pvalue","qvalue","meth.diff"\n"X",11,20,"*",0.001,0.01,-35\n'
    )
    row = read_regions(table).select("start", "end", "difference").row(0)
    assert row == pytest.approx((10, 20, -0.35))
