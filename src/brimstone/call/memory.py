"""How many threads fit in --memory. The figures are from benchmarks/calling_memory.py."""

from contextlib import closing

from brimstone.call.input.sample import Sample
from brimstone.call.input.windows import PILE_RECORDS
from brimstone.call.settings import CallSettings
from brimstone.core.progress import warn
from brimstone.core.workers import Workers
from brimstone.formats.bam.sort import SortedRuns
from brimstone.formats.bam.stream import SortedRecords
from brimstone.genome.contexts import CG

# One thread on 150-base reads: plain, with other contexts or with evidence, and with both.
_FLOORS = (500 << 20, 700 << 20, 1000 << 20)
_MEMORY_OF_PYTHON = 350 << 20  # with its libraries, and the writing of the counts
# At worst a thread holds this many bytes for each record of a pile.
_COPIES_OF_RECORD, _MEMORY_OF_RECORD = 2, 800
_MEMORY_OF_BASE_BEYOND_CPGS, _MEMORY_OF_CALL_AS_EVIDENCE = 10, 300
_CPGS_A_BASE, _CYTOSINES_A_BASE = 0.03, 0.25  # on one strand


def warn_if_under_floor(settings: CallSettings) -> None:
    floor = _FLOORS[(settings.context_codes != (CG,)) + settings.lists_evidence]
    if settings.memory < floor:
        warn(
            f"Calling may need {floor >> 20}M even on one thread, which is more than "
            f"--memory {settings.memory >> 20}M. It will use as little as it can."
        )


def memory_to_sort(settings: CallSettings) -> int:
    """Half of what is free, since records that were sorted in memory stay there while counted."""
    return (settings.memory - _MEMORY_OF_PYTHON) // 2


def threads_that_count(sample: Sample) -> int:
    each = PILE_RECORDS * max(_memory_of_record(it, sample.settings) for it in sample.sources)
    held = sum(it.memory for it in sample.sources if isinstance(it, SortedRuns))
    return max(int((sample.settings.memory - _MEMORY_OF_PYTHON - held) / each), 1)


def _memory_of_record(source: SortedRecords, settings: CallSettings) -> float:
    """Judged by the file's first records."""
    with closing(source.records(Workers(1))) as chunks:
        if (records := next(chunks, None)) is None:
            return _MEMORY_OF_RECORD
    size, length = (it.sum() / max(it.size, 1) for it in (records.size, records.length))
    only_cpgs = settings.context_codes == (CG,)
    memory = _MEMORY_OF_RECORD + _COPIES_OF_RECORD * size
    if not only_cpgs:
        memory += _MEMORY_OF_BASE_BEYOND_CPGS * length
    if settings.lists_evidence:
        calls = length * (_CPGS_A_BASE if only_cpgs else _CYTOSINES_A_BASE)
        memory += _MEMORY_OF_CALL_AS_EVIDENCE * calls
    return float(memory)
