"""Estimates of each step's memory and disk, from the sizes of its input files alone.

The factors follow the measurements of docs/scaling.md.
"""

from collections.abc import Sequence
from pathlib import Path

from brimstone.call.settings import CallSettings
from brimstone.core.files import check_file, open_input
from brimstone.study.samples import Sample
from brimstone.workflow.step import Needs

GB = 1e9
PROCESS = 0.4 * GB  # Python, its libraries and a few threads' batches

# Bytes for each base of the reference.
INDEX = 3.7
CPG_STORE = 0.2
ALL_CONTEXTS_STORE = 1.5

# Scratch is the sorted records, and on a cluster the chunks of reads.
FOR_FASTQ_TEXT = {"bam": 0.5, "cram": 0.2, "scratch": 0.6}
# Some seconds of aligning, against the second or two that each sample spends on one thread.
_TEXT_THAT_FILLS_A_CORE = 0.2 * GB
_LEAST_MEMORY_OF_A_SAMPLE = 0.4 * GB
_PACKED_TO = 0.25  # a compressed file's share of its text


def to_index(fasta: Path) -> Needs:
    bases = _text_bytes([fasta])
    size = INDEX * bases + min(1.3 * bases, 0.7 * GB)  # Small genomes have denser seeds.
    return Needs(PROCESS + size + min(10 * bases, 0.5 * GB), size)


def to_align(fasta: Path, fastqs: Sequence[Path], alignments: str, memory: int) -> Needs:
    text, index = _text_bytes(fastqs), to_index(fasta).disk - _text_bytes([fasta])
    kept = FOR_FASTQ_TEXT.get(alignments, 0) * text
    return Needs(index + _within(memory, text), kept, FOR_FASTQ_TEXT["scratch"] * text)


def to_survey(fasta: Path, aligns: bool) -> Needs:
    return Needs(PROCESS + aligns * to_index(fasta).disk, 0)


def to_call(fasta: Path, settings: CallSettings) -> Needs:
    bases = _text_bytes([fasta])
    store = CPG_STORE if settings.contexts == ("CG",) else ALL_CONTEXTS_STORE
    return Needs(_within(settings.memory, 10 * bases), store * bases)


def to_import(tables: Sequence[Path]) -> Needs:
    text = _text_bytes(tables)
    return Needs(PROCESS + min(1.5 * GB, 3 * text), 0.1 * text)


def to_export(store: Needs) -> Needs:
    return Needs(PROCESS + min(GB, 10 * store.disk), 4 * store.disk)


def to_average(store: Needs, tracks: int) -> Needs:
    return Needs(PROCESS + min(GB, 10 * store.disk), 1.2 * tracks * store.disk)


def to_compare(stores: Sequence[Needs]) -> Needs:
    stored = sum(store.disk for store in stores)
    return Needs(PROCESS + min(3.5 * GB, 20 * stored), stored)


def to_report() -> Needs:
    return Needs(GB, 0.01 * GB)


def samples_at_once(samples: Sequence[Sample], threads: int, memory: int) -> int:
    """How many of these samples can go side by side here, where one can't keep all threads busy."""
    cores, least_memory = 1.0, _LEAST_MEMORY_OF_A_SAMPLE
    for sample in samples:
        if sample.counts:
            least_memory = max(least_memory, to_import(sample.counts).memory - PROCESS)
        else:
            reads = [*sample.bams, *(path for pair in sample.fastqs for path in pair if path)]
            cores = max(cores, _text_bytes(reads) / _TEXT_THAT_FILLS_A_CORE)
    return max(int(min(len(samples), threads / cores, (memory - PROCESS) / least_memory)), 1)


def share_of_memory(memory: int, samples: int) -> int:
    """Each sample reckons with the process itself, which they have in common."""
    return min(int(PROCESS + (memory - PROCESS) / samples), memory)


def _within(limit: int, data: float) -> float:
    """--memory covers the whole process, but can't shrink Python itself."""
    return max(PROCESS, min(limit, PROCESS + data))


def _text_bytes(paths: Sequence[Path]) -> float:
    return sum(
        check_file(path).stat().st_size / (_PACKED_TO if _is_packed(path) else 1) for path in paths
    )


def _is_packed(path: Path) -> bool:
    with path.open("rb") as raw, open_input(path) as text:
        return raw.read(4) != text.read(4)
