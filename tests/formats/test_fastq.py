import bz2
import gzip
import os
import subprocess
import sys
from itertools import pairwise

import pytest

from brimstone.core import bgzf
from brimstone.core.errors import InputError
from brimstone.formats.fastq import detect_layout, read_batches
from brimstone.formats.fastq_slices import RECORDS_PER_SLICE, read_slices
from brimstone.genome.bases import decode
from tests.align.helpers import fastq

CLEAN = b"@a x\nACGT\n+\nII#I\n@b\nGGN\n+b\n5II\n"


@pytest.fixture
def save(tmp_path):
    def write(*texts):
        files = tuple(tmp_path / f"{mate + 1}.fq" for mate in range(len(texts)))
        for path, text in zip(files, texts, strict=True):
            path.write_bytes(text)
        return files

    return write


def parsed(files):
    reads = []
    for batch in read_batches(*files):
        names = [batch.names[a:b].tobytes().decode() for a, b in pairwise(batch.name_offsets)]
        for read, (a, b) in enumerate(pairwise(batch.offsets)):
            marks = batch.qualities[a:b].tolist()
            reads.append((names[read // batch.mates], decode(batch.bases[a:b]), marks))
    return reads


def layout(files, **options):
    return detect_layout(files, next(read_slices(files)), **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN + b"\n" * 5,
        CLEAN.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"ACGT", b"acgu").replace(b"GGN", b"GG."),
        CLEAN.replace(b"@b", b"@b/1"),
        gzip.compress(CLEAN[:9], mtime=0) + gzip.compress(CLEAN[9:], mtime=0),
        bz2.compress(CLEAN),
        bgzf.compress(CLEAN) + bgzf.END_OF_FILE,
    ],
    ids=range(10),
)
def test_files_as_people_save_them_give_the_same_reads(save, text):
    assert parsed(save(text)) == [("a", "ACGT", [40, 40, 2, 40]), ("b", "GGN", [20, 40, 40])]


@pytest.mark.parametrize("extra", [-1, 0, 1])
@pytest.mark.parametrize("threads", [1, 8])
def test_slices_hold_whole_records_and_lose_none(save, extra, threads):
    text = fastq(["ACGT" * 20] * (2 * RECORDS_PER_SLICE + extra))
    slices = list(read_slices(save(text + b"\n" * 6, gzip.compress(text)), threads))
    assert all(first == second for (first, second), *_ in slices)
    assert b"".join(it.texts[0] for it in slices) == text
    assert len(slices) == 2 + (extra > 0)


def test_bcl2fastq_files_need_no_end_mark(save):
    name = "A00123:8:H5VMJBGXB:3:22402:19649:4942"
    text = bgzf.compress(fastq(["AC"], [f"{name} 1:N:0:ACGT+GGTA"]))
    assert parsed(save(text)) == [(name, "AC", [40, 40])]


def test_empty_reads_are_kept_even_at_the_end(save):
    assert [bases for _, bases, _ in parsed(save(fastq(["", "AC", ""])))] == ["", "AC", ""]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN[:-3], "line 8, record 2: the numbers of bases and of qualities differ"),
        (CLEAN[:-8], "line 7, record 2: the third line"),
        (CLEAN + b"\n" + CLEAN, "line 9, record 3: a FASTQ record must start with '@'"),
        (CLEAN.replace(b"GGN", b"G-N"), "line 6, record 2: .* not a base"),
        (CLEAN.replace(b"5II", b"5 I"), "line 8, record 2: a quality is out of range"),
        (CLEAN.replace(b"@b", b"@" + b"b" * 255), "line 5, record 2: a read's name"),
        (CLEAN.replace(b"@b", b"@"), "line 5, record 2: a read's name"),
        (fastq(["A" * 1001]), "longer than the limit of 1,000 bases"),
        (b"@a\n" + b"A" * 40_000_000, "far longer than the limit"),
        (b">chr1\nACGT\n", "this is FASTA"),
        (gzip.compress(b"BAM\1", mtime=0), "this is BAM"),
        (gzip.compress(b"", mtime=0), "holds no reads"),
        (b"\n\n", "holds no reads"),
        (gzip.compress(CLEAN, mtime=0)[:-6], "cut short or damaged"),
        (bgzf.compress(CLEAN), "cut short: it lacks the mark"),
    ],
    ids=range(15),
)
def test_faults_are_named_with_their_place(save, text, message):
    with pytest.raises(InputError, match=f"1.fq.*{message}"):
        parsed(save(text))


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ("x 1:N:0:ACGT", "x 2:N:0:ACGT", "x"),
        ("x/1", "x/2", "x"),
        ("x/1", "x/3", "x"),
        ("1_chr2:5-9_R1", "1_chr2:5-9_R2", "1_chr2:5-9"),
        ("SRR1.7.1 len=4", "SRR1.7.2 len=4", "SRR1.7"),
        ("x_1:N:0:ACGT", "x_2:N:0:ACGT", "x_1:N:0:ACGT"),
        ("SRR1.1", "SRR1.1", "SRR1.1"),
    ],
)
def test_mates_share_a_name_without_comment_or_number(save, first, second, shared):
    reads = parsed(save(fastq(["AC"], [first]), fastq(["GT"], [second])))
    assert [read[:2] for read in reads] == [(shared, "AC"), (shared, "GT")]


@pytest.mark.parametrize("count", [2, RECORDS_PER_SLICE])
def test_a_shorter_mate_file_is_named(save, count):
    with pytest.raises(InputError, match=rf"2.fq, record {count}: a mate is missing.*1.fq has"):
        parsed(save(fastq(["AC"] * (count + 1)), fastq(["GT"] * count)))


def test_mates_out_of_step_are_found_past_the_first_slice(save):
    first, second = fastq(["AC"] * 5000), fastq(["GT"] * 5000).replace(b"@r4500\n", b"@other\n")
    with pytest.raises(
        InputError, match=r"2.fq, record 4501: .*'other' is not the mate of 'r4500'"
    ):
        parsed(save(first, second))


def test_reads_numbered_like_mates_are_still_checked(save):
    with pytest.raises(InputError, match="out of step"):
        parsed(save(fastq(["AC"] * 2, ["r_1", "r_2"]), fastq(["GT"] * 2, ["r_2", "r_1"])))


def test_one_file_given_as_both_mates_is_refused(save):
    with pytest.raises(InputError, match="the same reads"):
        parsed(save(CLEAN, CLEAN))


@pytest.mark.parametrize(
    ("names", "interleaved"),
    [
        ("a/1 a/2", True),
        ("a a b b", True),
        ("S.1.1 S.1.2 S.2.1 S.2.2", True),
        ("S.1 S.2", False),
        ("S.1 S.2 S.3 S.4", False),
        ("a a a a", False),
        ("a", False),
    ],
)
def test_interleaving_is_told_from_names(save, names, interleaved):
    names = names.split()
    assert layout(save(fastq(["AC"] * len(names), names))).interleaved == interleaved


@pytest.mark.parametrize(
    ("names", "fault"), [("aabbc", "mate is missing"), ("aabc", "out of step")]
)
def test_broken_interleaving_is_refused(save, names, fault):
    with pytest.raises(InputError, match=fault):
        parsed(save(fastq(["AC"] * len(names), list(names))))


@pytest.mark.parametrize(
    ("marks", "offset"), [("BBhh", 64), (";@hh", 64), ("GLNN", 33), ("IIII", 33), ("#5hh", 33)]
)
def test_quality_offset_is_told_from_the_range(save, marks, offset):
    files = save(fastq([("AC.T", marks)]))
    assert parsed(files) == [("r0", "ACNT", [max(ord(mark) - offset, 0) for mark in marks])]


def test_a_wrong_quality_offset_is_refused(save):
    files = save(CLEAN)
    with pytest.raises(InputError, match="--quality-offset"):
        layout(files, quality_offset=64).parse(next(read_slices(files)))


def test_damaged_files_never_crash_and_are_never_misread(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "tests.formats.fuzz_fastq", str(tmp_path), "1500"],
        env={**os.environ, "NUMBA_BOUNDSCHECK": "1"},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    accepted, refused = map(int, result.stdout.split())
    assert min(accepted, refused) > 200
