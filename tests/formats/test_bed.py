import random

import numpy as np
import polars as pl
import pytest

from brimstone.core.errors import InputError
from brimstone.formats.bed import inside, overlap_bases, read_intervals, spans_by_contig

BED = "chr1\t5\t9\tmy gene\t0\t-\nchr2\t0\t3\n"


def read(tmp_path, text):
    (tmp_path / "a.bed").write_text(text)
    return read_intervals(tmp_path / "a.bed")


@pytest.mark.parametrize(
    "text",
    [
        BED,
        "browser hide all\ntrack name=x\n# a note\n\n" + BED.replace("\n", "\r\n"),
        "chrom,start,end\n" + BED.replace("\t", ","),
        "My regions\nchrom\tstart\tend\n" + BED,
        BED + "Total\t5\t12\n",
        "#bin\tchrom\tchromStart\tchromEnd\n" + "".join(f"585\t{it}\n" for it in BED.splitlines()),
    ],
)
def test_bed_files_as_they_come(text, tmp_path):
    assert read(tmp_path, text).rows() == [
        ("chr1", 5, 9, "my gene", "-"),
        ("chr2", 0, 3, None, None),
    ]


@pytest.mark.parametrize("row", ["chr1\t9\t5", "chr1\t-1\t5", "chr1\t5", "chr1\tx\t5", "chr1:5-9"])
def test_a_bad_row_is_named(row, tmp_path):
    with pytest.raises(InputError, match="line 3"):
        read(tmp_path, f"{BED}{row}\n")


@pytest.mark.parametrize("seed", range(5))
def test_overlaps_agree_with_sets_of_bases(seed):
    rng = random.Random(seed)

    def some_intervals():
        starts = [(rng.choice("abc"), rng.randrange(60)) for _ in range(12)]
        rows = [(chrom, start, start + rng.randrange(15)) for chrom, start in starts]
        return pl.DataFrame(rows, ["chrom", "start", "end"], orient="row")

    mine, others = some_intervals(), some_intervals()
    bases = {(chrom, at) for chrom, start, end in others.rows() for at in range(start, end)}
    expected = [sum((c, at) in bases for at in range(start, end)) for c, start, end in mine.rows()]
    assert overlap_bases(mine, others).tolist() == expected
    for chrom, spans in spans_by_contig(others).items():
        assert inside(np.arange(80), *spans).tolist() == [(chrom, at) in bases for at in range(80)]
