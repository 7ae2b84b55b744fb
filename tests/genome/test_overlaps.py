import numpy as np
import polars as pl

from brimstone.genome.overlaps import holding_pairs, overlapping_pairs


def test_pairs_agree_with_trying_them_all():
    rng = np.random.default_rng(1)
    for _ in range(20):
        left, right = (
            pl.DataFrame(
                {"chrom": rng.choice(["a", "b", "c"], size), "start": rng.integers(-5, 40, size)}
            ).with_columns(end=pl.col("start") + rng.integers(0, 25, size))
            for size in rng.integers(1, 30, 2)
        )
        expected = [
            (i, j, shared)
            for i, (chrom, start, end) in enumerate(left.rows())
            for j, (other, first, after) in enumerate(right.rows())
            if chrom == other and (shared := min(end, after) - max(start, first, 0)) > 0
        ]
        assert overlapping_pairs(left, right).rows() == expected
        whole = [it for it in expected if it[2] == left["end"][it[0]] - left["start"][it[0]]]
        assert holding_pairs(left, right).rows() == whole
