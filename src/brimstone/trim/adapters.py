"""Finds the adapter that reads run into: a known one, or what follows the mates' overlap."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from brimstone.formats.read_batch import ReadBatch
from brimstone.genome.bases import LETTERS
from brimstone.trim.read_ends import ADAPTER_WINDOW, SURE_OVERLAP, find_read_through
from brimstone.trim.settings import TrimSettings

# As read 1 and read 2 show them.
KNOWN_ADAPTERS = {
    "Illumina": ("AGATCGGAAGAGCACACGTCTGAACTCCAGTC", "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTG"),
    "Nextera": ("CTGTCTCTTATACACATCTCCGAGCCCACGAG", "CTGTCTCTTATACACATCTGACGCTGCCGACG"),
    "BGI": ("AAGTCGGAGGCCAAGCGGTCTTAGGAAGACAA", "AAGTCGGATCGTAGCCATGTCGTTCTGTGAGC"),
    "small RNA": ("TGGAATTCTCGGGTGCCAAGGAACTCCAGTCA", "GATCGTCGGACTGTAGAACTCTGAACGTGTAG"),
}
_USUAL = "Illumina"
_LEAST_SHARE = 0.001
_LEAST_READ_THROUGHS = 5


class Adapter(NamedTuple):
    name: str
    sequence: str
    share: float  # of the first reads, that show its first bases
    expected: bool  # seen in the reads, or given by the user


def find_lane_adapters(batch: ReadBatch, settings: TrimSettings) -> tuple[Adapter, ...]:
    """The adapter of each mate."""
    letters = LETTERS[batch.bases].tobytes().decode()
    bounds = batch.offsets.tolist()
    reads = [letters[bounds[read] : bounds[read + 1]] for read in range(len(bounds) - 1)]
    given = (settings.adapter, settings.adapter2 or settings.adapter)
    adapters = []
    for mate in range(batch.mates):
        own = reads[mate :: batch.mates]
        if sequence := given[mate]:
            adapter = _follow("given", sequence.upper(), own)._replace(expected=True)
        else:
            adapter = _best_known(own, mate)
        if not adapter.expected and batch.mates == 2:
            adapter = _after_overlap(batch, own) or adapter
        adapters.append(adapter)
    return tuple(adapters)


def _best_known(reads: list[str], mate: int) -> Adapter:
    # The other mate's sequences serve files that were given in the other order.
    known = [(name, pair[it]) for it in (mate, 1 - mate) for name, pair in KNOWN_ADAPTERS.items()]
    text = " ".join(reads)
    counts = {start: text.count(start) for start in {it[:SURE_OVERLAP] for _, it in known}}
    best = _follow(*max(known, key=lambda it: counts[it[1][:SURE_OVERLAP]]), reads)
    return best if best.expected else Adapter(_USUAL, KNOWN_ADAPTERS[_USUAL][mate], 0.0, False)


def _after_overlap(batch: ReadBatch, reads: list[str]) -> Adapter | None:
    inserts = np.zeros(len(reads), np.int32)
    find_read_through(batch, inserts)
    following = (reads[it][inserts[it] :][:SURE_OVERLAP] for it in np.flatnonzero(inserts))
    # Simple repeats overlap at any length. An adapter, being unconverted, has both C and G.
    starts = Counter(it for it in following if len(it) == SURE_OVERLAP and {*"CG"} <= {*it})
    for start, count in starts.most_common(1):
        if count >= max(_LEAST_READ_THROUGHS, starts.total() / 2):
            return _follow("unknown", start, reads)
    return None


def _follow(name: str, sequence: str, reads: list[str]) -> Adapter:
    """The adapter as the reads continue it: kits that share the first bases differ after them."""
    start = sequence[:SURE_OVERLAP]
    sightings = [read[read.index(start) :] for read in reads if start in read]
    consensus = start
    for column in range(len(start), ADAPTER_WINDOW):
        # The stated sequence has half the vote of a read, so it decides only where none reaches.
        votes = Counter([it[column] for it in sightings if column < len(it)] * 2)
        votes.update(sequence[column : column + 1])
        del votes["N"]
        if 2 * max(votes.values(), default=0) <= votes.total():
            break
        consensus += votes.most_common(1)[0][0]
    share = len(sightings) / len(reads)
    return Adapter(name, consensus, share, share >= _LEAST_SHARE)
