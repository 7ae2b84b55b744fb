"""Opens a sample's files as streams of records in order of position, and takes a sample of them."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from brimstone.call.input.sample import Sample
from brimstone.call.input.windows import END, Stream
from brimstone.call.memory import threads_that_convert
from brimstone.call.settings import CallSettings
from brimstone.core.arrays import Int64s
from brimstone.core.workers import Workers
from brimstone.formats.bam.read import BLOCKS_AT_ONCE, BamFile, is_bam, open_bam, read_header
from brimstone.formats.bam.records import Records
from brimstone.formats.bam.samtools import convert_to_bam
from brimstone.formats.bam.seek import is_sorted, starting_at
from brimstone.formats.bam.sort import write_sorted
from brimstone.genome.loci import CONTIG_SHIFT
from brimstone.genome.reference import Reference

SAMPLE_BASES = 48_000_000  # A read counts as at least _SHORTEST of them.
_SHORTEST, _STRETCHES, _BLOCKS_IN_A_SAMPLE = 125, 16, 8
_WORTH_REREADING = 1.5


def open_sample(
    paths: Sequence[Path], reference: Reference, settings: CallSettings, threads: int, scratch: Path
) -> Sample:
    """Check the files' headers, and then make a sorted BAM of any that is none."""

    def convert(number: int) -> BamFile:
        copy = scratch / f"converted-{number}.bam"
        fitting = min(threads, threads_that_convert(settings))
        convert_to_bam(paths[number], reference.fasta, copy, fitting)
        return open_bam(copy, paths[number])

    def in_order(number: int, header: BamFile) -> BamFile:
        bam = header if is_bam(header.path) else convert(number)
        if is_sorted(bam):
            return bam
        write_sorted([bam.path], copy := scratch / f"sorted-{number}.bam", threads, settings.memory)
        return open_bam(copy, bam.source)

    # A pipe can be read only once.
    headers = [read_header(it) if it.is_file() else convert(at) for at, it in enumerate(paths)]
    sample = Sample.open(headers, reference, settings)
    return replace(sample, bams=tuple(in_order(*it) for it in enumerate(headers)))


@contextmanager
def open_streams(
    bams: Sequence[BamFile],
    workers: Workers,
    blocks: int = BLOCKS_AT_ONCE,
    advance: Callable[[float], None] = lambda _: None,
) -> Iterator[list[Stream]]:
    with ExitStack() as stack:
        each = max(blocks // len(bams), 1)
        readers = [stack.enter_context(closing(it.records(workers, each, advance))) for it in bams]
        yield [Stream(bams, number, reader) for number, reader in enumerate(readers)]


def sampled_streams(sample: Sample, workers: Workers) -> list[Stream]:
    """Up to SAMPLE_BASES of reads, from the start of each of some equal stretches of the genome.

    What a stretch leaves of its share goes to the others, so a small file is taken whole. The
    choice depends on the records alone, and so is the same in a BAM, in a CRAM and in memory.
    """
    unfinished = list(pairwise([*_even_loci(sample.contigs.lengths), END]))
    taken: dict[int, list[list[Records]]] = {}  # by the stretch's start, and by file
    left, share = SAMPLE_BASES, 0
    while unfinished and left // len(unfinished) > _WORTH_REREADING * share:
        share = left // len(unfinished)
        for start, end in list(unfinished):
            bams = [starting_at(bam, start) for bam in sample.bams]
            with open_streams(bams, workers, _BLOCKS_IN_A_SAMPLE) as streams:
                taken[start], bases = _take(streams, start, end, share)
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
    parts = [[next(candidates).subset(next(choices)) for _ in it.held] for it in streams]
    return parts, int(costs.sum())


def _even_loci(lengths: Int64s) -> list[int]:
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
