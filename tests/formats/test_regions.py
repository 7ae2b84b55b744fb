import pytest

from brimstone.formats.regions import read_regions


def test_methylkits_percentage_points_become_a_share(tmp_path):
    (table := tmp_path / "dmrs.csv").write_text(
        '"chr","start","end","strand","pvalue","qvalue","meth.diff"\n"X",11,20,"*",0.001,0.01,-35\n'
    )
    row = read_regions(table).select("start", "end", "difference").row(0)
    assert row == pytest.approx((10, 20, -0.35))


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("#chr start end number_of_dms hypermethylated_samples\n1 11 20 3 a", (10, 20, None)),
        ("chr start end length nCG diff.Methy\n1 11 20 10 3 0.5", (10, 20, 0.5)),
        ("seqnames start end width beta\n1 10 20 10 0.5", (10, 20, 0.5)),
        ("chr start end score\n1 11 20 3\n1 30 30 1", (10, 20, None)),
        ("chr start end score\n1 10 20 3\nTotal 10 20 3", (10, 20, None)),
        ("chr start end\n7 1 10 20", (10, 20, None)),
        ("seqnames start end\n1 11 20", (10, 20, None)),
        ("chrom start end number_of_dms gene\n1 10 20 3 a", (10, 20, None)),
        ("1 11 20\n1 30 30", (10, 20, None)),
        ("1 10 20 1e-05 -0.500000 12 1e-9 1e-8 0.2 0.7", (10, 20, -0.5)),
        ("1 10 20 0.01 0.500000 12 0.7 0.2", (10, 20, 0.5)),
        ("chr start stop q meandiff length mwu p\n1 10 20 0.01 0.5 4 0 0", (10, 20, 0.5)),
        ("chrom start end sites difference\n1 10 20 3 0.5\n1 30 30 0 NA", (10, 20, 0.5)),
    ],
)
def test_each_tools_coordinates(text, first, tmp_path):
    (table := tmp_path / "dmrs.txt").write_text(text.replace(" ", "\t") + "\n")
    regions = read_regions(table)
    assert tuple(map(regions.row(0, named=True).get, ["start", "end", "difference"])) == first
    assert set(regions["chrom"]) == {"1"}
