"""Runs pysam's samtools, which decodes SAM and CRAM for us and encodes CRAM.

It runs in a child process, because in ours it would block Ctrl-C.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from subprocess import PIPE, Popen, TimeoutExpired
from threading import Thread
from typing import IO

import numpy as np
from isal import igzip

from brimstone.core.errors import InputError
from brimstone.core.files import OUT_OF_SPACE
from brimstone.formats.bam.inflate import Inflated
from brimstone.formats.bam.read import decode_header, frame_records
from brimstone.formats.bam.records import PADDING, Records
from brimstone.formats.bam.stream import Header

_BYTES_AT_ONCE = 1 << 20
_SECONDS_TO_END = 2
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


@contextmanager
def samtools(arguments: list[str], refuse: Callable[[str], Exception]) -> Iterator[Popen[bytes]]:
    """Run a command between two pipes. If it fails, `refuse` makes an error of its complaint."""
    with tempfile.TemporaryFile() as complaints:
        # Without REF_PATH, htslib may try to download a CRAM's genome.
        environment = os.environ | {"REF_PATH": os.devnull}
        command = pysam_command("samtools", *arguments)
        child = Popen(command, stdin=PIPE, stdout=PIPE, stderr=complaints, env=environment)
        try:
            yield child
        except (BrokenPipeError, EOFError, InputError):  # Its own complaint may say why.
            with suppress(TimeoutExpired):
                _check(child.wait(_SECONDS_TO_END), complaints, refuse)
            raise
        else:
            _check(child.wait(), complaints, refuse)
        finally:
            child.kill()
            child.wait()
            for pipe in filter(None, (child.stdin, child.stdout)):
                with suppress(BrokenPipeError):
                    pipe.close()


@contextmanager
def decoded(
    path: Path, content: Iterable[bytes], threads: int, fasta: Path | None = None
) -> Iterator[tuple[Header, Iterator[Records]]]:
    """The header and the records of SAM, BAM or CRAM that comes in pieces."""

    def refuse(complaint: str) -> InputError:
        return InputError(
            path,
            f"it can't be read as SAM, BAM or CRAM ({complaint})",
            "Check that it holds alignments with their header, that it is complete, and, "
            "for CRAM, that it is a file and the FASTA is the one that it was made with.",
        )

    def feed(pipe: IO[bytes]) -> None:
        try:
            with suppress(BrokenPipeError, ValueError), pipe:  # The reader may stop early.
                pipe.writelines(content)
        except OSError as error:
            failures.append(error)

    failures: list[OSError] = []
    arguments = ["view", "--no-PG", "-u", "-@", str(threads - 1)]
    arguments += ["--reference", str(fasta.absolute())] if fasta else []
    with samtools([*arguments, "-"], refuse) as child:
        # Its own handle, since closing a pipe waits for a thread that is writing to it.
        pipe, child.stdin = child.stdin, None
        Thread(target=feed, args=(pipe,), daemon=True).start()
        with igzip.open(child.stdout) as output:
            header = decode_header(path, output.read)
            pieces = iter(partial(output.read, _BYTES_AT_ONCE), b"")
            buffers = (np.frombuffer(bytearray().join([it, PADDING]), np.uint8) for it in pieces)
            yield header, frame_records(map(Inflated, buffers), len(header.contigs), path)
    if failures:
        raise failures[0]


def read_pieces(path: Path, start: int = 0) -> Iterator[bytes]:
    with path.open("rb") as file:
        if start:
            file.seek(start)
        yield from iter(partial(file.read, _BYTES_AT_ONCE), b"")


def _check(status: int, complaints: IO[bytes], refuse: Callable[[str], Exception]) -> None:
    complaints.seek(0)
    complaint = " ".join(complaints.read().decode(errors="replace").split())
    for number in OUT_OF_SPACE:
        if os.strerror(number) in complaint:
            raise OSError(number, os.strerror(number))
    if status < 0:
        raise OSError(f"samtools was killed by signal {-status}")
    # It only warns when a file stops at the end of a block.
    if status or "EOF marker is absent" in complaint:
        raise refuse(complaint[:400] or "no reason was given")
