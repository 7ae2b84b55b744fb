"""A step of a run: what it reads, what it leaves, what it needs, and how to do it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from brimstone.workflow.machines import Machines


class Needs(NamedTuple):
    """Estimates, in bytes."""

    memory: float
    disk: float


@dataclass(frozen=True, eq=False)
class Step:
    """`work` must give the same outputs whenever the settings, inputs and earlier steps are equal.

    It takes the machines, and a folder of its own that lasts until the step is finished.
    """

    action: str
    sample: str | None
    work: Callable[["Machines", Path], None]
    outputs: tuple[Path, ...]
    needs: Needs
    settings: Any = None  # anything whose repr() is the same in every process
    inputs: tuple[Path, ...] = ()  # the user's own files
    after: tuple["Step", ...] = ()
    check: Callable[[], object] = lambda: None  # a quick look at the inputs, before any step runs
    intermediate: bool = False  # its output is a folder, which goes once the next step is finished
    deletable: tuple[Path, ...] = ()  # outputs that may be missing, unless a step has to read them

    @property
    def name(self) -> str:
        return f"{self.action} {self.sample}" if self.sample else self.action


def recipe(settings: Any, *ignored: str) -> tuple[dict[str, Any], tuple[Path, ...]]:
    """A dataclass of settings, parted into its values and its files, which count by content."""
    values = {name: value for name, value in asdict(settings).items() if name not in ignored}
    files = {name: value for name, value in values.items() if isinstance(value, Path)}
    return values | dict.fromkeys(files, "a file"), tuple(files.values())
