"""Numbers a sample's read groups, in each of its files. A file with none counts as one."""

from dataclasses import dataclass

import numpy as np

from brimstone.call.decode.names import hash_text
from brimstone.call.fragment_calls import Table
from brimstone.core.arrays import Int64s, UInt8s
from brimstone.formats.bam.stream import Header

MOST_READ_GROUPS = 16  # Beyond this, as with one for each cell, the rest are judged together.


@dataclass(frozen=True)
class ReadGroups:
    names: list[str]
    _first_of_file: UInt8s
    _keys: Int64s  # sorted: a read group's hash, XOR its file's number
    _numbers: UInt8s

    @classmethod
    def of(cls, bams: list[Header]) -> "ReadGroups":
        names: list[str] = []
        first_of_file, keys = [], []
        for file, bam in enumerate(bams):
            first_of_file.append(len(names))
            for group in [group.get("ID", "") for group in bam.read_groups] or [""]:
                label = f"{bam.source.name} {group}".strip() if len(bams) > 1 else group
                name = label or bam.source.name
                names.append(
                    f"{name} ({len(names) + 1})" if name in names[:MOST_READ_GROUPS] else name
                )
                keys.append(hash_text(group) ^ file)
        if len(names) > MOST_READ_GROUPS:
            names[MOST_READ_GROUPS - 1 :] = ["other read groups"]
        order = np.argsort(keys)
        firsts, numbers = (np.minimum(it, MOST_READ_GROUPS - 1) for it in (first_of_file, order))
        return cls(names, firsts.astype(np.uint8), np.array(keys)[order], numbers.astype(np.uint8))

    def assign(self, rows: Table) -> None:
        """A read whose group is not in the header joins its file's first."""
        if len(self.names) > 1:
            keys = rows["group"].copy()
            at = np.minimum(np.searchsorted(self._keys, keys), self._keys.size - 1)
            listed = self._keys[at] == keys
            rows["read_group"] = np.where(
                listed, self._numbers[at], self._first_of_file[rows["file"]]
            )
