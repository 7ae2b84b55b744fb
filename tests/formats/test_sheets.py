import zipfile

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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "name", ["Müller", "5µM", "37°C", "é", "café\u20132", "ÅÄÖ", "n°1", "±dox", "naïve"]
)
def test_accents_in_any_encoding(encoding, name, tmp_path):
    (tmp_path / "a.csv").write_text(f"sample,group\n{name},a\n", encoding=encoding)
    assert read_columns(tmp_path / "a.csv", ["sample"]).cells.rows() == [(name, "a")]


def test_row_names_of_write_table(tmp_path):
    assert read(tmp_path, '"chr" "start"\n"7" "X" 5\n').cells.rows() == [("X", "5")]


def test_a_workbook(tmp_path):
    spec = "http://schemas.openxmlformats.org"
    relation = f"{spec}/officeDocument/2006/relationships"
    text = '<c r="{}" t="inlineStr"><is><t>{}</t></is></c>'.format
    rows = [
        text("A1", "Sites"),
        text("A2", "chr") + text("B2", "start"),
        text("A3", "X") + '<c r="B3"><v>100000000</v></c>',
    ]
    body = "".join(f'<row r="{n}">{row}</row>' for n, row in enumerate(rows, 1))
    link = f'<Relationship Id="r" Type="{relation}/{{}}" Target="{{}}"/>'
    link = f"<Relationships>{link}</Relationships>"
    with zipfile.ZipFile(path := tmp_path / "a.xlsx", "w") as book:
        book.writestr("_rels/.rels", link.format("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/_rels/workbook.xml.rels", link.format("worksheet", "one.xml"))
        sheets = '<sheets><sheet name="S" sheetId="1" r:id="r"/></sheets>'
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{relation}">{sheets}</workbook>')
        book.writestr("xl/one.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>")
    sheet = read_columns(path, ["chr", "start"])
    assert (sheet.cells.rows(), sheet.lines) == ([("X", "100000000")], [3])
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="no workbook"):
        read_columns(path, ["chr", "start"])
