import pytest

from brimstone.core.errors import InputError
from brimstone.study.samples import Sample
from brimstone.study.sheet import read_sheet

SHEET = "sample,group,counts,age\nZoé,contrôle,a.cov,31\nMüller,traité,b.cov,45\n"


@pytest.fixture
def read(tmp_path):
    for name in ("a.cov", "b.cov", "r1.fq", "r2.fq", "r3.fq", "a.bam"):
        (tmp_path / name).write_text("x")
    (tmp_path / "empty.fq").touch()

    def save_and_read(content):
        sheet = tmp_path / "samples.csv"
        sheet.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_sheet(sheet).samples

    return save_and_read


@pytest.mark.parametrize(
    "content",
    [
        SHEET,
        SHEET.replace(",", "\t"),
        SHEET.replace(",", " "),
        "sep=;\n" + SHEET.replace(",", ";"),
        SHEET.replace(",", " , "),
        SHEET.replace("\n", "\r\n").encode("utf-8-sig"),
        SHEET.replace("\n", "\r"),
        SHEET.replace("\n", ",,\n,,,,,\n\n"),
        SHEET.replace("sample,group,counts", '"Sample ID",GROUP,Counts'),
        SHEET.replace("é", "e\u0301"),
        "Liver study, sample list,,\n\n" + SHEET + "# to do\n#c,case,c.cov,3\n",
        SHEET.encode("utf-16"),
        SHEET.encode("cp1252"),
    ],
    ids=repr,
)
def test_sheets_as_people_save_them(content, read, tmp_path):
    assert read(content) == (
        Sample("Zoé", "contrôle", counts=(tmp_path / "a.cov",), columns={"age": "31"}),
        Sample("Müller", "traité", counts=(tmp_path / "b.cov",), columns={"age": "45"}),
    )


def test_an_nf_core_sheet_has_lanes_and_no_groups(read, tmp_path):
    (sample,) = read("sample,fastq_1,fastq_2,genome\n007,r1.fq,r2.fq,\n007,r3.fq,,\n")
    assert (sample.name, sample.group) == ("007", None)
    assert sample.fastqs == ((tmp_path / "r1.fq", tmp_path / "r2.fq"), (tmp_path / "r3.fq", None))


def test_all_problems_come_together_with_their_lines(read):
    rows = [
        ("a,case,r1.fq,r2.fq,", None),
        ("a,control,r3.fq,,", "in case on line 2"),
        ("a,case,,,a.bam", "one kind"),
        ("a,case,r1.fq,,", "count twice"),
        ("A,case,r3.fq,,", "differs only in case"),
        ("b,Case,r3.fq,,", "differs only in case"),
        ("c,,r3.fq,,", "has no group"),
        (",case,r3.fq,,", "no name"),
        ("d,case,,r2.fq,", "fastq_1 is not"),
        ("e,case,,,", "no file"),
        ("f,case,r1.fq,,a.bam", "both filled"),
        ("g,case,lost.fq,,", "no such file"),
        ("h,case,empty.fq,,", "empty"),
        ("i,case,s3://bucket/r1.fq,,", "URL"),
    ]
    with pytest.raises(InputError) as error:
        read("sample,group,fastq_1,fastq_2,bam\n" + "\n".join(row for row, _ in rows))
    listed = str(error.value).splitlines()[1:]
    for line, (said, (_, cause)) in enumerate(zip(listed, rows[1:], strict=True), 3):
        assert f"line {line}:" in said and cause in said


@pytest.mark.parametrize(
    "name", ["../x", "/tmp/x", "a\\b", "..", "=1+1", "+a", "-a", "@a", '"a\nb"', "x" * 300]
)
def test_unsafe_names_are_refused(name, read):
    with pytest.raises(InputError, match="line 2: the name"):
        read(f"sample,counts\n{name},a.cov\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,case,a.cov\n", "no row is a header"),
        ("sample,group\na,case\n", "no column names the samples' files"),
        ("sample,counts\n", "no samples"),
        ("sample,counts,Counts\na,a.cov,b.cov\n", "2 columns are named"),
        ("sample,counts\na,liver,a.cov\n", "line 2: the row has more cells"),
        ('sample,counts,note\na,a.cov,"5 mm\nb,b.cov,\n', "line 2: .*quotation mark"),
        (b"PK\x03\x04...", "no workbook"),
        ("sample,counts\n" + "".join(f"s{n},a.cov\n" for n in range(10_001)), "limit is 10,000"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_malformed_sheets_are_named(content, cause, read):
    with pytest.raises(InputError, match=cause):
        read(content)
