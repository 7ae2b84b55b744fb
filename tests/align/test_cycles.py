import random

import numpy as np

from brimstone.align.cycles import add_cycles, count_cycles
from tests.align.helpers import batch_of


def slow_cycles(qualities, inserts):
    cycles = range(max(map(len, qualities)))
    columns = [[it[cycle] for it in qualities if cycle < len(it)] for cycle in cycles]
    starts = [start for it, start in zip(qualities, inserts, strict=True) if start < len(it)]
    return {
        "bases": list(map(len, columns)),
        "quality_sums": list(map(sum, columns)),
        "q30_bases": [sum(quality >= 30 for quality in column) for column in columns],
        "adapter_starts": list(map(starts.count, cycles)),
    }


def test_cycles_of_batches_add_up_to_their_definition():
    chance = random.Random(1)
    mates = [
        [chance.choices(range(42), k=chance.randint(1, longest)) for _ in range(50)]
        for longest in (40, 25)
    ]
    inserts = np.array([[chance.randint(0, len(it)) for it in mate] for mate in mates], np.int32)
    reads = [[("A" * len(it), "".join(chr(33 + q) for q in it)) for it in mate] for mate in mates]
    parts = (
        count_cycles(batch_of(*(mate[part] for mate in reads)), inserts[:, part].T.ravel())
        for part in (slice(3), slice(3, None))
    )
    expected = {f"read {n + 1}": slow_cycles(mates[n], inserts[n]) for n in range(2)}
    assert add_cycles(*parts) == expected
