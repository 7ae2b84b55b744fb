"""The folder that a simulation fills."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath, check_output, scratch_folder

MARK = ".simulated"


@contextmanager
def new_folder(output: StrPath) -> Iterator[Path]:
    """Yield a folder to fill. Its files move into `output` if all goes well.

    They replace only the files of an earlier simulation, which MARK lists: a real samples.csv or
    genome.fa must not be lost to a made-up one.
    """
    output = Path(output)
    mark = check_output(output / MARK, [])
    earlier = set(mark.read_text().splitlines()) if mark.exists() else set()
    with scratch_folder(output) as folder:
        yield folder
        made = {path.name for path in folder.iterdir()}
        if foreign := sorted(name for name in made - earlier if (output / name).exists()):
            raise OptionError(
                f"{output / foreign[0]} is not from a simulation, and would be lost. "
                "Choose another folder."
            )
        mark.write_text("\n".join(sorted(made | earlier)))
        for name in sorted(made, key=lambda name: name == "samples.csv"):
            if (output / name).is_dir():
                shutil.rmtree(output / name)
            (folder / name).replace(output / name)
