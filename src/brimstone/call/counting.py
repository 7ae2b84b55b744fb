"""One pass over a sample's sorted records, under one plan."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from brimstone.call.batches import BATCH_RECORDS, END, Stream, Windows
from brimstone.call.duplicates import SeenMolecules
from brimstone.call.fates import NOT_MAPPED
from brimstone.call.finishing import Finisher
from brimstone.call.memory import threads_that_count
from brimstone.call.plan import Plan, review
from brimstone.call.sample import Sample
from brimstone.call.tallies import Tallies
from brimstone.call.work import Counted, Sifted, count_batch, sift_reads
from brimstone.core.progress import progress
from brimstone.counts.sites import SiteBlock
from brimstone.formats.bam.read import BLOCKS_AT_ONCE, shared_threads


class PlanChangedError(Exception):
    def __init__(self, plan: Plan) -> None:
        self.plan = plan


class Count:
    """`blocks` raises PlanChangedError or UnsortedError if the count has to start again."""

    def __init__(self, sample: Sample, plan: Plan, threads: int, scratch: Path) -> None:
        self.sample, self.plan = sample, plan
        self.tallies = Tallies(len(sample.lanes.names))
        self.finisher = Finisher(sample, scratch)
        self._threads, self._scratch = min(threads, threads_that_count(sample)), scratch

    def blocks(self) -> Generator[SiteBlock, None, None]:
        next_review = self.plan.next_review
        with closing(self._count_batches()) as batches:
            for counted in batches:
                self.tallies.add(counted.tallies)
                reads = int(self.tallies.reads.sum())
                is_last = counted.batch.settled == END
                if is_last or reads >= max(next_review, BATCH_RECORDS // 2):
                    if better := review(self.plan, self.tallies, self.sample):
                        # Earlier reviews saw less, and must not undo this one.
                        raise PlanChangedError(replace(better, next_review=reads + is_last))
                    next_review = 2 * reads
                yield from self.finisher.blocks(counted)
                self.sample.contigs.reference.unmap_pages()

    def _count_batches(self) -> Generator[Counted, None, None]:
        sample, plan, bams = self.sample, self.plan, self.sample.bams
        with ExitStack() as stack:
            workers = stack.enter_context(shared_threads(self._threads))
            size = sum(bam.path.stat().st_size for bam in bams)
            advance = stack.enter_context(progress("Counting", size))
            blocks = max(BLOCKS_AT_ONCE // len(bams), 1)
            streams = [
                Stream(
                    bam, number, stack.enter_context(closing(bam.records(workers, blocks, advance)))
                )
                for number, bam in enumerate(bams)
            ]
            windows = Windows(streams, sample.contigs.boundaries, self._scratch)
            batches = stack.enter_context(closing(windows.batches()))
            sifted = workers.map(partial(sift_reads, sample, plan), batches)
            yield from workers.map(partial(count_batch, sample, plan), _without_seen(sifted))
        self.tallies.reads[NOT_MAPPED] += sum(stream.unplaced_reads for stream in streams)
        self.tallies.bases[NOT_MAPPED] += sum(stream.unplaced_bases for stream in streams)


def _without_seen(batches: Iterator[Sifted]) -> Iterator[Sifted]:
    seen = SeenMolecules()
    for sifted in batches:
        seen.drop_seen(sifted.batch, sifted.reads.rows, sifted.molecules)
        yield sifted
