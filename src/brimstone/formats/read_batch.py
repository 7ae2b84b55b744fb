"""A batch of reads as flat arrays, which is how kernels take them."""

from typing import NamedTuple

from brimstone.core.arrays import Int64s, UInt8s

LONGEST_READ = 1000


class ReadBatch(NamedTuple):
    """Reads as sequenced. Fragment `f` has the reads `f * mates` and, if paired, the next one."""

    mates: int  # 1 or 2
    names: UInt8s  # one a fragment, without comment or mate suffix
    name_offsets: Int64s  # fragments + 1
    bases: UInt8s  # base codes
    qualities: UInt8s  # Phred, with no offset added
    offsets: Int64s  # reads + 1, into `bases` and `qualities`
