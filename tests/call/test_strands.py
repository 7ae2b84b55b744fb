import pytest

from tests.call.made_up import COMPLEMENT, library, single


def retag(read, tags, flip=False):
    return read.but(tags=tags, flag=read.flag ^ (0x30 if read.flag & 1 else 0x10) * flip)


def is_top(read):
    return read.tags["XG"] == "Z:CT"


@pytest.mark.parametrize(
    "tags",
    [
        ({"XG": "Z:CT"}, {"XG": "Z:GA"}),
        ({"YD": "Z:f", "XG": "i:0"}, {"YD": "Z:r", "XG": "i:0"}),
        ({"YD": "A:f"}, {"YD": "A:r"}),
        ({"ZS": "Z:+-"}, {"ZS": "Z:--"}),
        ({"CV": "A:A"}, {"CV": "A:A"}),
    ],
)
def test_tags_win_over_flags(call, bases, tags):
    # Unconverted but for CpGs, so that only the tag can tell.
    reads = [single(bases, f"r{n}", 100 + 7 * n, 112 + 7 * n, n % 2 == 0) for n in range(30)]
    flipped = [retag(read, tags[not is_top(read)], flip=True) for read in reads]
    assert call(flipped).counts == call(reads).counts


@pytest.mark.parametrize(
    ("flip", "note"),
    [(lambda n: False, None), (lambda n: True, "PBAT"), (lambda n: n % 2, "non-directional")],
)
@pytest.mark.parametrize("tags", [{}, {"YD": "A:u"}])
def test_without_tags_conversions_check_the_flags(call, bases, flip, note, tags):
    reads = library(bases, 200)
    bare = [
        read.but(tags=tags, flag=read.flag ^ 0xC0 * flip(at // 2)) for at, read in enumerate(reads)
    ]
    result = call(bare)
    assert result.counts == call(reads).counts
    assert [note in it for it in result.summary.notes if "strand tags" in it] == [True] * bool(note)


def test_a_read_with_no_evidence_follows_its_library_or_is_dropped(call):
    genome = {"chr1": "ATTCAGTCCATGGACTGGCATCAGTTACGTTATTATTAATTTA"}
    bases = genome["chr1"]
    mute = single(bases, "mute", 24, 40, tags={})
    top, bottom = (single(bases, f"r{it}", 0, 24, it, tags={}) for it in (True, False))
    assert call([mute, top, bottom], genome).at(27) == (1, 0)
    assert call([mute, top.but(flag=16), bottom.but(flag=0)], genome).at(28) == (1, 0)
    mixed = call([mute, top, bottom.but(flag=0)], genome)
    assert (mixed.counts, mixed.summary.reads["strand unknown"]) == ({}, 1)


@pytest.mark.parametrize("length", [80, 81])
def test_old_abismal_keeps_reverse_reads_as_sequenced(call, bases, length):
    read = single(
        bases, "a", 100, 100 + length, top=False, tags={"CV": "A:T"}, qualities="*", mapq=255
    )
    as_sequenced = read.but(bases=read.bases[::-1].translate(COMPLEMENT))
    expected = call([single(bases, "a", 100, 100 + length, top=False)]).counts
    assert call([as_sequenced]).counts == call([read]).counts == expected


def test_bismarks_copy_strands_start_at_their_true_5_prime_end(call, bases):
    read = single(bases, "a", 100, 200, tags={"XR": "Z:GA", "XG": "Z:CT"})
    masked = call([read], contexts="all", mask_r1=(30, 0))
    assert masked.counts == call([single(bases, "a", 100, 170)], contexts="all").counts


def test_reads_forced_onto_the_wrong_strand_are_dropped(call, bases):
    reads = [single(bases, "a", 100, 200, tags={"YD": "Z:r"})]
    assert call(reads).summary.reads == {"counted": 0, "wrong strand": 1}
    assert call(reads, strand_check=False).summary.reads == {"counted": 1}
