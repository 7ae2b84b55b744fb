"""Damages FASTQ files at random, and compares the parser with a plain one.

Usage: NUMBA_BOUNDSCHECK=1 python -m tests.formats.fuzz_fastq FOLDER ROUNDS
"""

import random
import re
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from brimstone.core.errors import InputError
from brimstone.formats.fastq import FastqLayout, detect_layout
from brimstone.formats.fastq_slices import read_slices
from brimstone.genome.bases import decode
from tests.align.helpers import fastq, random_dna

RECORD = re.compile(
    rb"@([!-~]+)(?:[\x00-\x09\x0b- ][^\n]*)?\n"
    rb"((?i:[ACGTURYSWKMBDHVNX.]){0,1000})\r?\n\+[^\n]*\n([!-~]*)\r?\n"
)


def slow_parse(text):
    """Each read's name, bases and qualities, or None if the text is no FASTQ."""
    text, reads, at = re.sub(rb"\n\s*$", b"", text) + b"\n\n", [], 0
    while text[at:].strip():
        if not (match := RECORD.match(text, at)) or len(match[2]) != len(match[3]):
            return None
        name = re.sub(rb"(?<=.)/[123]$", b"", match[1])
        if len(name) > 254:
            return None
        bases = re.sub("[^ACGT]", "N", match[2].decode().upper().replace("U", "T"))
        reads.append((name, bases, [mark - 33 for mark in match[3]]))
        at = match.end()
    return reads


def slow_pairs(texts):
    mates = [slow_parse(text) for text in texts]
    if None in mates or len({tuple(name for name, *_ in reads) for reads in mates}) > 1:
        return None
    return [read for fragment in zip(*mates, strict=True) for read in fragment]


def fast_pairs(files):
    reads = []
    try:
        for batch in map(FastqLayout(files).parse, read_slices(files)):
            names = [batch.names[a:b].tobytes() for a, b in pairwise(batch.name_offsets)]
            for read, (a, b) in enumerate(pairwise(batch.offsets)):
                marks = batch.qualities[a:b].tolist()
                reads.append((names[read // batch.mates], decode(batch.bases[a:b]), marks))
    except InputError:
        return None
    return reads


def damage(text, rng):
    at = rng.randrange(len(text) + 1)
    junk = rng.choice([b"\n", b"\r\n", b"@", b"+", b" ", b"A", b"A" * 1100, rng.randbytes(1)])
    lines = text.splitlines(keepends=True)
    line = rng.randrange(len(lines) + 1)
    return rng.choice(
        [
            text[:at],
            text[:at] + junk + text[at:],
            text[:at] + junk + text[at + 1 :],
            text[:at] + text[at + rng.randrange(1, 30) :],
            b"".join(lines[:line] + lines[line + 1 :]),
            text.replace(b"\n", b"\r\n"),
        ]
    )


def main(folder, rounds):
    accepted = 0
    for seed in range(rounds):
        rng = random.Random(seed)
        names = [f"r{it}{rng.choice(['', '/1', ' note'])}" for it in range(rng.randint(1, 5))]
        files = (folder / "1.fq", folder / "2.fq")[: rng.randint(1, 2)]
        texts = [
            fastq([random_dna(rng, rng.choice([0, 1, 9, 70])) for _ in names], names) for _ in files
        ]
        for _ in range(rng.randint(1, 2)):
            texts[-1] = damage(texts[-1], rng) or b"\n"
        texts = texts[:: rng.choice([1, -1])]
        for path, text in zip(files, texts, strict=True):
            path.write_bytes(text)
        expected = slow_pairs(texts)
        assert fast_pairs(files) == expected, (seed, texts)
        accepted += expected is not None
        with suppress(InputError):
            first = next(read_slices(files))
            detect_layout(files, first).parse(first)
    print(accepted, rounds - accepted)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
