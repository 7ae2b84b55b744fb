"""A step of a run: what it reads, what it leaves, what it needs, and how to do it."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from brimstone.study.folder import ResultsFolder
from brimstone.workflow.machines import Machines

Fingerprints = Mapping[str, str]  # of the content of each of a step's parts


class Needs(NamedTuple):
    """Estimates, in bytes."""

    memory: float
    disk: float
    scratch: float = 0  # disk that is free again when the sample is finished


@dataclass(frozen=True)
class Job:
    """What a step is given to work with."""

    machines: Machines
    work: Path  # a folder of its own, which lasts through a kill, until the step is finished
    parts: tuple[str, ...] = ()  # those asked for, and those that its last outputs had
    failures: Mapping["Step", Exception] = field(default_factory=dict)  # of steps that `may_fail`
    handed: dict[str, Any] = field(default_factory=dict)  # in memory, among a sample's steps

    @property
    def into(self) -> ResultsFolder:
        """Where results are written. They move to the real folder when the step has made all."""
        return ResultsFolder(self.work / "results")

    def staged(self, output: Path) -> Path:
        """Where to write an output that is given by its final place."""
        root = self.machines.folder.root
        if output.is_relative_to(root):
            return self.into.root / output.relative_to(root)
        return self.work / "elsewhere" / output.name


@dataclass(frozen=True, eq=False)
class Step:
    """`work` must give the same outputs whenever the settings, inputs and earlier steps are equal.

    Raise `version` when a release changes what it gives for them, a default included. Outputs in
    the folder's hidden state are written in place; all others through `Job.into`.

    A step with `parts`, such as contexts, returns a fingerprint of each. A later step that `reads`
    one part is then redone only if that part has changed.
    """

    action: str
    sample: str | None
    work: Callable[[Job], Fingerprints | None]
    _: KW_ONLY
    version: int
    outputs: tuple[Path, ...]
    needs: Needs
    subject: str = ""  # tells steps of one action and sample apart
    settings: Any = None  # anything whose repr() is the same in every process
    inputs: tuple[Path, ...] = ()  # the user's own files
    after: tuple["Step", ...] = ()
    parts: tuple[str, ...] = ()
    reads: str | None = None
    check: Callable[[], object] = lambda: None  # a quick look at the inputs, before any step runs
    only_hands_on: bool = False  # it leaves no file for the next step, so it runs if that does
    deletable: tuple[Path, ...] = ()  # outputs that may be missing, unless a step has to read them
    extras: tuple[Path, ...] = ()  # replaced with the outputs, but never missed, as an index is
    may_fail: bool = False  # if it does, the report is still written, and the run then fails

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.action, self.sample, self.subject]))


def in_context(subject: str, context: str) -> str:
    """A step's subject, in which CpGs go without saying."""
    return subject if context == "CG" else f"{subject} {context}".strip()


def recipe(settings: Any, *ignored: str) -> tuple[dict[str, Any], tuple[Path, ...]]:
    """A dataclass of settings, parted into its values and its files, which count by content.

    Defaults are left out, so that a release can add an option without outdating any result.
    """
    values, files = {}, []
    for each in fields(settings):
        value = getattr(settings, each.name)
        default = each.default if each.default_factory is MISSING else each.default_factory()
        if each.name not in ignored and value != default:
            given = value if isinstance(value, tuple) else (value,)
            own = [it for it in given if isinstance(it, Path)]
            values[each.name] = f"{len(own)} files" if own else value
            files += own
    return dict(sorted(values.items())), tuple(files)
