"""From reads to counts, beside the fastest chain of other tools and an older brimstone.

python -m benchmarks.whole_chain FOLDER [--reference FASTA] [--reads R1 R2] [--align FASTQ...]...
                                        [--older PATH_TO_BRIMSTONE]

The chain is minibwa, samtools fixmate, sort and markdup, and MethylDackel, all from PATH. Without
--reference or --reads, a genome and 3 million reads are simulated. Each --align names a set of
reads on which the aligners alone are compared. Indexes are built first, and not timed.
"""

import argparse
import shlex
import shutil
from itertools import islice
from pathlib import Path

from benchmarks.alignment import READS, THREADS, index, reads_of
from benchmarks.timing import BRIMSTONE, Cost, measure, peer
from brimstone.core.files import open_input
from brimstone.simulate.genome import simulate_genome

GENOME_BASES, PAIRS = 70_000_000, 1_500_000
LINES_TO_WARM_UP, REPEATS = 200_000, 5
PEERS = "other tools"

Program = tuple[str, ...]
Row = tuple[Cost, Path | None]  # and the alignments


def run(program: Program, genome: Path, fastqs: list[Path], kind: str) -> Row:
    sheet, results = genome.with_name("samples.csv"), genome.with_name("results")
    columns = ["sample", "fastq_1", "fastq_2"][: 1 + len(fastqs)]
    sheet.write_text(f"{','.join(columns)}\ns,{','.join(map(str, fastqs))}\n")
    shutil.rmtree(results, ignore_errors=True)
    options = ["--reference", genome, "-o", results, "-t", THREADS]
    cost = measure(*program, "run", sheet, *options, *["--alignments", kind] * (kind != "bam"))
    return cost, None if kind == "none" else results / "alignments" / f"s.{kind}"


def run_peers(genome: Path, fastqs: list[Path]) -> Row:
    """Uncompressed pipes join the steps, and only the last BAM is written."""
    bam, samtools, extra = genome.with_name("peers.bam"), peer("samtools"), THREADS - 1
    piped = (
        [peer("minibwa"), "map", "--meth", "-t", THREADS, genome, *fastqs],
        [samtools, "fixmate", "-m", "-u", "-", "-"],
        [samtools, "sort", "-u", "-@", extra, "-m", "1G", "-T", bam, "-"],
        [samtools, "markdup", "-@", extra, "--write-index", "-", f"{bam}##idx##{bam}.bai"],
    )
    extract = [peer("MethylDackel"), "extract", "-@", THREADS, genome, bam]
    *steps, last = (shlex.join(map(str, words)) for words in (*piped, extract))
    return measure("bash", "-o", "pipefail", "-c", f"{' | '.join(steps)} && {last}"), bam


def align(program: Program, genome: Path, fastqs: list[Path]) -> Row:
    """The fastest of a few runs, as each takes only seconds."""
    bam, costs = genome.with_name("aligned.bam"), []
    for _ in range(REPEATS):
        bam.unlink(missing_ok=True)  # Replacing a file would wait for the disk.
        costs.append(measure(*program, "align", "-t", THREADS, genome, *fastqs, "-o", bam))
    return min(costs), bam


def align_peer(genome: Path, fastqs: list[Path]) -> Row:
    return measure(peer("minibwa"), "map", "--meth", "-t", THREADS, genome, *fastqs), None


def first_reads(fastqs: list[Path], folder: Path) -> list[Path]:
    paths = [folder / f"first_{mate}.fq" for mate in range(1, len(fastqs) + 1)]
    for fastq, path in zip(fastqs, paths, strict=True):
        with open_input(fastq) as lines:
            path.write_bytes(b"".join(islice(lines, LINES_TO_WARM_UP)))
    return paths


class Table:
    """Prints each row as it comes, with how many times quicker it is than the rivals before it."""

    def __init__(self, title: str) -> None:
        print(f"\n| {title} | Seconds | CPU seconds | Memory, GB | Alignments, MB | Speed-up |")
        print("|---|--:|--:|--:|--:|---|")
        self.rivals: dict[str, float] = {}

    def add(self, name: str, row: Row, *, is_rival: bool = False) -> None:
        (seconds, cpu, memory), alignments = row
        size = f"{alignments.stat().st_size / 1e6:.0f}" if alignments else ""
        ratios = "; ".join(f"{it / seconds:.2f} times {rival}" for rival, it in self.rivals.items())
        print(
            f"| {name} | {seconds:.1f} | {cpu:.1f} | {memory:.2f} | {size} | {ratios} |", flush=True
        )
        if is_rival:
            self.rivals[name] = seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the indexes and the simulated data")
    parser.add_argument("--reference", type=Path, help="a plain FASTA")
    parser.add_argument("--reads", type=Path, nargs=2, help="pairs from that reference")
    parser.add_argument("--align", type=Path, nargs="+", action="append", default=[])
    parser.add_argument("--older", help="the brimstone command of another release")
    parser.add_argument("--alone", action="store_true", help="leave the other tools out")
    options = parser.parse_args()

    options.folder.mkdir(parents=True, exist_ok=True)
    genome = options.folder.absolute() / "genome.fa"
    if not genome.exists() and options.reference:
        genome.symlink_to(options.reference.resolve())
    elif not genome.exists():
        simulate_genome(genome, GENOME_BASES, repeats=True)
    given = [path.absolute() for path in options.reads or ()]
    fastqs = given or reads_of(genome, "150 paired", PAIRS, **READS["150 paired"])
    older = {"older": (options.older,)} if options.older else {}
    if not options.alone:
        index(genome, "minibwa")
    for program in (*older.values(), BRIMSTONE):  # Each builds its index, and compiles.
        run(program, genome, first_reads(fastqs, genome.parent), "bam")

    table = Table("Reads to counts")
    if not options.alone:
        table.add(PEERS, run_peers(genome, fastqs), is_rival=True)
    for name, program in older.items():
        table.add(name, run(program, genome, fastqs, "bam"), is_rival=True)
    for kind in "bam", "none", "cram":
        table.add(f"`--alignments {kind}`", run(BRIMSTONE, genome, fastqs, kind))
    for reads in options.align:
        table = Table(f"Aligning {reads[0].name}")
        if not options.alone:
            table.add("minibwa", align_peer(genome, reads), is_rival=True)
        for name, program in older.items():
            table.add(name, align(program, genome, reads), is_rival=True)
        table.add("brimstone", align(BRIMSTONE, genome, reads))


if __name__ == "__main__":
    main()
