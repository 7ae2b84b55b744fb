import numpy as np
import polars as pl

from brimstone.genome.reference import load_reference
from brimstone.genotypes.near_regions import mark_variants
from brimstone.genotypes.variants import VARIANT_SCHEMA
from brimstone.study.design import make_design
from brimstone.study.samples import Sample, Study
from tests.call.made_up import write_fasta


def test_a_dmr_is_marked_only_by_a_near_variant_that_fits_better_than_the_groups(tmp_path):
    reference = load_reference(write_fasta(tmp_path / "g.fa", {"chr1": "C" * 50_000}))
    names, group = list("abcdefgh"), np.repeat([0, 1], 4)
    copies = np.array([0, 0, 0, 1, 1, 2, 2, 1])
    samples = tuple(Sample(name, "xy"[it]) for name, it in zip(names, group, strict=True))
    files = [tmp_path / f"{name}.parquet" for name in names]
    for path, own in zip(files, copies, strict=True):
        rows = [
            (reference.starts[0] + at, 1, 3, own, 9, 18, 99, 99, 0, 99)
            for at in (5500, 15_100, 28_000)
        ]
        pl.DataFrame(rows if own else [], VARIANT_SCHEMA, orient="row").write_parquet(path)
    listed = pl.DataFrame({"chrom": "chr1", "start": [5000, 15_000, 25_000, 35_000]}).with_columns(
        end=pl.col("start") + 300
    )
    noise = np.random.default_rng(1).normal(0, 0.02, (3, 8))
    levels = pl.DataFrame(np.array([0.3 * copies, 0.4 * group, 0.3 * copies]) + 0.1 + noise, names)
    design = make_design(Study(tmp_path / "s.csv", samples))
    marked = mark_variants(listed, listed.head(3), levels, design, files, reference)
    assert marked["variant"].to_list() == ["chr1:5501 C>T", None, None, None]
    assert marked.drop("variant").equals(listed)
    assert (
        mark_variants(listed, listed.clear(), levels.clear(), design, files, reference)["variant"]
        .is_null()
        .all()
    )
