import json
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from brimstone.core.errors import InputError
from brimstone.counts.batches import SiteBatch
from brimstone.counts.exporters.writers import write_sites
from brimstone.counts.importers.readers import read_sites
from brimstone.counts.store import open_store
from tests.counts.foreign import Site, merged, plain, read, rows_of, save, table

FORMAT_1 = Path(__file__).parent / "store-format-1.parquet"


@pytest.fixture
def stored(sites, reference, tmp_path, small_pieces, monkeypatch):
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
    assert open_store(FORMAT_1).totals[0, :3].tolist() == [[1, 5, 6], [1, 0, 70_000], [0, 0, 0]]


def test_any_range_matches_a_filter(stored, sites):
    store, rng, contigs = open_store(stored), random.Random(1), ["chr2", "chr10", "absent"]
    for _ in range(100):
        contig = np.array(rng.choices([0, 1, -1], k=rng.choice([1, 1, 4])))
        start = np.array([rng.randint(-10, 3100) for _ in contig])
        end = start + rng.choices([-5, 0, 1, 50, 2000], k=contig.size)
        expected = [
            it
            for number, low, high in zip(contig, start, end, strict=True)
            for it in plain(sites)
            if it.chrom == contigs[number] and low <= it.at < high and it.context == "CHH"
        ]
        batch = SiteBatch([contigs[it] for it in contig], store.read(contig, start, end, 2))
        assert rows_of(batch.blocks()) == expected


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
        ({"brimstone": '{"format": 99, "brimstone": "9.0"}'}, "9.0.*Upgrade"),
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
