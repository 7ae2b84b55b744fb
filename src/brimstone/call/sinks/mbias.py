"""Measures methylation by distance from the ends of reads and fragments.

The raw curves are BSmooth's M-bias. Masks are judged on residuals instead: each counted call less
the level of the other calls at its cytosine. A position that merely happens to lie on an unusual
locus, as in a small panel, then shows no bias.
"""

from typing import NamedTuple

import numpy as np

from brimstone.call.fates import KEPT, OFF_TARGET
from brimstone.call.fragment_calls import FAR, Table
from brimstone.call.input.sample import Sample
from brimstone.call.sinks.sink import Called, Sink
from brimstone.call.site_counts import FILLED, FILLED_UNIT, METHYLATED, OTHER, UNMETHYLATED, Counts
from brimstone.call.summary import FRAGMENT_END, FRAGMENT_START, ORIGINS
from brimstone.core.arrays import Floats, Int64s, UInt8s
from brimstone.core.kernels import lean_kernel
from brimstone.genome.contexts import CG, CONTEXT_NAMES

# After the raw METHYLATED and UNMETHYLATED: the counted calls, their residuals and the squares.
CALLS, _RESIDUALS, _SQUARES = 2, 3, 4
UNIT = 4096  # Residuals are whole numbers, so that their sums don't depend on order.
SHORTEST_IN_CLASS = np.array([0, *range(31, 152, 10), 201, 251, 301])
_LENGTH_CLASS = np.searchsorted(SHORTEST_IN_CLASS, np.arange(FAR + 1), "right") - 1


class BiasTables(NamedTuple):
    by_group: Int64s  # by read group, origin, context, distance and kind of sum
    by_length: Int64s  # raw CpG calls, by length class, mate, cycle and state

    @classmethod
    def zeros(cls, groups: int) -> "BiasTables":
        shape = (groups, len(ORIGINS), len(CONTEXT_NAMES), FAR + 1, _SQUARES + 1)
        by_length = np.zeros((SHORTEST_IN_CLASS.size, 2, FAR + 1, 2), np.int64)
        return cls(np.zeros(shape, np.int64), by_length)

    @property
    def longest_read(self) -> int:
        """As far as the calls show."""
        seen = self.by_group[:, :FRAGMENT_START].any(axis=(0, 1, 2, 4))
        return int(np.flatnonzero(seen).max(initial=-1)) + 1


class MBias(Sink):
    def __init__(self, sample: Sample) -> None:
        self.tables = BiasTables.zeros(len(sample.read_groups.names))
        self._min_quality = sample.settings.min_base_quality

    def digest(self, called: Called) -> BiasTables:
        part = BiasTables.zeros(len(self.tables.by_group))
        for survey in () if called.fragments.on_control else called.surveys:
            counts = survey.sums()[0]
            levels = counts.levels()
            usual = levels[:, METHYLATED] / np.maximum(levels.sum(axis=1), 1)
            _add_calls(
                survey.rows, survey.calls, survey.filled, counts, usual, self._min_quality, *part
            )
        return part

    def add(self, part: BiasTables) -> None:
        for total, more in zip(self.tables, part, strict=True):
            total[:] += more


@lean_kernel
def _add_calls(
    rows: Table,
    calls: Table,
    filled: UInt8s,
    counts: Counts,
    usual: Floats,
    min_quality: int,
    by_group: Int64s,
    by_length: Int64s,
) -> None:
    for number, call in enumerate(calls):
        read, site, methylated = rows[call["read"]], call["site"], call["state"] == METHYLATED
        if not (call["own"] and call["state"] != OTHER and read["fate"] == KEPT):
            continue
        if call["quality"] < min_quality or call["fate"] == OFF_TARGET:
            continue
        context, counted, residual = counts.context[site], call["fate"] == KEPT, 0
        if counted:
            # The usual level stands in as one more call, so that a lone call has a residual.
            others = counts.reads[site, METHYLATED] - methylated + usual[context]
            depth = counts.reads[site, METHYLATED] + counts.reads[site, UNMETHYLATED]
            made = filled[number] / FILLED_UNIT
            real_depth = depth - counts.reads[site, FILLED] / FILLED_UNIT + made
            residual = int(np.rint((methylated - (1 - made) * others / real_depth) * UNIT))
        state, mate = call["state"], np.int64(read["second"])
        origins = (2 * mate, 2 * mate + 1, FRAGMENT_START, FRAGMENT_END)
        away = call["cycle"], call["from_end"], call["into_fragment"], call["left_in_fragment"]
        for index in range(len(origins)):
            cell = by_group[read["read_group"], origins[index], context, away[index]]
            cell[state] += 1
            cell[CALLS] += counted
            cell[_RESIDUALS] += residual
            cell[_SQUARES] += residual * residual
        if context == CG:
            length_class = _LENGTH_CLASS[min(read["end_aligned"] - read["first_aligned"], FAR)]
            by_length[length_class, mate, away[0], state] += 1
