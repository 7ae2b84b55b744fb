import json

import polars as pl
import pytest

from brimstone import convert_counts
from brimstone.core.errors import InputError
from brimstone.counts.store import open_store
from tests.call.made_up import Read, library, write_fasta


def is_gpc(bases, at):
    return bases[at - 1 : at + 1] == "GC" != bases[at : at + 2][::-1] or (
        bases[at : at + 2] == "GC" != bases[at - 1 : at + 1][::-1]
    )


@pytest.fixture
def reads(bases):
    """Three reads of each strand, one of which is open. Nothing else is methylated."""
    made = []
    for start in range(100, 6100, 100):
        for number in range(6):
            before, after = "CT" if number % 2 else "GA"
            sequence = "".join(
                after if base == before and not (number < 2 and is_gpc(bases, at)) else base
                for at, base in enumerate(bases[start : start + 100], start)
            )
            tags = {"XG": f"Z:{before}{after}"}
            made.append(
                Read(f"r{start}x{number}", start, sequence, 16 * (before == "G"), tags=tags)
            )
    return made


@pytest.mark.parametrize("name", ["GCH", "GpC"])
def test_gpc_is_a_context_of_its_own(call, bases, reads, name):
    result = call(reads, contexts=name, duplicates="keep")
    assert result.counts == {("chr1", at): (1, 2) for at in range(100, 6100) if is_gpc(bases, at)}
    assert result.summary.levels["GCH"].level == pytest.approx(1 / 3)


def test_other_contexts_are_the_same_with_it(call, reads):
    three, gpc, four = (
        call(reads, contexts=it, duplicates="keep").counts for it in ("all", "GCH", ("all", "GCH"))
    )
    assert four == three | gpc
    assert len(four) == len(three) + len(gpc)


def test_a_library_without_the_enzyme_has_no_accessibility(call, bases):
    with pytest.raises(InputError, match="--chemistry nome"):
        call(library(bases, 300), contexts="GCH")


def test_only_a_store_with_gpc_has_the_new_format(call, bases, reads, tmp_path):
    table = call(reads, contexts=("CG", "GCH"), duplicates="keep").output
    fasta, rows = write_fasta(tmp_path / "genome.fa", {"chr1": bases}), {}
    for context, version in (("CG", 1), ("GCH", 2)):
        store = tmp_path / f"{context}.parquet"
        convert_counts(table, output=store, reference=fasta, contexts=[context])
        assert json.loads(pl.read_parquet_metadata(store)["brimstone"])["format"] == version
        rows[context] = pl.read_parquet(store)
        assert set(rows[context]["context"]) == {context}
        assert open_store(store).totals[0, :, 2].argmax() == (0 if context == "CG" else 3)
    assert sum(it.height for it in rows.values()) == len(table.read_text().splitlines())
    for name in ("gpc.CX_report.txt", "gpc.bedmethyl", "x.GCH.cov"):
        convert_counts(tmp_path / "GCH.parquet", output=tmp_path / name, contexts=["GCH"])
        convert_counts(tmp_path / name, output=tmp_path / "back.parquet", contexts=["GCH"])
        assert (
            pl.read_parquet(tmp_path / "back.parquet")
            .drop("strand")
            .equals(rows["GCH"].drop("strand"))
        )
