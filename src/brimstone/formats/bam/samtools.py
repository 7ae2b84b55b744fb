"""Indexes BAM, and turns SAM and CRAM into it, with pysam's samtools.

It runs in a child process, because in ours it would block Ctrl-C.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import IO

from brimstone.core.errors import InputError
from brimstone.core.files import OUT_OF_SPACE, open_input, scratch_folder

_RUN_TOOL = """
import importlib, sys, pysam
tool = importlib.import_module(f"pysam.{sys.argv[1]}")
try:
    getattr(tool, sys.argv[2])(*sys.argv[3:], catch_stdout=False)
except pysam.SamtoolsError as error:
    sys.exit(error.value.partition("stderr=")[2])
"""


def pysam_command(tool: str, *arguments: str) -> list[str]:
    """A command line that runs pysam's own samtools or bcftools."""
    return [sys.executable, "-P", "-c", _RUN_TOOL, tool, *arguments]


def write_index(bam: Path, index: Path, threads: int) -> None:
    """The index's suffix, .bai or .csi, gives its format."""
    kind = "-c" if index.suffix == ".csi" else "-b"
    arguments = ["index", kind, "-@", str(threads - 1), str(bam.absolute()), str(index.absolute())]
    if complaint := _samtools(arguments, bam.parent):
        cause = f"it can't be indexed ({complaint})"
        raise InputError(bam.name, cause, "Check that its reads lie within their contigs.")


def convert_to_bam(source: Path, fasta: Path, output: Path, threads: int) -> None:
    """Copy SAM, CRAM or a pipe of any of the three to a quickly compressed BAM."""
    arguments = ["view", "--no-PG", "-1", "-@", str(threads - 1), "-o", str(output.absolute())]
    with scratch_folder(output.parent) as scratch, source.open("rb") as stream:
        if source.is_file() and os.pread(stream.fileno(), 4, 0) == b"CRAM":
            # htslib needs a plain FASTA, in a folder where it may write an index.
            with open_input(fasta) as original, (scratch / "genome.fa").open("wb") as plain:
                shutil.copyfileobj(original, plain)
            arguments += ["--reference", str(scratch.absolute() / "genome.fa")]
        complaint = _samtools([*arguments, "-"], scratch, stream)
    if complaint:
        raise InputError(
            source,
            f"it can't be read as SAM, BAM or CRAM ({complaint})",
            "Check that it holds alignments with their header, that it is complete, and, "
            "for CRAM, that it is a file and the FASTA is the one that it was made with.",
        )


def _samtools(arguments: list[str], folder: Path, stdin: IO[bytes] | None = None) -> str | None:
    """Run a command that writes in `folder`, and return its complaint if it fails."""
    # Without REF_PATH, htslib may try to download a CRAM's genome.
    environment = os.environ | {"REF_PATH": str(folder.absolute())}
    command = pysam_command("samtools", *arguments)
    child = subprocess.run(command, stdin=stdin, capture_output=True, env=environment, check=False)
    complaint = " ".join(child.stderr.decode(errors="replace").split())
    for number in OUT_OF_SPACE:
        if os.strerror(number) in complaint:
            raise OSError(number, os.strerror(number), str(folder))
    if child.returncode < 0:
        raise OSError(f"samtools {arguments[0]} was killed by signal {-child.returncode}")
    # It only warns when a file stops at the end of a block.
    if child.returncode or "EOF marker is absent" in complaint:
        return complaint[:400] or "no reason was given"
    return None
