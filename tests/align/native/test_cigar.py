"""A hit's place and CIGAR, against a twin that goes base by base."""

import random
from itertools import groupby

import numpy as np

from brimstone.align.mappings import NO_CONTIG, Mappings, reference_spans
from brimstone.align.native.cigar import write_mapping
from brimstone.align.native.index import Index
from brimstone.align.native.workspace import READ

TEXT, CONTIGS = 1280, [(100, 200), (300, 320), (420, 520)]


def slow_mapping(steps, start, clips, bottom):
    """`steps` has a letter for each column, and `clips` the bases around them, along the text."""
    span = len(steps.replace("I", ""))
    if bottom:
        steps, clips, start = steps[::-1], clips[::-1], TEXT - start - span
    places = [start + len(steps[:column].replace("I", "")) for column in range(len(steps))]
    for contig, (low, high) in enumerate(CONTIGS):
        inside = [n for n, at in enumerate(places) if steps[n] == "M" and low <= at < high]
        if inside and low <= start + span // 2:
            first, after = inside[0], inside[-1] + 1
            left, right = (len(it.replace("D", "")) for it in (steps[:first], steps[after:]))
            letters = "S" * (clips[0] + left) + steps[first:after] + "S" * (right + clips[1])
            return contig, places[first] - low, letters
    return None


def test_a_hit_is_clipped_to_its_contig_on_either_strand():
    chance, none = random.Random(1), np.zeros(1, np.int64)
    index = Index(np.zeros(TEXT // 32, np.int64), none, none, 0, 0, *np.array(CONTIGS).T.copy())
    read, compared = np.zeros(1, READ)[0], 0
    for _ in range(500):
        steps = "M" * chance.randint(1, 12)
        for _ in range(chance.randrange(4)):
            steps += chance.choice("ID") * chance.randint(1, 4) + "M" * chance.randint(1, 12)
        span, aligned = (len(steps.replace(it, "")) for it in "ID")
        first, rest, *trimmed = chance.choices([0, 0, 2, 5], k=4)
        bottom, turned = chance.random() < 0.5, chance.random() < 0.5
        low, high = chance.choice(CONTIGS)
        start = chance.randrange(low, high + 10) - span // 2
        start = TEXT - start - span if bottom else start
        operations = [len(list(run)) << 4 | "MID".index(it) for it, run in groupby(steps[::-1])]
        read["length"], read["turned"], hit = first + aligned + rest, turned, read["hits"][0]
        hit["first"], hit["after"] = first, first + aligned
        hit["start_diagonal"], hit["end_diagonal"] = start - first, start + span - hit["after"]
        hit["operations"][: len(operations)], hit["operation_count"] = operations, len(operations)
        write_mapping(read, index, tuple(trimmed), found := Mappings.unmapped(1), 0)

        before, after = trimmed[::-1] if turned else trimmed
        if not (expected := slow_mapping(steps, start, (before + first, rest + after), bottom)):
            assert found.contig[0] == NO_CONTIG
            continue
        cigar = found.cigar[0, : found.cigar_length[0]].tolist()
        letters = "".join("MIDNS"[it & 15] * (it >> 4) for it in cigar)
        assert (found.contig[0], found.position[0], letters) == expected
        assert (found.bottom[0], found.reverse[0]) == (bottom, bottom != turned)
        assert reference_spans(found)[0] == letters.count("M") + letters.count("D")
        compared += 1
    assert 400 < compared < 500
