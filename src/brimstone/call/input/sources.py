"""Opens a sample's files as streams of records in order of position, and takes a sample of them."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from brimstone.call.input.sample import Sample
from brimstone.call.input.windows import END, Stream
from brimstone.call.memory import memory_to_sort
from brimstone.call.settings import CallSettings
from brimstone.core.arrays import Int64s
from brimstone.core.progress import progress
from brimstone.core.workers import Workers
from brimstone.formats.bam.cram import SortedCram, fasta_for_cram, is_cram
from brimstone.formats.bam.read import BLOCKS_AT_ONCE, BamFile, read_header
from brimstone.formats.bam.records import Records, copy_records
from brimstone.formats.bam.samtools import decoded, read_pieces
from brimstone.formats.bam.seek import SortedBam, is_sorted
from brimstone.formats.bam.sort import sort_records
from brimstone.formats.bam.stream import Header, SortedRecords
from brimstone.genome.loci import CONTIG_SHIFT
from brimstone.genome.reference import Reference

SAMPLE_BASES = 32_000_000  # A read counts as at least _SHORTEST of them.
_SHORTEST, _STRETCHES = 125, 16
_WORTH_REREADING = 1.5
_BLOCKS_TO_SORT = 16  # at a time
_MEMORY_OF_DECODER = 64 << 20  # allowed for each of htslib's threads


def open_sample(
    inputs: Sequence[Path | SortedRecords],
    reference: Reference,
    settings: CallSettings,
    threads: int,
    scratch: Path,
) -> Sample:
    """Check the files' headers, and then sort any that can't be read in order as they are."""
    workers, memory = Workers(threads), memory_to_sort(settings) // len(inputs)
    decoders = max(min(threads, memory // _MEMORY_OF_DECODER), 1)
    genomes = [reference.fasta, *settings.controls]

    def decode_and_sort(number: int, path: Path, fasta: Path | None = None) -> SortedRecords:
        with (
            progress(f"Sorting {path.name}", None),
            decoded(path, read_pieces(path), decoders, fasta) as (header, stream),
        ):
            return sort_records(header, stream, scratch / f"sorted-{number}", workers, memory)

    def look_at(number: int, given: Path | SortedRecords) -> Header | SortedRecords:
        if not isinstance(given, Path):
            return given
        return read_header(given) if given.is_file() else decode_and_sort(number, given)  # a pipe

    def in_order(number: int, seen: Header | SortedRecords) -> SortedRecords:
        if not isinstance(seen, Header):
            return seen
        if isinstance(seen, BamFile):
            if is_sorted(as_it_is := SortedBam(seen, max(BLOCKS_AT_ONCE // len(inputs), 1))):
                return as_it_is
            with progress(f"Sorting {seen.source.name}", seen.source.stat().st_size) as advance:
                stream = seen.records(workers, _BLOCKS_TO_SORT, advance)
                return sort_records(seen, stream, scratch / f"sorted-{number}", workers, memory)
        if not is_cram(seen.source):
            return decode_and_sort(number, seen.source)
        fasta = fasta_for_cram(seen, genomes, scratch / f"genome-{number}")
        return SortedCram.open(seen, fasta) or decode_and_sort(number, seen.source, fasta)

    opened = [look_at(*it) for it in enumerate(inputs)]
    headers = [it if isinstance(it, Header) else it.header for it in opened]
    sample = Sample.open(headers, reference, settings)
    return replace(sample, sources=tuple(in_order(*it) for it in enumerate(opened)))


@contextmanager
def open_streams(sample: Sample, workers: Workers, start: int = 0) -> Iterator[list[Stream]]:
    with ExitStack() as stack:
        readers = [
            stack.enter_context(closing(it.records(workers, start))) for it in sample.sources
        ]
        yield [Stream(sample.bams, number, it) for number, it in enumerate(readers)]


def sampled_streams(sample: Sample, workers: Workers, most: int | None = None) -> list[Stream]:
    """Up to SAMPLE_BASES of reads, from the start of each of some equal stretches of the genome.

    What a stretch leaves of its share goes to the others, so a small file is taken whole. The
    choice depends on the records alone, and so is the same in a BAM, in a CRAM and in memory.
    """
    unfinished = list(pairwise([*even_loci(sample.contigs.lengths), END]))
    taken: dict[int, list[list[Records]]] = {}  # by the stretch's start, and by file
    left, share = most or SAMPLE_BASES, 0

    def take(stretch: tuple[int, int]) -> tuple[list[list[Records]], int]:
        with open_streams(sample, Workers(1), stretch[0]) as streams:
            return _take(streams, *stretch, share)

    while unfinished and left // len(unfinished) > _WORTH_REREADING * share:
        share, stretches = left // len(unfinished), list(unfinished)
        for (start, end), (parts, bases) in zip(
            stretches, workers.map(take, stretches), strict=True
        ):
            taken[start] = parts
            if bases <= share:
                unfinished.remove((start, end))
                left -= bases
    by_file = enumerate(zip(*taken.values(), strict=True))
    return [Stream(sample.bams, at, _drain(list(chain(*parts)))) for at, parts in by_file]


def _take(
    streams: list[Stream], start: int, end: int, bases: int
) -> tuple[list[list[Records]], int]:
    """Each file's first records in a stretch, up to so many bases in all, and the bases seen."""
    while True:
        behind = min(streams, key=lambda stream: stream.reached)
        before = min(behind.reached + 1, end)
        held = [it.subset(it.locus < before) for stream in streams for it in stream.held]
        if behind.reached >= end or sum(_cost(it).sum() for it in held) > bases:
            break
        behind.read_more()
        behind.release(start)
    loci, costs = _joined([it.locus for it in held]), _joined([_cost(it) for it in held])
    order = np.argsort(loci, kind="stable")  # Within a locus, a file's first records go first.
    fitting = int(np.searchsorted(costs[order].cumsum(), bases, "right"))
    chosen = np.zeros(loci.size, np.bool_)
    chosen[order[:fitting]] = True
    choices = iter(np.split(chosen, np.cumsum([it.locus.size for it in held])))
    candidates = iter(held)
    parts = [[_compact(next(candidates).subset(next(choices))) for _ in it.held] for it in streams]
    return parts, int(costs.sum())


def _compact(records: Records) -> Records:
    """So that a few records don't hold on to a large buffer."""
    if 2 * records.size.sum() > records.data.size:
        return records
    return records._replace(data=copy_records(records), offset=records.size.cumsum() - records.size)


def even_loci(lengths: Int64s) -> list[int]:
    ends = np.cumsum(lengths)
    offsets = np.arange(1, _STRETCHES) * ends[-1] // _STRETCHES
    contigs = np.searchsorted(ends, offsets, "right").clip(max=ends.size - 1)
    return sorted({0, *((contigs << CONTIG_SHIFT) + offsets - (ends - lengths)[contigs]).tolist()})


def _cost(records: Records) -> Int64s:
    return np.maximum(records.length, _SHORTEST)


def _joined(arrays: list[Int64s]) -> Int64s:
    return np.concatenate([np.empty(0, np.int64), *arrays])


def _drain(parts: list[Records]) -> Generator[Records, None, None]:
    """Lets each part's memory go once it has been used."""
    while parts:
        yield parts.pop(0)
