import subprocess

import polars as pl
import pytest

from brimstone.core.errors import InputError, OptionError
from brimstone.workflow.convert import convert_counts
from tests.test_manual import code_in

COV = "chr1\t10\t10\t75\t3\t1\nchr1\t11\t11\t0\t0\t2\nchr1\t30\t30\t50\t4\t4\n"
MATRIX = [("chr1", 9, 11, 3, 6, 1, 5), ("chr1", 29, 31, 4, 8, 0, 0)]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a.cov").write_text(COV)
    (tmp_path / "b.dss").write_text("chr\tpos\tN\tX\n1\t10\t5\t1\n")
    (tmp_path / "sheet.csv").write_text("Sample;Counts\na;a.cov\nb;b.dss\n", encoding="utf-16")
    return tmp_path


def test_the_command_merges_strands(folder, brimstone):
    said = brimstone("convert", "a.cov", "--merge-strands", "-o", "a.dss", cwd=folder).stderr
    assert (folder / "a.dss").read_text() == "chr\tpos\tN\tX\nchr1\t10\t6\t3\nchr1\t30\t8\t4\n"
    assert "a.cov: read as Bismark coverage" in said


def test_a_sheet_gives_a_matrix(folder):
    matrix = pl.read_parquet(convert_counts(folder / "sheet.csv", output=folder / "m.parquet"))
    assert matrix.columns[3:] == ["a.methylated", "a.coverage", "b.methylated", "b.coverage"]
    assert matrix.rows() == MATRIX


def test_several_files_give_a_matrix(folder):
    output = convert_counts([folder / "a.cov", folder / "b.dss"], output=folder / "m.tsv.gz")
    assert pl.read_csv(output, separator="\t").rows() == MATRIX


@pytest.mark.parametrize(
    ("source", "output", "options", "cause"),
    [
        ("a.cov", "a.cov", {}, "also an input"),
        ("sheet.csv", "b.dss", {"format": "matrix"}, "also an input"),
        ("sheet.csv", "out.cov", {}, "give a matrix"),
        ("a.cov", "out.cov", {"contexts": ["CHH"]}, "--reference"),
        ("a.cov", "out.parquet.gz", {}, "compressed already"),
    ],
)
def test_a_refusal_changes_nothing(source, output, options, cause, folder):
    before = {file: file.read_bytes() for file in folder.iterdir()}
    with pytest.raises((InputError, OptionError), match=cause):
        convert_counts(folder / source, output=folder / output, **options)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_the_manuals_recipe_gives_a_bsseq_object(folder, program):
    (folder / "samples.csv").write_text("sample,group,counts\n01,x,a.cov\nb-2,y,b.dss\n")
    convert_counts(folder / "samples.csv", output=folder / "matrix.tsv.gz")
    tell = 'cat(start(bs), getCoverage(bs, type = "M"), getCoverage(bs), sampleNames(bs), bs$group)'
    (folder / "recipe.R").write_text(code_in("formats.md", "r") + tell)
    done = subprocess.run(
        [program("Rscript"), "recipe.R"], cwd=folder, capture_output=True, text=True
    )
    if "no package called" in done.stderr:
        pytest.skip("R lacks bsseq")
    assert done.stdout == "10 30 3 4 1 0 6 8 5 0 01 b-2 x y", done.stderr
