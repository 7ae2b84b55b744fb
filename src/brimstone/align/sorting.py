"""Reads to records in order of position, and from there to an indexed BAM or CRAM file.

This is the way of `run`: the aligner's records go to the sorter in memory, and the writer and the
caller both take them from it.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from brimstone.align.chunks import Chunk, Lane, file_bytes, whole_lanes
from brimstone.align.genomes import Genomes
from brimstone.align.plan import AlignmentPlan, best_slice, plan_alignment
from brimstone.align.records.calls import add_calls
from brimstone.align.settings import AlignSettings
from brimstone.align.stream import Slices, align_slice, empty_summary
from brimstone.align.summary import AlignmentSummary
from brimstone.core.progress import progress, say
from brimstone.core.workers import Workers
from brimstone.formats.bam.cram import write_cram
from brimstone.formats.bam.records import Records
from brimstone.formats.bam.sort import Run, SortedRuns, Sorter, sort_records
from brimstone.formats.bam.write import Blocks, compress_records, write_bam
from brimstone.formats.fastq_slices import Slice

# The rest of --memory is for the caller, which starts while the sorted records are held.
_SORTERS_SHARE = 0.75
_MEMORY_OF_PYTHON, _MEMORY_OF_THREAD = 350 << 20, 30 << 20
_LANES_SURVEYED = 4
_BATCHES_A_SWEEP = 16  # after which the pages of the genome that were read are given back


def sorting_memory(memory: int, threads: int) -> int:
    return int(_SORTERS_SHARE * (memory - _MEMORY_OF_PYTHON - threads * _MEMORY_OF_THREAD))


def align_and_sort(
    plan: AlignmentPlan,
    chunks: Sequence[Chunk],
    folder: Path,
    threads: int,
    memory: int,
    *,
    all_on_disk: bool = False,
) -> tuple[list[Run], AlignmentSummary]:
    """What doesn't fit in memory goes into the folder, where a second call finds it and goes on."""
    workers, total, done = Workers(threads), empty_summary(plan), (0, -1)
    sorter = Sorter(folder, sorting_memory(memory, threads), workers)
    if sorter.mark:
        done, total = tuple(sorter.mark["done"]), AlignmentSummary.from_json(sorter.mark["counts"])
        say(f"{plan.sample}: going on after the {total.reads:,} reads that are aligned already.")

    def work(numbered: tuple[int, Slice]) -> tuple[Records, AlignmentSummary, tuple[int, int]]:
        lane, piece = numbered
        return *align_slice(plan, lane, piece), (lane, piece.first_record)

    def slices_to_do() -> Slices:
        for chunk in chunks:
            if chunk.lane < done[0]:
                advance(file_bytes([chunk]) or 0)
                continue
            with closing(chunk.slices(threads)) as slices:
                for piece in slices:
                    advance(piece.file_bytes)
                    if (chunk.lane, piece.first_record) > done:
                        yield chunk.lane, piece

    with progress(f"Aligning {plan.sample}", file_bytes(chunks)) as advance:
        for records, counts, place in workers.map(work, slices_to_do()):
            total += counts
            sorter.add(records, {"done": place, "counts": vars(total)})
    if all_on_disk:
        sorter.spill_all()
    return sorter.finish(), total


def align_first_reads(
    fasta: Path, lanes: Sequence[Lane], settings: AlignSettings, threads: int, scratch: Path
) -> SortedRuns:
    """The slice that each of the first few lanes is judged by."""
    lanes, workers = lanes[:_LANES_SURVEYED], Workers(threads)
    pieces = [best_slice(chunk) for chunk in whole_lanes(lanes)]
    plan = plan_alignment(fasta, lanes, settings, threads, pieces)
    stream = workers.map(lambda it: align_slice(plan, *it)[0], enumerate(pieces))
    return sort_records(plan.header, stream, scratch / "first reads", workers, _MEMORY_OF_PYTHON)


def write_alignments(runs: SortedRuns, genomes: Genomes, output: Path, threads: int) -> None:
    """The output's suffix says whether it is BAM or CRAM."""
    workers, bases = Workers(threads), genomes.bases

    def compress(records: Records) -> Blocks:
        return compress_records(add_calls(records, bases, runs.header), indexed=True)

    def stream() -> Iterator[Records]:
        with progress(f"Writing {output.name}", runs.size) as advance:
            for number, records in enumerate(runs.records(workers), 1):
                yield records
                advance(int(records.size.sum()))
                if number % _BATCHES_A_SWEEP == 0:
                    genomes.reference.unmap_pages()

    if output.suffix == ".cram":
        write_cram(output, runs.header, stream(), threads)
    else:
        write_bam(output, runs.header, workers.map(compress, stream()), indexed=True)
