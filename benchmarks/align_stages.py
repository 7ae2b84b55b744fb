"""Times each stage of `align` in one thread, and says how many threads the serial ones can feed.

Usage: python -m benchmarks.align_stages FOLDER [--reference FASTA]
"""

import argparse
import time
from collections import defaultdict, deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from brimstone.align.lane_plans import BaseLanePlan
from brimstone.align.plan import AlignmentPlan, plan_alignment
from brimstone.align.records.calls import add_calls
from brimstone.align.records.encode import encode_records
from brimstone.align.records.fields import record_fields
from brimstone.align.settings import AlignSettings
from brimstone.align.summary import summarise_batch
from brimstone.formats.bam.write import compress_records
from brimstone.formats.fastq_slices import RECORDS_PER_SLICE, Slice, inflate, read_slices
from brimstone.library.conversion import copy_strands
from brimstone.library.survey import shows_other_strands
from brimstone.simulate.genome import simulate_genome
from brimstone.simulate.reads import simulate_reads

GENOME_BASES = 70_000_000
SLICES = 40
READS = 2 * SLICES * RECORDS_PER_SLICE
INFLATING, CUTTING, WRITING = "Inflating", "Cutting into slices", "Writing"


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    def __call__(self, stage: str, function: Callable[..., Any], *arguments: Any) -> Any:
        started = time.thread_time()
        result = function(*arguments)
        self.seconds[stage] += time.thread_time() - started
        return result


def run_stages(plan: AlignmentPlan, piece: Slice, bam: BinaryIO, timed: Stopwatch) -> None:
    lane, genomes = plan.lanes[0], plan.genomes.bases
    assert isinstance(lane, BaseLanePlan)
    batch = timed("Parsing", lane.layout.parse, piece)
    trimmed = timed(
        "Trimming", lane.trimming.apply, batch, copy_strands(batch, lane.library.strands)
    )
    timed("Trimming", shows_other_strands, batch, trimmed.kept, lane.library)
    mapped = timed("Aligning", lane.engine.map, batch, trimmed.kept)
    fields = timed("Encoding records", record_fields, batch, mapped)
    records = timed("Encoding records", encode_records, batch, mapped, fields, "s", False)
    records = timed("Adding calls", add_calls, records, genomes, plan.header)
    timed("Counting", summarise_batch, batch, trimmed, mapped, fields, lane.library, 0)
    timed(WRITING, bam.write, timed("Compressing", compress_records, records).data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the genome, index and reads")
    parser.add_argument("--reference", type=Path, help="in place of a made-up genome")
    arguments = parser.parse_args()
    reference, reads = (
        arguments.reference or arguments.folder / "genome.fa",
        arguments.folder / "reads",
    )
    if not arguments.reference and not reference.exists():
        simulate_genome(reference, GENOME_BASES, repeats=True)
    if not reads.exists():
        options = {"read_length": 150, "insert": 320, "true_levels": "none"}
        simulate_reads(reference, reads, fragments=READS // 2, **options)
    lane = (reads / "reads_1.fq.gz", reads / "reads_2.fq.gz")
    plan = plan_alignment(reference, [lane], AlignSettings())

    # A slice of one pair takes as long in Python as a full one, and next to no time in kernels.
    first = next(read_slices(lane))
    one_pair = Slice(tuple(b"".join(it.splitlines(True)[:4]) for it in first.texts), 0)
    timed, overhead, slices = Stopwatch(), Stopwatch(), read_slices(lane)
    for path in lane:
        timed(INFLATING, deque, inflate(path), 0)
    timed.seconds[CUTTING] = -timed.seconds[INFLATING]  # Taking a slice inflates it too.
    with (arguments.folder / "stages.bam").open("wb") as bam:
        run_stages(plan, first, bam, Stopwatch())
        for _ in range(SLICES):
            run_stages(plan, timed(CUTTING, next, slices), bam, timed)
            run_stages(plan, one_pair, bam, overhead)

    total = sum(timed.seconds.values())
    print("| Stage | Microseconds a read | Share |\n|---|--:|--:|")
    for stage, seconds in [*timed.seconds.items(), ("All", total)]:
        print(f"| {stage} | {seconds / READS * 1e6:.2f} | {seconds / total:.1%} |")
    serial = {
        "Inflating one file": timed.seconds[INFLATING] / len(lane),
        "Cutting one file": timed.seconds[CUTTING] / len(lane),
        "Writing the BAM": timed.seconds[WRITING],
        "Python, under its lock": sum(overhead.seconds.values()),
    }
    print("\n| Serial part | Share | Threads that it can serve |\n|---|--:|--:|")
    for part, seconds in serial.items():
        print(f"| {part} | {seconds / total:.1%} | {total / seconds:.0f} |")


if __name__ == "__main__":
    main()
