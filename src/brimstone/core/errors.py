"""Failures that a user can mend. The command line prints them without a traceback."""

from os import PathLike
from typing import Any


class BrimstoneError(Exception):
    """An expected failure, whose message says what is wrong and what to do."""


class OptionError(BrimstoneError):
    """Options that are impossible, or that the data can't serve."""


class InputError(BrimstoneError):
    """A fault in an input file. `place` is for what is not a line, such as "record 12"."""

    def __init__(
        self,
        path: str | PathLike[str],
        cause: str,
        remedy: str,
        line: int | None = None,
        place: str | None = None,
    ) -> None:
        where = [str(path), f"line {line}" if line is not None else None, place]
        super().__init__(f"{', '.join(filter(None, where))}: {cause.rstrip('.')}. {remedy}")
        self.path, self.cause, self.remedy, self.line, self.place = path, cause, remedy, line, place

    def __reduce__(self) -> tuple[Any, ...]:
        # Lets the error travel from a cluster's worker with its message whole.
        return type(self), (self.path, self.cause, self.remedy, self.line, self.place)
