"""What the pipeline asks of an aligner. Reading, trimming and BAM records are the same for all."""

from typing import Protocol

from brimstone.align.mappings import Mappings
from brimstone.core.arrays import Int32s
from brimstone.formats.read_batch import ReadBatch
from brimstone.library.kinds import Library


class Engine(Protocol):
    """An aligner, set up for one lane. It pickles small: a cluster's workers map its index anew.

    It is made from the reference, the controls or None, the library, and the workers that may
    build its indexes if they are missing.

    `kept[read]` is the half-open span of the read, as sequenced, that trimming left. It is empty
    for a read that is too short to align.
    """

    library: Library  # A copy of a fitted engine may be given another.

    @property
    def index_bytes(self) -> int:
        """The size of the indexes, which all threads share."""

    def fit(self, batch: ReadBatch, kept: Int32s) -> None:
        """Learn what holds for the whole lane, such as its insert sizes, from its first reads."""

    def map(self, batch: ReadBatch, kept: Int32s) -> Mappings:
        """Map each read. Threads call this at once; a fragment's result depends on it alone."""
