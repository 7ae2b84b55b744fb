"""Decides which span of each read is genomic."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Int32s
from brimstone.formats.read_batch import ReadBatch
from brimstone.trim.adapters import Adapter
from brimstone.trim.read_ends import (
    NO_ADAPTER,
    SURE_OVERLAP,
    adapter_patterns,
    cut_poly_g,
    cut_poor_qualities,
    find_adapters,
)
from brimstone.trim.settings import TrimSettings

# End repair copies the CG that MspI left overhanging, with an unmethylated C.
RRBS_FILL_IN = 2

_FILLED_SITE = "CCG"
# A lone read has no mate to confirm an adapter, so a few bases of it must do.
_LEAST_LONE_OVERLAP = 3


class Trimmed(NamedTuple):
    """One row for each read."""

    kept: Int32s  # a half-open span, empty if too little is left
    poor_quality: Bools
    poly_g: Bools
    insert: Int32s  # where the adapter starts, or the read's length


@dataclass(frozen=True)
class Trimming:
    settings: TrimSettings
    adapters: tuple[Adapter, ...]  # one for each mate
    tail: int = 0  # bases that the protocol adds to the 3' end of the original strand
    filled_in: bool = False  # fragments end in a cut site that end repair filled, as in RRBS
    inline_umi: int = 0  # bases of UMI and spacer at both ends of the fragment

    def apply(self, batch: ReadBatch, is_copy: Bools) -> Trimmed:
        """`is_copy` marks the reads that have A for G, not T for C."""
        lengths = np.diff(batch.offsets).astype(np.int32)
        good, real, inserts = self._find_ends(batch, lengths, is_copy)
        ends = np.minimum(real, inserts - np.where(is_copy, 0, self.tail) - self.inline_umi)
        if self.filled_in:
            ends = np.where(is_copy, ends, np.minimum(ends, self._fill_in(batch, real, is_copy)))
        options, fragments = self.settings, len(lengths) // batch.mates
        start_clips = np.tile((options.clip_r1, options.clip_r2)[: batch.mates], fragments)
        end_clips = np.tile((options.clip_r1_end, options.clip_r2_end)[: batch.mates], fragments)
        kept = np.empty((len(lengths), 2), np.int32)
        kept[:, 0] = np.maximum(start_clips, is_copy * self.tail + self.inline_umi)
        kept[:, 1] = ends - end_clips
        kept[kept[:, 1] - kept[:, 0] < options.min_length] = 0
        return Trimmed(kept, good < lengths, real < good, np.minimum(inserts, lengths))

    def _find_ends(
        self, batch: ReadBatch, lengths: Int32s, is_copy: Bools
    ) -> tuple[Int32s, Int32s, Int32s]:
        """Where each read's good qualities end, then its real signal, and then its insert."""
        if not self.settings.trim:
            return lengths, lengths, np.full_like(lengths, NO_ADAPTER)
        good = lengths.copy()
        cut_poor_qualities(batch.qualities, batch.offsets, self.settings.trim_quality, good)
        real = good.copy()
        cut_poly_g(batch.bases, batch.offsets, is_copy, real)
        sequences = [adapter.sequence for adapter in self.adapters]
        least_overlap = min(SURE_OVERLAP, *map(len, sequences))
        if batch.mates == 1 and self.adapters[0].expected:
            least_overlap = _LEAST_LONE_OVERLAP
        patterns = np.stack([adapter_patterns(sequence) for sequence in sequences])
        return good, real, find_adapters(batch, real, is_copy, patterns, least_overlap)

    def _fill_in(self, batch: ReadBatch, ends: Int32s, is_copy: Bools) -> Int32s:
        """Where the filled-in bases start, in reads that stop too soon after to show an adapter."""
        site = adapter_patterns(_FILLED_SITE + self.adapters[0].sequence)
        alone = batch._replace(mates=1)
        starts = find_adapters(alone, ends, is_copy, site[None], RRBS_FILL_IN)
        return starts + len(_FILLED_SITE) - RRBS_FILL_IN
