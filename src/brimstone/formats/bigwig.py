"""Writes bigWig files of values at single bases (Kent et al. 2010), from arrays as they come.

The libraries for this keep buffers for every contig, or all zoom levels, until the file is closed.
"""

import shutil
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import deflate
import numpy as np
from numpy.typing import NDArray

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.files import atomic_output
from brimstone.genome.loci import contig_of, position_of, to_loci

_MAGIC, _CONTIG_TREE, _BLOCK_TREE = 0x888FFC26, 0x78CA8C91, 0x2468ACE0
_VERSION, _VARIABLE_STEP = 4, 2
_ZOOMS = [1024 * 4**level for level in range(7)]  # bases in a summary
_BLOCK_ITEMS, _NODE_ITEMS = 1024, 256
_HEADER, _ZOOM_HEADER = struct.Struct("<IHHQQQHHQQIQ"), struct.Struct("<IIQQ")
_TOTAL, _SECTION = struct.Struct("<Qdddd"), struct.Struct("<IIIIIBBH")
_ITEM = np.dtype([("start", "<u4"), ("value", "<f4")])
_SUMMARY = np.dtype(
    [(name, "<u4") for name in ("contig", "start", "end", "bases")]
    + [(name, "<f4") for name in ("least", "most", "sum", "squares")]
)
_ACROSS_SITES = np.add, np.minimum, np.maximum, np.add, np.add  # for bases, least, most, ...


class _Blocks:
    """Compressed blocks in a stream, with the loci and bytes that each spans."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.items = stream, 0
        self._spans: list[tuple[int, int, int, int]] = []

    def add(self, first: int, end: int, items: NDArray[Any], header: bytes = b"") -> None:
        # ISA-L would be quicker, but its bytes for the same data vary, and so would checksums.
        packed = deflate.zlib_compress(header + items.tobytes(), 1)
        self._spans.append((first, end, self.stream.tell(), len(packed)))
        self.stream.write(packed)
        self.items += items.size

    def __len__(self) -> int:
        return len(self._spans)

    def write_index(self, file: IO[bytes], moved_by: int) -> None:
        spans = self._spans

        def reach(first: int, stop: int) -> bytes:
            ends = np.array([spans[first][0], spans[stop - 1][1]] if spans else [0, 0])
            return np.column_stack([contig_of(ends), position_of(ends)]).astype("<u4").tobytes()

        file.write(struct.pack("<IIQ", _BLOCK_TREE, _NODE_ITEMS, len(spans)))
        file.write(reach(0, len(spans)) + struct.pack("<QII", file.tell(), _BLOCK_ITEMS, 0))
        leaves = [
            reach(at, at + 1) + struct.pack("<QQ", offset + moved_by, size)
            for at, (_, _, offset, size) in enumerate(spans)
        ]
        _write_tree(file, leaves, reach)


class BigWig:
    """Takes values in the order of `lengths`, and by rising position within each contig."""

    def __init__(
        self, file: IO[bytes], spools: list[IO[bytes]], lengths: Mapping[str, int]
    ) -> None:
        self._file, self._numbers = file, {name: at for at, name in enumerate(lengths)}
        self._data, self._zooms = _Blocks(file), [_Blocks(spool) for spool in spools]
        self._totals: list[list[float]] = []
        self._total_offset = _HEADER.size + len(_ZOOMS) * _ZOOM_HEADER.size
        file.write(bytes(self._total_offset + _TOTAL.size))
        _write_contigs(file, lengths)
        self._data_offset = file.tell()
        file.write(bytes(8))

    def add(self, contigs: Sequence[str], locus: Int64s, value: NDArray[Any]) -> None:
        """Add values at loci that number `contigs`. NaN is no value."""
        locus, value = locus[~np.isnan(value)], value[~np.isnan(value)].astype(np.float64)
        if not locus.size:
            return
        numbers = np.array([self._numbers.get(name, -1) for name in contigs])
        locus = to_loci(numbers[contig_of(locus)], position_of(locus))
        items = np.rec.fromarrays([position_of(locus), value], dtype=_ITEM)
        for start, end in pairwise([*_starts_of_runs(contig_of(locus)), locus.size]):
            for first in range(start, end, _BLOCK_ITEMS):
                block = items[first : min(first + _BLOCK_ITEMS, end)]
                low, high = locus[first], locus[first + block.size - 1] + 1
                reach = contig_of(low), position_of(low), position_of(high)
                self._data.add(
                    low, high, block, _SECTION.pack(*reach, 0, 1, _VARIABLE_STEP, 0, block.size)
                )
        self._summarise(locus, value)

    def _summarise(self, locus: Int64s, value: Floats) -> None:
        """Each zoom level is made from the one before."""
        end, columns = locus + 1, [np.ones(locus.size), value, value, value, value**2]
        for bases, zoom in zip(_ZOOMS, self._zooms, strict=True):
            first = _starts_of_runs(locus // bases)
            locus, end = locus[first], np.maximum.reduceat(end, first)
            columns = [
                how.reduceat(it, first) for how, it in zip(_ACROSS_SITES, columns, strict=True)
            ]
            places = contig_of(locus), position_of(locus), position_of(end)
            summaries = np.rec.fromarrays([*places, *columns], dtype=_SUMMARY)
            for at in range(0, locus.size, _BLOCK_ITEMS):
                block = summaries[at : at + _BLOCK_ITEMS]
                zoom.add(locus[at], end[at + block.size - 1], block)
        self._totals.append(
            [how.reduce(it) for how, it in zip(_ACROSS_SITES, columns, strict=True)]
        )

    def finish(self) -> None:
        file, zoom_headers = self._file, b""
        index_offset = file.tell()
        self._data.write_index(file, 0)
        for bases, zoom in zip(_ZOOMS, self._zooms, strict=True):
            start = file.tell()
            file.write(struct.pack("<I", zoom.items))
            zoom.stream.seek(0)
            shutil.copyfileobj(zoom.stream, file)
            zoom_headers += _ZOOM_HEADER.pack(bases, 0, start, file.tell())
            zoom.write_index(file, start + 4)
        file.write(struct.pack("<I", _MAGIC))
        by_column = zip(_ACROSS_SITES, np.array(self._totals or [[0] * 5]).T, strict=True)
        bases, *total = (how.reduce(column) for how, column in by_column)
        offsets = self._total_offset + _TOTAL.size, self._data_offset, index_offset
        largest_block = _BLOCK_ITEMS * _SUMMARY.itemsize
        file.seek(0)
        file.write(
            _HEADER.pack(
                _MAGIC,
                _VERSION,
                len(_ZOOMS),
                *offsets,
                0,
                0,
                0,
                self._total_offset,
                largest_block,
                0,
            )
        )
        file.write(zoom_headers + _TOTAL.pack(int(bases), *total))
        file.seek(self._data_offset)
        file.write(struct.pack("<Q", len(self._data)))


@contextmanager
def writing_bigwig(path: Path, lengths: Mapping[str, int]) -> Iterator[BigWig]:
    with atomic_output(path) as unfinished, unfinished.open("wb") as file, ExitStack() as opened:
        spools: list[IO[bytes]] = [
            opened.enter_context(TemporaryFile(dir=unfinished.parent)) for _ in _ZOOMS
        ]
        track = BigWig(file, spools, lengths or {"none": 1})  # Readers need a contig.
        yield track
        track.finish()


def _starts_of_runs(values: Int64s) -> Int64s:
    return np.flatnonzero(np.diff(values, prepend=-1))


def _write_contigs(file: IO[bytes], lengths: Mapping[str, int]) -> None:
    contigs = sorted((name.encode(), at, size) for at, (name, size) in enumerate(lengths.items()))
    width = max(len(name) for name, _, _ in contigs)
    leaves = [struct.pack(f"<{width}sII", *contig) for contig in contigs]
    node_items = min(_NODE_ITEMS, len(leaves))
    file.write(struct.pack("<IIIIQQ", _CONTIG_TREE, node_items, width, 8, len(leaves), 0))
    _write_tree(file, leaves, lambda first, _: leaves[first][:width])


def _write_tree(file: IO[bytes], leaves: list[bytes], key: Callable[[int, int], bytes]) -> None:
    """Write a tree from its root down. `key` describes the leaves from one to before another."""
    reach = 1  # the leaves under one item of the level being written
    while reach * _NODE_ITEMS < len(leaves):
        reach *= _NODE_ITEMS
    while reach > 1:
        firsts = range(0, len(leaves), reach)
        keys = [key(first, min(first + reach, len(leaves))) for first in firsts]
        reach //= _NODE_ITEMS
        item_size = len(keys[0]) + 8
        children = file.tell() + 4 * -(-len(keys) // _NODE_ITEMS) + item_size * len(keys)
        child_size = 4 + _NODE_ITEMS * (item_size if reach > 1 else len(leaves[0]))
        items = [it + struct.pack("<Q", children + at * child_size) for at, it in enumerate(keys)]
        _write_nodes(file, items, is_leaf=False)
    _write_nodes(file, leaves, is_leaf=True)


def _write_nodes(file: IO[bytes], items: list[bytes], is_leaf: bool) -> None:
    for first in range(0, max(len(items), 1), _NODE_ITEMS):
        node = items[first : first + _NODE_ITEMS]
        file.write(struct.pack("<BBH", is_leaf, 0, len(node)) + b"".join(node))
