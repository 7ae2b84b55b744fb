import gzip
import pickle

import polars as pl
import pytest
from xopen import xopen

from brimstone.core import files
from brimstone.core.errors import InputError, OptionError
from brimstone.core.files import atomic_output, check_output, open_input
from brimstone.formats.tables import write_table


@pytest.mark.parametrize(("name", "pack"), [("a.gz.1", gzip.compress), ("plain.gz", bytes)])
def test_compression_is_told_from_content(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(b"some text"))
    with open_input(tmp_path / name) as stream:
        assert stream.read() == b"some text"


def test_truncated_gzip_is_named(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(bytes(range(256)) * 99)[:-20])
    with (
        pytest.raises(InputError, match=r"cut\.gz.*cut short"),
        open_input(tmp_path / "cut.gz") as f,
    ):
        f.read()


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_damage_in_any_compression_is_named(tmp_path, suffix):
    with xopen(path := tmp_path / f"reads.{suffix}", "wb", threads=0) as stream:
        stream.write(bytes(range(256)) * 99)
    path.write_bytes(path.read_bytes()[:10] + b"\xff" * 200)
    with pytest.raises(InputError, match="damaged"), open_input(path) as stream:
        stream.read()


def test_a_kept_digest_follows_the_content(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(files, "_QUICK_TO_HASH", 0)
    monkeypatch.setenv("BRIMSTONE_CACHE", str(tmp_path))
    (path := tmp_path / "reads").write_text("one")
    first = files.digest_file(path)
    assert files.digest_file(path) == first
    assert capsys.readouterr().err.count("Reading") == 1
    path.write_text("other")
    assert files.digest_file(path) != first


def test_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_output(tmp_path / "out") as unfinished:
        unfinished.write_text("new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


def test_an_input_is_never_the_output(tmp_path):
    (tmp_path / "in").write_text("data")
    (tmp_path / "link").symlink_to("in")
    with pytest.raises(OptionError, match="also an input"):
        check_output(tmp_path / "link", [tmp_path / "in"])


def test_input_error_survives_pickling():
    error = pickle.loads(pickle.dumps(InputError("a.tsv", "it is bad", "Mend it.", line=3)))
    assert str(error) == "a.tsv, line 3: it is bad. Mend it."


@pytest.mark.parametrize("name", ["out.tsv", "out.tsv.gz"])
def test_text_never_becomes_a_formula(tmp_path, name):
    write_table(
        pl.DataFrame({"=a": ["=1+1", "-", "-x"], "b": [-1.0, 1e-12, None]}), tmp_path / name
    )
    with open_input(tmp_path / name) as stream:
        assert stream.read() == b"'=a\tb\n'=1+1\t-1.0\n-\t1e-12\n'-x\tNA\n"


def test_a_dash_is_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OptionError, match="standard output"):
        check_output("-", [])
