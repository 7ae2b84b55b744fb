"""Sorts alignments by position with pysam's samtools.

It runs in a child process, because in ours it would block Ctrl-C and keep its memory.
"""

import errno
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from brimstone.core.errors import InputError
from brimstone.core.files import atomic_output, open_input, scratch_folder

DEFAULT_MEMORY = 2 << 30
LONGEST_BAI_CONTIG = 1 << 29
_LEAST_MEMORY_A_THREAD = 64 << 20
_SHARE_FOR_RECORDS = 0.6  # samtools overshoots its limit, and our own process needs room too
_SAMTOOLS = """
import sys, pysam
try:
    getattr(pysam.samtools, sys.argv[1])(*sys.argv[2:], catch_stdout=False)
except pysam.SamtoolsError as error:
    sys.exit(error.value.partition("stderr=")[2])
"""


def sort_alignments(
    inputs: Sequence[Path], output: Path, *, threads: int, memory: int = DEFAULT_MEMORY
) -> Path:
    """Join BAMs that share their contigs into one sorted, indexed BAM. Ties keep their order."""
    import pysam

    with pysam.AlignmentFile(str(inputs[0].absolute()), check_sq=False) as first:
        too_long = max(first.lengths, default=0) > LONGEST_BAI_CONTIG
    index, other_index = (".csi", ".bai") if too_long else (".bai", ".csi")
    with atomic_output(output) as unfinished, scratch_folder(output.parent) as scratch:
        listing = scratch / "inputs.txt"  # Thousands of chunks would overflow a command line.
        listing.write_text("".join(f"{path.absolute()}\n" for path in inputs))
        target = unfinished.absolute()
        joining = ["cat", "--no-PG", "-b", str(listing), "-o", "/dev/stdout"]
        sorting = _sorting(scratch, threads, memory)
        sorting += ["--write-index", "-o", f"{target}##idx##{target}{index}", "-"]
        source = Path(os.path.commonpath([path.absolute() for path in inputs]))
        with ExitStack() as children:
            joined = children.enter_context(_samtools(joining, source, scratch))
            children.enter_context(_samtools(sorting, source, scratch, stdin=joined))
        Path(f"{output}{other_index}").unlink(missing_ok=True)
    return output


def sorted_copy(source: Path, fasta: Path, scratch: Path, *, threads: int, memory: int) -> Path:
    """Turn SAM, BAM or CRAM in any order, or a pipe, into a quickly compressed, sorted BAM."""
    scratch.mkdir()
    copy = scratch.absolute() / "sorted.bam"
    sorting = [*_sorting(scratch, threads, memory), "-l", "1", "-o", str(copy)]
    if source.is_file() and _is_cram(source):
        # htslib needs a plain FASTA, in a folder where it may write an index.
        with open_input(fasta) as original, (scratch / "genome.fa").open("wb") as plain:
            shutil.copyfileobj(original, plain)
        sorting += ["--reference", plain.name]
    with source.open("rb") as stream, _samtools([*sorting, "-"], source, scratch, stdin=stream):
        return copy


def _is_cram(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"CRAM"


def _sorting(scratch: Path, threads: int, memory: int) -> list[str]:
    room = int(memory * _SHARE_FOR_RECORDS)
    threads = max(1, min(threads, room // _LEAST_MEMORY_A_THREAD))
    parts = str(scratch.absolute() / "part")
    helpers = str(threads if threads > 1 else 0)
    return ["sort", "--no-PG", "-O", "bam", "-@", helpers, "-m", str(room // threads), "-T", parts]


@contextmanager
def _samtools(
    arguments: list[str], source: Path, scratch: Path, stdin: IO[bytes] | None = None
) -> Iterator[IO[bytes] | None]:
    """Start a samtools command and yield its output. Leaving the block waits for it."""
    # Without REF_PATH, htslib may try to download a CRAM's genome.
    environment = os.environ | {"REF_PATH": str(scratch), "TMPDIR": str(scratch)}
    command = [sys.executable, "-P", "-c", _SAMTOOLS, *arguments]
    with subprocess.Popen(
        command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
    ) as child:
        try:
            yield child.stdout
            complaint = " ".join(child.communicate()[1].decode(errors="replace").split())
        finally:
            child.kill()
    for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        if os.strerror(number) in complaint:
            raise OSError(number, os.strerror(number), str(scratch.parent))
    if child.returncode < 0:
        raise OSError(f"Sorting {source} was killed, perhaps for its memory; lower --memory")
    # samtools only warns when a BAM stops at the end of a block.
    if child.returncode or "EOF marker is absent" in complaint:
        raise InputError(
            source,
            f"it can't be read as SAM, BAM or CRAM ({complaint[:400]})",
            "Check that it holds alignments with their header, that it is complete, and, "
            "for CRAM, that the FASTA is the one that it was made with.",
        )
