import numpy as np
import pybigtools
import pytest

from brimstone.formats import bigwig
from brimstone.genome.loci import to_loci


@pytest.mark.parametrize("node_items", [3, 256])
def test_another_library_reads_values_and_summaries(tmp_path, monkeypatch, node_items):
    monkeypatch.setattr(bigwig, "_NODE_ITEMS", node_items)
    monkeypatch.setattr(bigwig, "_BLOCK_ITEMS", 50)
    rng = np.random.default_rng(1)
    lengths = {f"scaffold_{n}": int(rng.integers(10, 3000)) for n in range(300)} | {"a": 1 << 21}
    positions = [np.unique(rng.integers(0, size, size // 200)) for size in lengths.values()]
    locus = np.concat([to_loci(number, it) for number, it in enumerate(positions)])
    value = rng.integers(-100, 100, locus.size).astype(float)
    with bigwig.writing_bigwig(tmp_path / "a.bw", lengths) as track:
        for rows in np.array_split(np.arange(locus.size), 5):
            track.add(list(lengths), locus[rows], value[rows])

    read = pybigtools.open(str(tmp_path / "a.bw"))
    assert read.chroms() == lengths
    records = [record for name in lengths for record in read.records(name)]
    assert records == [(at, at + 1, it) for at, it in zip(np.concat(positions), value, strict=True)]
    summary = read.info()["summary"]
    assert (summary["basesCovered"], summary["sum"]) == (locus.size, value.sum())
    own = value[-positions[-1].size :]
    for zoom in read.zooms():
        summaries = list(read.zoom_records(zoom, "a"))
        assert len(summaries) > 0
        for start, end, found in summaries:
            inside = own[(positions[-1] >= start) & (positions[-1] < end)]
            expected = inside.size, inside.min(), inside.max(), inside.sum()
            assert (
                tuple(found[it] for it in ("bases_covered", "min_val", "max_val", "sum"))
                == expected
            )
