"""The folder that a simulation fills."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath, check_output, scratch_folder

MARK = ".simulated"


@contextmanager
def new_folder(
    output: StrPath, inputs: Sequence[StrPath | None], truths: Iterable[str]
) -> Iterator[Path]:
    """Yield a folder to fill. Its files move into `output` if all goes well.

    They replace only the files of an earlier simulation: a real samples.csv or genome.fa must not
    be lost to a made-up one. Its `truths` go in any case, since they don't describe the new data.
    """
    output = Path(output)
    mark = check_output(output / MARK, [])
    with scratch_folder(output) as folder:
        yield folder
        made, earlier = {path.name for path in folder.iterdir()}, _unchanged_files(mark)
        outdated = earlier & set(truths)
        for name in sorted(made | outdated):
            if name not in earlier and (output / name).exists():
                raise OptionError(
                    f"{output / name} is not as a simulation left it, and would be lost. "
                    "Choose another folder."
                )
            if (output / name).is_file():
                check_output(output / name, [path for path in inputs if path])
        mark.write_text("\n".join(sorted(made | (earlier - outdated))))
        for name in outdated:
            (output / name).unlink()
        for name in sorted(made, key=lambda name: name == "samples.csv"):
            if (output / name).is_dir():
                shutil.rmtree(output / name)
            (folder / name).replace(output / name)


def _unchanged_files(mark: Path) -> set[str]:
    """Those that the mark lists and that nobody has written since. A folder holds only indexes."""
    listed = map(mark.with_name, mark.read_text().splitlines() if mark.exists() else [])
    return {
        path.name
        for path in listed
        if path.is_dir() or (path.exists() and path.stat().st_mtime <= mark.stat().st_mtime)
    }
