import json
import random
from pathlib import Path

import polars as pl
import pytest

from brimstone.core.errors import InputError
from brimstone.methylome import parquet
from brimstone.methylome.readers import read_sites
from brimstone.methylome.store import open_store
from brimstone.methylome.writers import write_sites
from tests.methylome.foreign import Site, merged, plain, read, rows_of, save, table

FORMAT_1 = Path(__file__).parent / "store-format-1.parquet"


@pytest.fixture
def stored(sites, reference, tmp_path, small_pieces, monkeypatch):
    monkeypatch.setattr(parquet, "_PART_BYTES", 10_000)
    blocks = read_sites(save(tmp_path / "a", table("report", sites)))
    output = tmp_path / "x=[1]*" / "a.parquet"
    return write_sites(blocks, output, reference=reference, provenance={"bam": Path("a.bam")})


def test_format_1_is_read():
    assert read(FORMAT_1) == [
        Site("chr1", 3, "+", "CG", 3, 0),
        Site("chr1", 4, "-", "CG", 2, 1),
        Site("chr1", 7, "+", "CHG", 0, 70_000),
        Site("chrM", 2, "-", "CHH", 1, 8),
    ]
    assert open_store(FORMAT_1).totals[0].tolist() == [[1, 5, 6], [1, 0, 70_000], [0, 0, 0]]


def test_any_range_matches_a_filter(stored, sites):
    store, rng = open_store(stored), random.Random(1)
    for _ in range(100):
        chrom, start = rng.choice(["chr2", "chr10"]), rng.randint(-10, 3100)
        end = start + rng.choice([0, 1, 50, 2000])
        expected = [it for it in plain(sites) if it.chrom == chrom and start <= it.at < end]
        assert rows_of([store.read(chrom, start, end)]) == expected
        assert rows_of([store.read(chrom, start, end, 2)]) == [
            it for it in expected if it.context == "CHH"
        ]


def test_totals_count_a_cpg_once(stored, sites):
    own = [site for site in merged(sites) if site.chrom == "chr10"]
    expected = [len(own), sum(site.m for site in own), sum(site.n for site in own)]
    assert open_store(stored).totals[1, 0].tolist() == expected


def test_other_programs_see_plain_columns_and_provenance(stored, sites):
    with stored.open("rb") as file:
        assert pl.read_parquet(file).rows() == [site[:6] for site in sites]
        about = json.loads(pl.read_parquet_metadata(file)["brimstone"])
    assert (about["format"], about["provenance"]) == (1, {"bam": "a.bam"})
    assert about["reference"]["file"] == "genome.fa"


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ({"brimstone": '{"format": 2, "brimstone": "9.0"}'}, "9.0.*Upgrade"),
        ({}, "not one sample's"),
    ],
)
def test_other_parquet_files_are_named(metadata, cause, tmp_path):
    pl.read_parquet(FORMAT_1).write_parquet(tmp_path / "a.parquet", metadata=metadata)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "a.parquet")


def test_a_store_with_rows_zeroed_out_is_refused(stored):
    content = stored.read_bytes()
    with pytest.raises(InputError, match="damaged"):
        read(save(stored, content[:4] + bytes(3000) + content[3004:]))


def test_unsorted_blocks_are_a_bug(stored, tmp_path):
    with pytest.raises(ValueError, match="sorted"):
        write_sites(reversed(list(read_sites(stored))), tmp_path / "b.parquet")
