import random

import polars as pl
import pytest

from brimstone.call.input import windows
from brimstone.core.errors import InputError
from tests.call.chemistries import slow_tags
from tests.call.made_up import COMPLEMENT, Read, random_bases, write_alignments, write_fasta

FORMS = [
    ["C+m?"],
    ["C+m."],
    ["C+m"],
    ["C+h?", "C+m?"],
    ["C+mh."],
    ["C+76792?", "C+27551."],
    ["A+a.", "C+hmf?", "T-a?"],
    ["C+m?", "C+h?", "G-m?", "G-h?"],
    ["G+o?", "N+m?"],
]


def tagged(read, groups, chosen, value, mm="MM", ml="ML"):
    """`chosen(sequence, index)` says which bases a group lists, and `value()` gives each byte."""
    sequenced = read.bases[::-1].translate(COMPLEMENT) if read.flag & 16 else read.bases
    text, values = "", []
    for group in groups:
        codes, skip = group[2:].rstrip(".?"), 0
        text += group
        for at, letter in enumerate(sequenced):
            if group[0] in (letter, "N") and chosen(sequenced, at):
                text, skip = f"{text},{skip}", 0
                values += [value() for _ in range(1 if codes.isdigit() else len(codes))]
            else:
                skip += group[0] in (letter, "N")
        text += ";"
    tags = {mm: f"Z:{text}", ml: "B:C" + "".join(f",{it}" for it in values)}
    return read.but(tags=read.tags | tags)


def in_cpg(sequence, at):
    return "CG" in (sequence[at : at + 2], sequence[at - 1 : at + 1])


def plain(bases, start=100, end=3100, groups=("C+m?",), value=250, name="r", **fields):
    read = Read(name, start, bases[start:end]).but(**fields)
    return tagged(read, groups, in_cpg, lambda: value)


def ragged(bases, chance, name):
    start = at = chance.randrange(10, len(bases) - 6000)
    sequence, cigar = "".join(chance.choices("ACGT", k=7)), "7S"
    for _ in range(chance.choice([1, 5, 60])):
        size, gap, code = chance.randint(1, 70), chance.randint(1, 4), chance.choice("ID")
        sequence += "".join(
            chance.choice("ACGTN") if chance.random() < 0.03 else it for it in bases[at : at + size]
        )
        sequence += "".join(chance.choices("ACGT", k=gap * (code == "I")))
        cigar, at = f"{cigar}{size}M{gap}{code}", at + size + gap * (code == "D")
    flag = chance.choice([0, 16])
    return Read(name, start, sequence + bases[at : at + 3], flag, f"{cigar}3M")


@pytest.mark.parametrize(
    ("modification", "threshold"), [("both", 0), ("both", 0.6), ("5mC", 0.703125), ("5hmC", 0.5)]
)
def test_every_form_agrees_with_the_specification(
    call, bases, monkeypatch, modification, threshold
):
    monkeypatch.setattr(windows, "WINDOW_RECORDS", 40)
    chance, reads = random.Random(1), []
    for number, groups in enumerate(FORMS * 6):
        most = 255 if len(groups[0]) == 4 and len(groups) == 1 else 84

        def value(most=most):
            return chance.choice([chance.randint(0, most), chance.randint(0, 9)])

        read = ragged(bases, chance, f"r{number}")
        reads.append(tagged(read, groups, lambda *_: chance.random() < 0.5, value))
    for number in range(12):
        high = iter([200, 30, 20, 190, 100, 120] * 2000)
        read = ragged(bases, chance, f"h{number}")
        reads.append(tagged(read, ["C+mh?"], in_cpg, high.__next__))
    options = {"modification": modification, "mod_threshold": threshold}
    result = call(reads, no_filters=True, contexts="all", **options)
    assert result.counts == slow_tags.count(reads, bases, modification, threshold)
    assert len(result.counts) > 1000


def test_without_ml_a_listed_base_is_modified(call, bases):
    read = plain(bases)
    assert set(call([read.but(tags={"MM": read.tags["MM"]})]).counts.values()) == {(1, 0)}


def test_old_pacbio_tags_invent_no_calls(call, bases):
    def nearly_every_cpg(sequence, at):
        return in_cpg(sequence, at) and at > 20

    read, options = Read("r", 100, bases[100:5100]), {"contexts": "all", "no_filters": True}
    old = tagged(read, ["C+m"], nearly_every_cpg, lambda: 250, "Mm", "Ml")
    new = tagged(read, ["C+m?"], nearly_every_cpg, lambda: 250)
    assert call([old], **options).counts == call([new], **options).counts != {}


def test_cpgs_that_an_unmarked_tag_leaves_out_are_unmodified(call, bases):
    read = Read("r", 0, bases[:5000])
    read = tagged(read, ["C+m"], lambda it, at: in_cpg(it, at) and at % 2, lambda: 250)
    cpgs = [at for at in range(4999) if bases[at : at + 2] == "CG"]
    expected = {("chr1", at): (at % 2, 1 - at % 2) for at in cpgs}
    assert call([read], contexts="all", no_filters=True).counts == expected


def test_stale_and_missing_tags_lose_their_reads(call, bases):
    good = plain(bases)
    cut = {"start": 140, "bases": bases[140:3100]}
    reads = [
        good,
        good.but(name="clipped since", cigar="20H3000M", tags=good.tags | {"MN": "i:3000"}),
        good.but(name="hard-clipped", cigar="20H3000M"),
        good.but(name="other length", tags=good.tags | {"MN": "i:3020"}),
        good.but(name="runs off", bases=bases[100:1000]),
        good.but(name="short ML", tags=good.tags | {"ML": "B:C,1"}),
        good.but(name="wide ML", tags=good.tags | {"ML": good.tags["ML"].replace("C", "S")}),
        good.but(name="malformed", tags=good.tags | {"MM": "Z:C+m?,1,x;"}),
        good.but(name="trimmed", **cut | {"bases": bases[140:3400]}),
        good.but(name="no tag", tags={}),
        good.but(name="empty", tags={"MM": "Z:"}),
    ]
    result = call([it.but(name=it.name.replace(" ", "-")) for it in reads])
    assert result.summary.reads == {"counted": 2, "stale MM tag": 7, "no MM tag": 2}
    assert set(result.counts.values()) == {(2, 0)}
    assert any("minimap2" in it for it in result.summary.warnings)


def test_a_duplex_read_counts_on_both_strands_in_place_of_its_parents(call, bases):
    duplex = plain(bases, groups=["C+m?", "G-m?"], name="d", tags={"dx": "i:1"})
    parents = [plain(bases, name=f"p{it}", flag=it, tags={"dx": "i:-1"}) for it in (0, 16)]
    both = call([duplex, *parents])
    assert both.counts == call(parents).counts
    assert both.summary.reads == {"counted": 1, "duplicate": 2}


def test_long_reads_that_share_their_ends_are_no_duplicates(call, bases):
    reads = [plain(bases, name=f"r{number}", qualities="#" * 3000) for number in range(3)]
    assert call([*reads, plain(bases, flag=0x400)]).depths == {3}


@pytest.mark.parametrize("suffix", [".bam", ".cram"])
def test_a_megabase_read_has_its_cigar_in_a_tag(tmp_path, call_files, suffix):
    genome = {"chr1": random_bases(1_200_000, cpg_every=100)}
    starts = range(100, 1_100_100, 11)
    sequence = "".join(genome["chr1"][at : at + 10] for at in starts)
    read = Read("r", 100, sequence, 16, "10M1D" * (len(starts) - 1) + "10M")
    read = tagged(read, ["C+m?"], in_cpg, lambda: 250)
    fasta = write_fasta(tmp_path / "genome.fa", genome)
    path = write_alignments(
        tmp_path / f"reads{suffix}", genome, [read], reference_filename=str(fasta)
    )
    cpgs = [at for at in range(101, 1_100_099) if genome["chr1"][at - 1 : at + 1] == "CG"]
    expected = {("chr1", at): (1, 0) for at in cpgs if (at - 100) % 11 not in (0, 10)}
    assert expected.items() <= call_files(fasta, path).counts.items()


def test_haplotypes_are_not_pooled_across_phase_sets(call, bases):
    kinds = [(1, 7, 250), (1, 7, 250), (2, 7, 3), (1, 900, 3), (0, 7, 250)]
    reads = [
        plain(bases, value=value, name=f"r{number}", tags={"HP": f"i:{hp}", "PS": f"i:{ps}"})
        for number, (hp, ps, value) in enumerate(kinds)
    ]
    result = call(reads, haplotypes=True)
    table = pl.read_csv(result.output.with_suffix(".haplotypes.tsv.gz"), separator="\t")
    rows = table.select("phase_set", "haplotype", "methylated", "unmethylated")
    assert set(rows.rows()) == {(7, 1, 2, 0), (7, 2, 0, 1), (900, 1, 0, 1)}
    assert table.height == 3 * len(result.counts)
    assert set(result.counts.values()) == {(3, 2)}


def test_a_modification_that_was_not_called_is_refused(call, bases):
    with pytest.raises(InputError, match=r"no calls of 5hmC.*--modification both"):
        call([plain(bases)], modification="5hmC")
    with pytest.raises(InputError, match="no calls of 5mC"):
        call([plain(bases, groups=["A+a?"])])


def test_reads_without_tags_or_alignments_get_the_commands(call, bases, tmp_path, call_files):
    with pytest.raises(InputError, match=r"no MM tags.*minimap2 -a -y"):
        call([Read("r", 0, bases)])
    unaligned = plain(bases).but(flag=4, contig="*", start=-1, cigar="*")
    for genome in ({}, {"chr1": bases}):
        path = write_alignments(tmp_path / "unaligned.bam", genome, [unaligned])
        with pytest.raises(InputError, match=r"dorado aligner.*minimap2 -a -y"):
            call_files(tmp_path / "genome.fa", path)
