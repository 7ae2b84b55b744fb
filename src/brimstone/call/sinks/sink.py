"""What a sink is given, and what it does."""

from typing import Any, NamedTuple

from brimstone.call.fragment_calls import FragmentCalls, Fragments


class Called(NamedTuple):
    """One window after all filters. Reads and calls that a filter took are there, with its fate."""

    fragments: Fragments  # with every base and quality
    written: FragmentCalls  # in the contexts that were asked for
    # The same whatever is written: all calls in CpGs, and the others of a sample of fragments.
    surveys: tuple[FragmentCalls, FragmentCalls]


class Sink:
    def digest(self, called: Called) -> Any:
        """Reduce a window to what `add` needs. Runs on any thread, so it changes nothing."""
        raise NotImplementedError

    def add(self, part: Any) -> None:
        """Take what `digest` made of each window, in order."""
        raise NotImplementedError

    def finish(self) -> None:
        """Write any file. The counts appear only after all sinks have finished."""
