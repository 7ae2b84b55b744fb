import gzip
import random
import re
from itertools import pairwise

import pytest

from brimstone.core import bgzf
from brimstone.core.errors import InputError
from brimstone.formats.colour import ColourLayout, colour_files, read_colour_slices

CSFASTA = "# run 1\n# Title: x\n>a_F3\nT01.3\n>b_F3\nG32\n"
QUAL = "# run 1\n>a_F3\n20 5 -1 31 \n>b_F3\n9 0 \n"
FASTQ = "@a_F3\nT01.3\n+\n5& @\n@b_F3 comment\nG32\n+\n*!\n"
SRA_FASTQ = "@a_F3\nT01.3\n+\n!5& @\n@b_F3\nG32\n+\n!*!\n"
READS = [("a_F3", [3, 0, 1, 4, 3], [0, 20, 5, 0, 31]), ("b_F3", [2, 3, 2], [0, 9, 0])]


def read_all(*paths):
    files = colour_files(paths)
    reads = []
    for batch in map(ColourLayout(files).parse, read_colour_slices(files)):
        spans = zip(pairwise(batch.name_offsets), pairwise(batch.offsets), strict=True)
        reads += [
            (
                batch.names[slice(*name)].tobytes().decode(),
                batch.bases[slice(*read)].tolist(),
                batch.qualities[slice(*read)].tolist(),
            )
            for name, read in spans
        ]
    return reads


def write(folder, **texts):
    for suffix, text in texts.items():
        (folder / f"reads.{suffix}").write_bytes(text.encode("latin-1"))
    return folder / f"reads.{next(iter(texts))}"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "texts", [{"csfasta": CSFASTA, "qual": QUAL}, {"fastq": FASTQ}, {"fastq": SRA_FASTQ}]
)
def test_every_form_gives_the_same_reads(tmp_path, texts, newline):
    texts = {suffix: text.replace("\n", newline) for suffix, text in texts.items()}
    assert read_all(write(tmp_path, **texts)) == READS


def test_files_that_were_joined_with_their_comments(tmp_path):
    assert read_all(write(tmp_path, csfasta=2 * CSFASTA, qual=2 * QUAL)) == 2 * READS


def test_the_qual_file_is_found_compressed_or_given(tmp_path):
    csfasta = write(tmp_path, csfasta=CSFASTA, other=QUAL)
    with pytest.raises(InputError, match="qualities are missing"):
        read_all(csfasta)
    assert read_all(csfasta, tmp_path / "reads.other") == READS
    (tmp_path / "reads_QV.qual.gz").write_bytes(gzip.compress(QUAL.encode()))
    assert read_all(csfasta) == READS


@pytest.mark.parametrize("bases", ["ACGT", "T....", "A.CG"])
def test_base_reads_are_not_colours(tmp_path, bases):
    assert colour_files((write(tmp_path, fastq=f"@a\n{bases}\n+\nIIII\n"),)) is None


@pytest.mark.parametrize(
    ("qual", "message"),
    [
        (QUAL.replace("b_F3", "c_F3"), r"reads\.qual, record 2: .* another name"),
        (QUAL.replace("9 0", "9"), "record 2: the numbers of colours and qualities differ"),
        (QUAL.replace("31", "x"), "record 1: these are not qualities"),
        (QUAL[: QUAL.index(">b")], "record 2"),
        (QUAL + ">c_F3\n1 2\n", r"reads\.csfasta, record 3"),
    ],
)
def test_faults_are_named_with_their_record(tmp_path, qual, message):
    with pytest.raises(InputError, match=message):
        read_all(write(tmp_path, csfasta=CSFASTA, qual=qual))


def slow_reads(texts):
    """What well-formed text says, read line by line."""
    first, *rest = ([x for x in text.splitlines() if x and x[0] != "#"] for text in texts.values())
    if rest:
        scores = [[int(word) for word in line.split()] for line in rest[0][1::2]]
    else:
        scores = [[ord(mark) - 33 for mark in line] for line in first[3::4]]
    step = 2 if rest else 4
    return [
        (
            re.match("[!-~]+", name[1:])[0],  # as in FASTQ, a control character ends it
            ["ACGT".index(read[0]), *map("0123.".index, read[1:])],
            [0, *(min(max(score, 0), 93) for score in scored[1 - len(read) :])],
        )
        for name, read, scored in zip(first[::step], first[1::step], scores, strict=True)
    ]


@pytest.mark.parametrize("clean", [{"csfasta": CSFASTA, "qual": QUAL}, {"fastq": FASTQ}])
def test_damaged_files_are_refused_or_read_as_they_stand(tmp_path, clean):
    rng = random.Random(1)
    outcomes = set()
    for _ in range(400):
        suffix = rng.choice(list(clean))
        at, text = rng.randrange(len(clean[suffix])), clean[suffix]
        patch = "".join(rng.choices("\n >@+.-019T\0\xff", k=rng.randrange(3)))
        texts = clean | {suffix: text[:at] + patch + text[at + rng.choice([0, 1, 3, 99]) :]}
        path = write(tmp_path, **texts)
        try:
            reads = colour_files((path,)) and read_all(path)
        except InputError:
            reads = None
        outcomes.add(reads is None)
        assert reads is None or reads == slow_reads(texts), texts
    assert outcomes == {True, False}


def test_real_files(real_data):
    folder = real_data / "solid"
    assert len(read_all(folder / "fr.csfasta")) == 499
    assert read_all(folder / "sra.fastq")[:2] == read_all(folder / "solid.fastq")[:2]


@pytest.mark.parametrize(
    "texts",
    [
        {"csfasta": ">z\nT..\n>b\nG32\n", "qual": ">z\n-1 -1\n>b\n9 0\n"},
        {"fastq": "@z\nT..\n+\n!!\n@b\nG32\n+\n*!\n"},
    ],
)
def test_a_first_read_with_no_calls_does_not_hide_the_colours(tmp_path, texts):
    assert [name for name, *_ in read_all(write(tmp_path, **texts))] == ["z", "b"]


def test_bgzip_files_that_were_cut_between_blocks_are_refused(tmp_path):
    csfasta = write(tmp_path, csfasta=bgzf.compress(CSFASTA.encode()).decode("latin-1"), qual=QUAL)
    with pytest.raises(InputError, match="cut short"):
        read_all(csfasta)
