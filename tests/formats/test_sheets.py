import pytest

from brimstone.core.errors import InputError
from brimstone.formats.sheets import read_columns


def read(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    return read_columns(tmp_path / "a.csv", ["chrom", "start"], synonyms={"chr": "chrom"})


def test_numbers_as_spreadsheets_write_them(tmp_path):
    sheet = read(tmp_path, "#Chr;START;My score\n1;1e+05;\u22120,25\n\n1;7.0;NA\n")
    assert sheet.numbers("start", whole=True).to_list() == [100_000, 7]
    assert sheet.numbers("My score").to_list() == [-0.25, None]
    assert sheet.lines == [2, 4]


@pytest.mark.parametrize("start", ["1,000", "1.000", "1.5", "12 kb", "nan"])
def test_unclear_positions_are_refused(start, tmp_path):
    with pytest.raises(InputError, match="line 3: start is"):
        read(tmp_path, f"chrom;start\n1;5\n1;{start}\n").numbers("start", whole=True)
