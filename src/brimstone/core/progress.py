"""Messages and progress, all on standard error: bars on a terminal, plain lines in a log."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

SECONDS_BETWEEN_LOG_LINES = 30
_told: list[set[str]] = []  # for each open `without_repeats`; threads share it


@cache
def _console() -> "Console":
    from rich.console import Console  # Deferred so that --help stays quick.

    return Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    """Tell the user what was seen, decided or written."""
    _console().print(message)


def warn(message: str) -> None:
    """Tell the user of something that may make the results misleading."""
    _console().print(f"Warning: {message}", style="yellow")


def tell(notes: Iterable[str] = (), warnings: Iterable[str] = (), about: str = "") -> None:
    """Say a step's notes and then its warnings, each after the name of what it is `about`."""
    label = f"{about}: " if about else ""
    for note in notes:
        say(label + note)
    for warning in warnings:
        warn(label + warning)


def tell_once(notes: Iterable[str]) -> None:
    """Say notes, except those that were already said so within `without_repeats`."""
    for note in notes:
        if not any(note in told for told in _told):
            say(note)
        for told in _told:
            told.add(note)


@contextmanager
def without_repeats() -> Iterator[None]:
    """For a command whose steps each open the same input."""
    _told.append(set())
    try:
        yield
    finally:
        _told.pop()


@contextmanager
def progress(task: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Show a long task's progress and time left. Yields a function that adds to the work done."""
    # Samples that go side by side would fight over the last line of the terminal.
    if not _console().is_terminal or threading.current_thread() is not threading.main_thread():
        yield _LoggedProgress(task, total).advance
        return
    from rich import progress as bars

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=_console(), transient=True) as display:
        bar = display.add_task(task, total=total)
        yield lambda amount: display.advance(bar, amount)


class _LoggedProgress:
    def __init__(self, task: str, total: float | None) -> None:
        self.task, self.total, self.done = task, total, 0.0
        self.started = self.last_line = time.monotonic()

    def advance(self, amount: float) -> None:
        self.done += amount
        now = time.monotonic()
        if now - self.last_line < SECONDS_BETWEEN_LOG_LINES:
            return
        self.last_line = now
        elapsed = now - self.started
        if self.total and self.done:
            share = min(self.done / self.total, 1)
            left = timedelta(seconds=round(elapsed * (1 - share) / share))
            say(f"{self.task}: {share:.0%} done, about {left} left")
        else:
            say(f"{self.task}: running for {timedelta(seconds=round(elapsed))}")
