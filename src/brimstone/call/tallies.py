"""The sums, over batches, from which the plan is checked and the summary is made."""

from collections import Counter

import numpy as np

from brimstone.call.bias import BiasTables
from brimstone.call.duplicates import UMI_BINS, Layout
from brimstone.call.fates import FATE_NAMES
from brimstone.core.arrays import Int64s
from brimstone.genome.contexts import CONTEXT_NAMES


class Tallies:
    def __init__(self, lanes: int) -> None:
        self.reads, self.bases, self.calls = np.zeros((3, len(FATE_NAMES)), np.int64)
        self.on_target = np.zeros(2, np.int64)  # usable reads off the targets, and on them
        self.skipped: Counter[int] = Counter()  # reads, by contig

        self.flag_votes = np.zeros(2, np.int64)
        self.layout = np.zeros(len(Layout._fields), np.int64)
        self.umi_bins = np.zeros(UMI_BINS, np.int64)  # fragments, by their UMI's hash
        self.umis: Counter[str] = Counter()  # fragments, by their UMI's form
        self.reads_with_mm = 0
        # By contig: covered cytosines, and those where most reads show neither C nor T.
        self.sites_seen: Counter[int] = Counter()
        self.sites_unlike: Counter[int] = Counter()

        self.bias = BiasTables(lanes)
        self.levels = np.zeros((len(CONTEXT_NAMES), 2), np.int64)  # by state, without the controls
        self.control_calls: Counter[tuple[int, ...]] = Counter()  # by contig, context and state

    def add(self, other: "Tallies") -> None:
        for name, more in vars(other).items():
            if isinstance(more, Counter):
                vars(self)[name].update(more)  # += would go through every contig so far.
            else:
                vars(self)[name] += more


def count_each(values: Int64s) -> dict[int, int]:
    """How often each of some small numbers, from 0 up, occurs."""
    counts = np.bincount(values)
    distinct = np.flatnonzero(counts)
    return dict(zip(distinct.tolist(), counts[distinct].tolist(), strict=True))
