"""Ways to start a run, and to compare what runs leave."""

import re
import signal
import subprocess
import sys
from functools import partial

import polars as pl
import pysam

RUN = ("run", "data/samples.csv", "--reference", "data/genome.fa", "--output")


def start_run(output, *options):
    command = [sys.executable, "-m", "brimstone", *RUN, output, "--threads", "1", *options]
    # A shell's background jobs inherit an ignored Ctrl-C.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=heed_ctrl_c
    )


def steps_in(messages):
    return re.findall(r"^\[\d+/\d+\] (.*)$", messages, re.MULTILINE)


def results_in(folder):
    """Every file's name, and the content of those that don't record how they were made."""
    found = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if name.parts[0] == ".brimstone" or path.is_dir():
            continue
        if path.suffix == ".bam":
            found[str(name)] = [read.to_string() for read in pysam.AlignmentFile(path)]
        elif path.suffix == ".parquet":
            found[str(name)] = pl.read_parquet(path).rows()
        else:
            found[str(name)] = path.suffix in (".tsv", ".bed", ".bw") and path.read_bytes()
    return found
