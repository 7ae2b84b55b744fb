"""Finds a UMI in a read's header, or in the name that an aligner made of it.

| BCL Convert, bcl2fastq | `NAME:ACGT+rTTGA 1:N:0:INDEX` |
| fastp                  | `NAME:ACGT_TTGA`, `NAME:UMI_ACGT` |
| umi_tools              | `NAME_ACGT` |
| Bismark                | `NAME 1:N:0:INDEX:ACGT_TTGA` |
| samtools fastq -T RX   | `NAME RX:Z:ACGT-TTGA` |

Bismark writes `_` for white space, so the two are alike here.
"""

import numpy as np

from brimstone.core.arrays import Bools, Int64s, UInt8s
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.formats.read_batch import ReadBatch

SHORTEST_UMI = 4
PACKED_BASES = 16  # Further ones are folded onto these, which keeps a miscall one changed base.

_COLON, _UNDERSCORE, _HYPHEN, _REVERSED, _R, _X, _Z, _NO, _YES = b":_-rRXZNY"
_PLACE = np.arange(20)
_RX = np.frombuffer(b"RXZ", np.uint8)
# An index has a few kinds, as a file may join several; the smallest kits have 32 UMIs.
_INDEX_RECURRENCE, _FEWEST_PLACES, _FEWEST_READS = 1 / 12, 5, 30


def _any_of(letters: bytes) -> Bools:
    return np.isin(np.arange(256), list(letters))


_BASE, _JOINER, _DIGIT = _any_of(b"ACGTN"), _any_of(b"+-_"), _any_of(b"0123456789")
_ENDS_WORD = _any_of(b" \t_/#")
_STARTS_FIELD = _any_of(b":_+")


@lean_kernel
def find_umi(text: UInt8s, start: int, end: int) -> tuple[int, int]:
    """The span of an RX tag's value, or else of the last field of bases that ends a word."""
    found, at = (end, end), start + 1
    while at + SHORTEST_UMI <= end:
        if not (_STARTS_FIELD[text[at - 1]] and (_BASE[text[at]] or text[at] == _REVERSED)):
            at += 1
            continue
        is_tag = _follows_tag_name(text, start, at)
        is_index = _follows_filter_flag(text, start, at)
        last, bases = _end_of_bases(text, at, end, is_index)
        if bases >= SHORTEST_UMI and (last == end or _ENDS_WORD[text[last]]):
            if is_tag and text[at - 5] == _R and text[at - 4] == _X:
                return at, last
            if not (is_tag or is_index):
                found = at, last
        at = last + 1
    return found


@inner_kernel
def _follows_tag_name(text: UInt8s, start: int, at: int) -> bool:
    """As in `BC:Z:`."""
    if at - 6 < start or not _ENDS_WORD[text[at - 6]]:
        return False
    return text[at - 3] == _COLON and text[at - 2] == _Z and text[at - 1] == _COLON


@inner_kernel
def _follows_filter_flag(text: UInt8s, start: int, at: int) -> bool:
    """As in Illumina's `1:N:0:`, after which comes the sample's index."""
    control = at - 1
    while control > start and _DIGIT[text[control - 1]]:
        control -= 1
    if control - 3 < start or text[at - 1] != _COLON or text[control - 1] != _COLON:
        return False
    return text[control - 3] == _COLON and text[control - 2] in (_NO, _YES)


@inner_kernel
def _end_of_bases(text: UInt8s, at: int, end: int, one_word: bool) -> tuple[int, int]:
    """Where some joined runs of bases end, and how many they hold."""
    last, bases = at, 0
    while at < end:
        first = at = at + (text[at] == _REVERSED)
        while at < end and _BASE[text[at]]:
            at += 1
        if at == first or not (at == end or _ENDS_WORD[text[at]] or _JOINER[text[at]]):
            break
        last, bases = at, bases + at - first
        if at == end or not _JOINER[text[at]] or (one_word and text[at] == _UNDERSCORE):
            break
        at += 1
    return last, bases


@lean_kernel
def pack_umi(text: UInt8s, start: int, end: int) -> tuple[int, int]:
    """Two bits for each base, with N as G, and the number of bases. Other text is hashed in."""
    packed = bases = 0
    for letter in text[start:end]:
        if _BASE[letter]:
            packed ^= (int(letter) >> 1 & 3) << 2 * (bases % PACKED_BASES)
            bases += 1
        elif not (_JOINER[letter] or letter == _REVERSED):
            packed = (packed * 0x01000193 + letter) * 0x9E3779B1 & 0xFFFFFFFF
            bases += 1
    return packed, bases


def headers_have_umis(text: UInt8s, headers: Int64s, batch: ReadBatch) -> bool:
    """`headers` has the start and end of each read's. Its first bases stand for its place."""
    spans, packed = _find_umis(text, headers)
    reads = np.flatnonzero(spans[:, 1] > spans[:, 0])
    if 2 * batch.mates * reads.size <= len(headers):
        return False
    reads = reads[reads % batch.mates == reads[0] % batch.mates]
    firsts = np.append(batch.bases, 0).take(batch.offsets[reads, None] + _PLACE, mode="clip")
    places = (firsts & 1) @ (1 << _PLACE)  # Only purines and pyrimidines are told apart.
    return not is_sample_index(packed[reads], places, np.zeros_like(places))[0]


def _find_umis(text: UInt8s, headers: Int64s) -> tuple[Int64s, Int64s]:
    """Each UMI's start and end, which are equal if there is none, and the UMI packed."""
    spans, packed = np.empty_like(headers), np.empty(len(headers), np.int64)
    _umi_spans(text, headers, spans, packed)
    return spans, packed


@lean_kernel
def _umi_spans(text: UInt8s, headers: Int64s, spans: Int64s, packed: Int64s) -> None:
    for read in range(len(headers)):
        start, end = find_umi(text, headers[read, 0], headers[read, 1])
        spans[read, 0], spans[read, 1], packed[read] = start, end, pack_umi(text, start, end)[0]


def rx_tags(text: UInt8s, headers: Int64s) -> tuple[UInt8s, Int64s]:
    """Each UMI as BAM's RX tag, with `-` between its parts as SAM asks, and the tags' offsets."""
    spans = _find_umis(text, headers)[0]
    room = int(np.diff(spans).sum()) + (_RX.size + 1) * len(spans)
    tags, offsets = np.empty(room, np.uint8), np.zeros(len(spans) + 1, np.int64)
    _write_tags(text, spans, tags, offsets)
    return tags[: offsets[-1]], offsets


@lean_kernel
def _write_tags(text: UInt8s, spans: Int64s, tags: UInt8s, offsets: Int64s) -> None:
    at = 0
    for read in range(len(spans)):
        if spans[read, 1] > spans[read, 0]:
            for letter in _RX:
                tags[at], at = letter, at + 1
            for letter in text[spans[read, 0] : spans[read, 1]]:
                tags[at] = _HYPHEN if _JOINER[letter] else letter
                at += letter != _REVERSED
            tags[at], at = 0, at + 1
        offsets[read + 1] = at


def is_sample_index(umis: Int64s, places: Int64s, groups: Int64s) -> tuple[bool, bool]:
    """Whether these "UMIs" recur within a read group as an index does, and whether that is clear.

    PCR copies share a true UMI too, so if possible only fragments of different places count.
    """
    same_group, same_umi = _pairs_alike(groups), _pairs_alike(groups, umis)
    apart = same_group - _pairs_alike(groups, places)
    if np.unique(places).size >= _FEWEST_PLACES and apart:
        recurrence = (same_umi - _pairs_alike(groups, places, umis)) / apart
        return recurrence > _INDEX_RECURRENCE, True
    if umis.size < _FEWEST_READS:
        return False, False
    recurs = same_umi > _INDEX_RECURRENCE * same_group
    return recurs, not recurs


def _pairs_alike(*columns: Int64s) -> int:
    """The ordered pairs of rows that are equal in all these columns."""
    keys = np.zeros(columns[0].size, np.int64)
    for column in columns:
        keys = (keys ^ keys >> 29) * 0x2545F4914F6CDD1D + column
    counts = np.unique(keys, return_counts=True)[1]
    return int(counts @ (counts - 1))
