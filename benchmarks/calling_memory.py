"""Peak memory of sorting and calling, with many threads, all contexts and one very deep locus.

    python -m benchmarks.scaling reads WORK
    python -m benchmarks.calling_memory WORK/genome-30000000 [--memory 2048 --threads 32]

The peak is that of the command and its children together. It is read from /proc, so needs Linux.
"""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import click
import numpy as np
import pysam

from benchmarks.timing import BRIMSTONE
from brimstone.core import bgzf
from brimstone.core.files import open_input
from brimstone.formats.bam.records import NAME
from brimstone.formats.bam.stream import Header
from brimstone.formats.bam.write import encode_header
from brimstone.genome.bases import decode
from brimstone.genome.reference import load_reference

STARTS, READ_LENGTH, UMI_LENGTH, AT_ONCE = (100_000, 100_100), 150, 16, 50_000


def mate_records(fasta: Path) -> tuple[bytes, list[np.ndarray]]:
    """A header, and the two records of a pair whose name ends in a UMI."""
    reference = load_reference(fasta)
    contig, length = reference.names[0], int(reference.lengths[0])
    header = pysam.AlignmentHeader.from_references([contig], [length])
    records = []
    for flag, start, mate in ((99, *STARTS), (147, *STARTS[::-1])):
        bases = decode(reference.sequence(contig)[start : start + READ_LENGTH]).replace("C", "T")
        place = (contig, start + 1, 60, f"{READ_LENGTH}M", "=", mate + 1, 0)
        fields = ("r_" + "A" * UMI_LENGTH, flag, *place, bases, "I" * READ_LENGTH, "XG:Z:CT")
        path = fasta.with_name("one.bam")
        with pysam.AlignmentFile(str(path), "wb", header=header) as file:
            file.write(pysam.AlignedSegment.fromstring("\t".join(map(str, fields)), header))
        with open_input(path) as stream:
            data = stream.read()
        records.append(np.frombuffer(data[data.index(b"r_A") - NAME :], np.uint8))
    return encode_header(Header(path, (contig,), (length,), ())), records


def write_amplicon(path: Path, header: bytes, records: list[np.ndarray], pairs: int) -> None:
    with path.open("wb") as stream:
        stream.write(bgzf.compress(header))
        for record in records:
            chance = np.random.default_rng(1)
            for first in range(0, pairs, AT_ONCE):
                copies = np.tile(record, (min(AT_ONCE, pairs - first), 1))
                umis = chance.choice(list(b"ACGT"), (len(copies), UMI_LENGTH))
                copies[:, NAME + 2 : NAME + 2 + UMI_LENGTH] = umis
                stream.write(bgzf.compress(copies.tobytes()))
        stream.write(bgzf.END_OF_FILE)


def resident_megabytes(process: str) -> tuple[float, float]:
    """What a process holds now with its children, and the most that it has held alone."""
    with suppress(OSError, KeyError):  # It may have ended.
        home = Path("/proc", process)
        sizes = dict(re.findall(r"(Vm\w+):\s+(\d+)", (home / "status").read_text()))
        children = (home / "task" / process / "children").read_text().split()
        others = sum(resident_megabytes(child)[0] for child in children)
        return int(sizes["VmRSS"]) / 1024 + others, int(sizes["VmHWM"]) / 1024
    return 0, 0


def peak_megabytes(*command: object) -> float:
    peak = 0.0
    with tempfile.TemporaryFile("w+") as messages:
        process = subprocess.Popen(list(map(str, command)), stderr=messages)
        while process.poll() is None:
            peak = max(peak, *resident_megabytes(str(process.pid)))
            time.sleep(0.05)
        if process.returncode:
            messages.seek(0)
            sys.exit(messages.read())
    return peak


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--memory", default=2048, help="The limit, in MB.")
@click.option("--threads", default=32)
@click.option("--pairs", default=1_500_000, help="On the amplicon; this many fill each batch.")
@click.option("--only", default="", help="Run the cases whose names match this pattern.")
def main(folder: Path, memory: int, threads: int, pairs: int, only: str) -> None:
    fasta, out = folder / "genome.fa", folder / "memory"
    ordered, unsorted = folder / "results/alignments/s.bam", folder / "unsorted.bam"
    deep, deep_unsorted = (out / f"amplicon-{pairs}{it}.bam" for it in ("", "-unsorted"))
    shallow = out / "shallow.bam"
    if not deep_unsorted.exists():
        out.mkdir(exist_ok=True)
        pysam.view("-1", "-s", "0.1", "-o", str(shallow), str(ordered), catch_stdout=False)
        cram = ["-C", "-T", str(fasta), "-o", str(shallow.with_suffix(".cram")), str(shallow)]
        pysam.view(*cram, catch_stdout=False)
        header, records = mate_records(fasta)
        write_amplicon(deep, header, records, pairs)
        write_amplicon(deep_unsorted, header, records[::-1], pairs)
    limits = ["--memory", f"{memory}M", "--threads", threads]
    call = [*BRIMSTONE, "call", fasta, "-o", out / "counts.parquet", *limits]
    cases = {
        "call CpGs": [*call, ordered],
        "call all contexts": [*call, ordered, "--context", "all"],
        "shallow all contexts": [*call, shallow, "--context", "all"],
        "call unsorted": [*call, unsorted],
        "shallow CRAM": [*call, shallow.with_suffix(".cram")],
        "amplicon CpGs": [*call, deep],
        "amplicon all contexts": [*call, deep, "--context", "all"],
        "amplicon unsorted": [*call, deep_unsorted],
    }
    for name, command in cases.items():
        if re.search(only, name):
            print(f"{name}\t{peak_megabytes(*command):.0f} MB of {memory}", flush=True)


if __name__ == "__main__":
    main()
