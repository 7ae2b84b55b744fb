import gzip
import pickle
from itertools import product

import pytest

from brimstone.core.errors import InputError
from brimstone.genome.bases import decode
from brimstone.genome.contexts import EVERY_CONTEXT, TOP
from brimstone.genome.cytosines import find_cytosines
from brimstone.genome.reference import load_reference


def load(tmp_path, content):
    (tmp_path / "genome.fa").write_bytes(content)
    return load_reference(tmp_path / "genome.fa")


@pytest.mark.parametrize(
    "content",
    [
        b">a\nACGTN\nAC\n>b\nGG\n",
        b"\xef\xbb\xbf>a the first > other\r\nacgtR\r\nAC\r\n\r\n>b\tx\r\nGG",
        gzip.compress(b">a\nACGTNAC\n", mtime=0) + gzip.compress(b">b\nGG\n", mtime=0),
    ],
)
def test_references_as_they_come(tmp_path, content):
    reference = pickle.loads(pickle.dumps(load(tmp_path, content)))
    contigs = {name: decode(reference.sequence(name)) for name in reference.names}
    assert contigs == {"a": "ACGTNAC", "b": "GG"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b">a x\nAC\n>a y\nAC\n", "line 3: the contig name 'a' is already used on line 1"),
        (b">a\nAC\nAE\n", "line 3: 'E' is not a base"),
        (b"@read\nAC\n+\nII\n", "line 1: this is not FASTA"),
        (b">a\n>b\nAC\n", "contig a has no bases"),
        (b"", "empty"),
    ],
)
def test_bad_references_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content)


def test_the_packed_form_follows_content_not_times(tmp_path):
    first = load(tmp_path, b">a\nAAAA\n")
    assert load(tmp_path, b">a\nAAAA\n").digest == first.digest
    assert decode(load(tmp_path, b">a\nCCCCC\n").sequence("a")) == "CCCCC"


def test_a_read_only_folder_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("BRIMSTONE_CACHE", str(tmp_path / "cache"))
    (folder := tmp_path / "genomes").mkdir()
    (folder / "genome.fa").write_text(">a\nACGT\n")
    folder.chmod(0o555)
    assert load_reference(folder / "genome.fa").names == ("a",)
    assert [path.name for path in folder.iterdir()] == ["genome.fa"]


def slow_context(triplet):
    if triplet[1] == "G":
        return "CG"
    return "unknown" if "N" in triplet else "CHG" if triplet[2] == "G" else "CHH"


def test_contexts_agree_with_the_definition(tmp_path):
    letters = "C" + "".join(map("".join, product("ACGTN", repeat=3))) + "C"
    reference = load(tmp_path, f">a\n{letters}\n".encode())
    found = find_cytosines(reference, "a", 0, len(letters))
    assert found.position.tolist() == [i for i, base in enumerate(letters) if base in "CG"]
    padded = f"NN{letters}NN"
    other_strand = padded.translate(str.maketrans("ACGT", "TGCA"))
    for i, strand, context in zip(*found, strict=True):
        triplet = padded[i + 2 : i + 5] if strand == TOP else other_strand[i : i + 3][::-1]
        assert triplet[0] == "C"
        assert (*EVERY_CONTEXT, "unknown")[context] == slow_context(triplet)
