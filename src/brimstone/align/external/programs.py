"""Runs another program on text, through pipes and with no shell."""

import shutil
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from brimstone.core.errors import BrimstoneError

_LINES_OF_COMPLAINT = 10


class ProgramError(BrimstoneError):
    """Another program is missing, or has failed."""


@dataclass(frozen=True)
class Package:
    """Programs that are installed together."""

    debian: str
    bioconda: str
    programs: tuple[str, ...]

    def require(self) -> None:
        for program in self.programs:
            self._find(program)

    def version(self) -> str:
        """As the first program gives it, such as "2.5.0"."""
        said = self.run([self.programs[0], "--version"]).decode(errors="replace")
        return said.partition("\n")[0].rpartition(" ")[2].strip()

    def _find(self, program: str) -> str:
        if found := shutil.which(program):
            return str(Path(found).absolute())
        raise ProgramError(
            f"{program} is not on PATH. Install it with 'apt install {self.debian}' or "
            f"'conda install -c bioconda {self.bioconda}', or leave --aligner out."
        )

    def run(self, command: Sequence[str], text: bytes = b"", folder: Path | None = None) -> bytes:
        """The program's output. It runs in `folder`, so that no user's path is in its arguments.

        That matters because some programs are scripts that hand their arguments to a shell.
        """
        program, *arguments = command
        result = subprocess.run(
            [self._find(program), *arguments],
            input=text,
            capture_output=True,
            cwd=folder,
            check=False,
        )
        if status := result.returncode:
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            said = result.stderr.decode(errors="replace").splitlines()[-_LINES_OF_COMPLAINT:]
            raise ProgramError("\n  ".join([f"{program} failed ({how}).", *said]))
        return result.stdout


BOWTIE2 = Package("bowtie2", "bowtie2", ("bowtie2", "bowtie2-build"))
LAST = Package("last-align", "last", ("lastal", "lastdb", "last-map-probs", "last-pair-probs"))
