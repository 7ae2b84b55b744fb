"""Layouts that look alike, and what each source's own columns say of a site."""

import pytest

from brimstone.core.errors import InputError
from tests.counts.foreign import counts, cpgs, plain, read, save, table

BED9 = "1 9 10 {} {} + 9 10 255,0,0".format


def read_rows(tmp_path, *rows, **options):
    return read(
        save(tmp_path / "a", "".join(f"{it}\n" for it in rows).replace(" ", "\t")), **options
    )


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["1 9 11 1 4", "1 19 21 0 2"], (1, 3)),
        (["1 9 11 1.000 4", "1 19 21 0.000 2"], (4, 0)),
        (["1 9 11 1 4", "1 19 21 0.5 2"], (4, 0)),
        (["1 9 10 1 1", "1 19 20 0 2"], (1, 0)),
        (["1 10 + AACGT 0.8 10 8 0.4 0.9"], (8, 2)),
        (["1 10 - ACGTT 0.8 10 8"], (8, 2)),
        (["1 10 - AACGT 0.8 9.50 8 10 19 20 0.4 0.9"], (8, 2)),
        (["1 9 10 75.0 hap1 4 3 1 0.9 0.1"], (3, 1)),
        ([f"{BED9('5mC', 800)} 10 75.00"], (6, 2)),
        ([f"{BED9('5mC', 800)} 10 62.50 2 5 1 1 1"], (6, 2)),
        ([f"{BED9('h', 8)} 8 25.00", f"{BED9('m', 8)} 8 50.00"], (4, 4)),
        ([f"{BED9('m', 8)} 12 75.00 6 2 0 0 4 0 0"], (6, 2)),
        (["chr pos methylated coverage", "0 0 1 1", "1 9 3 4"], (3, 1)),
    ],
)
def test_whole_values_tell_the_layout(rows, expected, tmp_path):
    assert ("1", 9, *expected) in counts(read_rows(tmp_path, *rows, contexts=["CG"]))


@pytest.mark.parametrize(
    "rows",
    [
        [f"1 {at}0 {at}1 {at}0.5 8" for at in range(1, 9)],
        [f"1 {at}0 {at}1 1 4" for at in range(1, 9)],
        [f"1 {at}0 {at}2 {at} 3" for at in range(1, 9)],
        [f"1 {at}0 2 {at}" for at in range(1, 9)],
        [f"1 {at}0 0.{at} 9" for at in range(1, 9)],
        ["chr start methylated coverage", "1 9 3 4"],
    ],
)
def test_a_failed_guess_blames_the_layout(rows, tmp_path):
    with pytest.raises(InputError, match="layout") as error:
        read_rows(tmp_path, *rows)
    assert "Mend" not in str(error.value)


@pytest.mark.parametrize(
    ("row", "sound", "marked"),
    [
        ("1 {at} + {} 0.5 8", "CpG", "CpGx"),
        ("1 {next} + CG 0.5 {} 4 8 5 10 0.1 0.9", "7.50", "4.00"),
        ("1 {next} + CGA 4 8 1 9,9,1 {}", "1,0,9", "5,0,0"),
        ("1 {next} + CGA 4 8 1 9,9,1 {}", "0,0,0", "0,9,0"),
        ("1 {at} {next} x1 8 + 0 0 0 8 50 CG {} 30", "CN", "YG"),
        ("1 {at} {next} x1 8 - 0 0 0 8 50 CG {} 30", "CG", "CA"),
        ("1 {at} {next} 0.5 4 4 C T CGA CpG {} 9", "No", "homozygous"),
    ],
)
def test_sites_that_their_source_marks_are_left_out(row, sound, marked, tmp_path, capsys):
    rows = (row.format(mark, at=at, next=at + 1) for at, mark in ((9, sound), (19, marked)))
    assert counts(read_rows(tmp_path, *rows)) == [("1", 9, 4, 4)]
    assert "1 that the file marks as mutated" in capsys.readouterr().err


@pytest.mark.parametrize("layout", ["methylkit", "encode"])
def test_both_strands_at_one_position(layout, sites, reference, tmp_path):
    truth = cpgs(sites)[:200] + cpgs(sites)[200::3]
    at_c = save(
        tmp_path / "c", table(layout, [it._replace(at=it.at - (it.strand == "-")) for it in truth])
    )
    at_g = save(
        tmp_path / "g", table(layout, [it._replace(at=it.at + (it.strand == "+")) for it in truth])
    )
    assert (
        read(at_c)
        == read(at_c, reference=reference)
        == read(at_g, reference=reference)
        == plain(truth)
    )


def test_a_pileup_with_rows_from_miscalls(sites, reference, genome, tmp_path):
    truth = cpgs(sites)
    turned = [it._replace(strand="+-"[it.strand == "+"], m=0, u=1) for it in truth[::3] if it.n > 1]
    file = save(tmp_path / "a", table("modkit", turned + truth))
    assert read(file) == plain(truth)
    on_no_c = [
        truth[0]._replace(at=at, m=0, u=1) for at, base in enumerate(genome["chr2"]) if base == "A"
    ]
    file = save(tmp_path / "a", table("modkit", turned + truth + on_no_c))
    assert read(file, reference=reference) == plain(truth)


def test_methratio_without_its_unmethylated_sites_is_doubted(sites, tmp_path, capsys):
    read(save(tmp_path / "a", table("methratio", [it for it in sites if it.m])))
    assert "--zero-meth" in capsys.readouterr().err
