"""What became of the reads, the levels of the genome and the controls, and whether they fit it."""

from collections import Counter

import numpy as np

from brimstone.call.fates import COPY, FATE_NAMES, KEPT, NOT_IN_FASTA, OFF_TARGET
from brimstone.call.fragment_calls import LONGEST_UMI, NO_MATE, FragmentCalls, Row, Table
from brimstone.call.input.contigs import SAME_FASTA
from brimstone.call.input.sample import Sample
from brimstone.call.sinks.sink import Called, Sink
from brimstone.call.site_counts import OTHER
from brimstone.core.arrays import Int64s
from brimstone.core.errors import InputError
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.genome.contexts import EVERY_CONTEXT
from brimstone.genome.loci import CONTIG_SHIFT

# Against an unrelated sequence, half of the cytosines read as neither C nor T.
_UNLIKE_SHARE, _FEWEST_SITES = 0.25, 50


class ReadTallies(Sink):
    def __init__(self) -> None:
        self.reads, self.bases = np.zeros((2, len(FATE_NAMES)), np.int64)  # by fate
        self.on_target = np.zeros(2, np.int64)  # usable reads off the targets, and on them
        self.skipped: Counter[int] = Counter()  # reads, by contig
        self.umis: Counter[str] = Counter()  # fragments, by their UMI's form

    def digest(self, called: Called) -> "ReadTallies":
        part, rows = ReadTallies(), called.fragments.rows
        umis = np.zeros((2, LONGEST_UMI + 1), np.int64)
        _tally_reads(rows, part.reads, part.bases, umis)
        if part.reads[NOT_IN_FASTA]:
            skipped = rows["start"][rows["fate"] == NOT_IN_FASTA]
            part.skipped.update(_count_each(skipped >> CONTIG_SHIFT))
        if not called.fragments.on_control:
            part.on_target[:] = part.reads[OFF_TARGET], part.reads[KEPT] + part.reads[COPY:].sum()
        for in_tag, size in np.argwhere(umis).tolist():
            where = "the RX tag" if in_tag else "the name"
            part.umis[f"{size} letters in {where}"] = int(umis[in_tag, size])
        return part

    def add(self, part: "ReadTallies") -> None:
        self.reads += part.reads
        self.bases += part.bases
        self.on_target += part.on_target
        self.skipped.update(part.skipped)
        self.umis.update(part.umis)


class Levels(Sink):
    """Calls by context and state, of the genome and of each control."""

    def __init__(self, sample: Sample) -> None:
        shape = (len(EVERY_CONTEXT), 2)
        self.genome = np.zeros(shape, np.int64)
        self.control_reads: Counter[int] = Counter()  # counted ones, by contig
        self.controls = {contig: np.zeros(shape, np.int64) for contig in sample.contigs.controls}

    def digest(self, called: Called) -> tuple[int, Int64s, int]:
        fates = called.fragments.rows["fate"][: None if called.fragments.on_control else 0]
        cpgs, others = (survey.sums()[0].levels() for survey in called.surveys)
        return (
            called.fragments.window.first_contig,
            cpgs + others,
            int(np.sum(fates == KEPT)),
        )

    def add(self, part: tuple[int, Int64s, int]) -> None:
        contig, levels, reads = part
        self.controls.get(contig, self.genome)[:] += levels
        if contig in self.controls:
            self.control_reads[contig] += reads


class GenomeCheck(Sink):
    """Refuses reads of another build, from the cytosines where most show neither C nor T."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._sites = np.zeros((2, len(sample.contigs.names)), np.int64)  # unlike, and all covered

    def digest(self, called: Called) -> list[tuple[dict[int, int], dict[int, int]]]:
        return [_unlike_and_covered(survey) for survey in called.surveys]

    def add(self, part: list[tuple[dict[int, int], dict[int, int]]]) -> None:
        for survey in part:
            for sites, by_contig in zip(self._sites, survey, strict=True):
                sites[list(by_contig)] += np.fromiter(by_contig.values(), np.int64)

    def finish(self) -> None:
        unlike, covered = np.column_stack([self._sites.sum(axis=1), self._sites])
        contigs = self._sample.contigs
        for at in np.flatnonzero((covered >= _FEWEST_SITES) & (unlike > _UNLIKE_SHARE * covered)):
            place = f"on {contigs.names[at - 1]}" if at else "overall"
            raise InputError(
                self._sample.bams[0].source,
                f"it is from another genome build: {place}, "
                f"the reads show neither C nor T at {unlike[at] / covered[at]:.0%} of the "
                f"cytosines of {contigs.reference.fasta}",
                SAME_FASTA,
            )


@lean_kernel
def _tally_reads(rows: Table, reads: Int64s, bases: Int64s, umis: Int64s) -> None:
    """`umis` counts fragments, duplicates too: by whether the UMI is in a tag, and by its size."""
    for read in rows:
        reads[read["fate"]] += 1
        bases[read["fate"]] += read["length"]
        if read["umi_size"] and _was_usable(read):
            follows = read["second"] and read["mate"] != NO_MATE and _was_usable(rows[read["mate"]])
            umis[int(read["umi_in_tag"]), read["umi_size"]] += not follows


@inner_kernel
def _was_usable(read: Row) -> bool:
    return read["fate"] == KEPT or read["fate"] >= COPY


def _unlike_and_covered(survey: FragmentCalls) -> tuple[dict[int, int], dict[int, int]]:
    counts = survey.sums()[0]
    depth, other, contig = counts.depth, counts.reads[:, OTHER], counts.locus >> CONTIG_SHIFT
    return _count_each(contig[other > depth]), _count_each(contig[depth + other > 0])


def _count_each(values: Int64s) -> dict[int, int]:
    """How often each of some small numbers, from 0 up, occurs."""
    counts = np.bincount(values)
    distinct = np.flatnonzero(counts)
    return dict(zip(distinct.tolist(), counts[distinct].tolist(), strict=True))
