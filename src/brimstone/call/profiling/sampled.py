"""The sample of a library's fragments that the first pass holds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from brimstone.call.decode.fragments import leading_rows
from brimstone.call.fragment_calls import READ, Fragments, Table
from brimstone.call.input.sample import Sample
from brimstone.call.main_pass import Caller
from brimstone.call.sinks.sink import Sink
from brimstone.core.workers import Workers
from brimstone.genome.contexts import CG
from brimstone.library.profile import LibraryProfile


@dataclass(frozen=True)
class Sampled:
    sample: Sample
    windows: list[Fragments]
    workers: Workers

    def each(self, work: Callable[[Fragments], object]) -> None:
        list(self.workers.map(work, self.windows))

    def leaders(self) -> Table:
        """A read of each usable fragment of the genome."""
        rows = [it.rows for it in self.windows if not it.on_control]
        whole = np.dtype((np.void, READ.itemsize))  # NumPy would copy field by field.
        leaders = (it.view(whole).take(leading_rows(it)) for it in rows)
        return np.concatenate([np.empty(0, whole), *leaders]).view(READ)

    def feed(self, profile: LibraryProfile, *sinks: Sink) -> None:
        caller = Caller(self.sample, profile)

        def digest(fragments: Fragments) -> list[object]:
            called = caller.call(fragments, (CG,), False)
            return [sink.digest(called) for sink in sinks]

        for parts in self.workers.map(digest, self.windows):
            for sink, part in zip(sinks, parts, strict=True):
                sink.add(part)
        for sink in sinks:
            sink.finish()
