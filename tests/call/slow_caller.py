"""Counting, written plainly from its definition, on what htslib reads."""

from collections import defaultdict

import pysam

from tests.call.made_up import COMPLEMENT


def context_of(bases, position, top):
    padded = f"NN{bases}NN"
    three = padded[position + 2 : position + 5] if top else padded[position : position + 3]
    three = three if top else three[::-1].translate(COMPLEMENT)
    if three.startswith("CG"):
        return "CG"
    if three[0] != "C" or "N" in three:
        return None
    return "CHG" if three[2] == "G" else "CHH"


def slow_counts(
    bam,
    genome,
    contexts=("CG",),
    min_mapq=10,
    min_base_quality=10,
    overlap="best",
    mask_r1=(0, 0),
    mask_r2=(0, 0),
):
    """(contig, position) -> (methylated, unmethylated), for reads with an XG tag."""
    seen = defaultdict(list)
    with pysam.AlignmentFile(str(bam)) as file:
        for read in file:
            if read.flag & 0xB04 or read.mapping_quality < min_mapq or not read.query_sequence:
                continue
            top, bases = read.get_tag("XG") == "CT", genome[read.reference_name]
            second = read.is_paired and read.is_read2
            for query, position in _unmasked(read, top, mask_r2 if second else mask_r1):
                quality = read.query_qualities[query] if read.query_qualities else 255
                if position >= len(bases) or quality < min_base_quality:
                    continue
                if context_of(bases, position, top) in contexts:
                    base = read.query_sequence[query].replace("=", bases[position])
                    base = base if base in "ACGT" else "N"
                    site = (read.reference_name, position)
                    call = (second, base if top else base.translate(COMPLEMENT), quality)
                    seen[site, read.query_name].append(call)
    counts = defaultdict(lambda: [0, 0])
    for (site, _), calls in seen.items():
        for base in _one_of(sorted(calls), overlap, min_base_quality):
            if base in "CT":
                counts[site][base == "T"] += 1
    return {site: tuple(pair) for site, pair in counts.items()}


def _unmasked(read, top, mask):
    aligned, query, position = [], 0, read.reference_start
    for code, size in read.cigartuples or ():
        letter = "MIDNSHP=X"[code]
        aligned += [(query + step, position + step) for step in range(size * (letter in "M=X"))]
        query += size * (letter in "MIS=X")
        position += size * (letter in "MDN=X")
    forward = (read.get_tag("XR") == "CT") == top if read.has_tag("XR") else read.is_forward
    code, size = (read.cigartuples or [(0, 0)])[0 if forward else -1]
    for at, position in aligned:
        from_start = size * (code == pysam.CHARD_CLIP) + (at if forward else query - 1 - at)
        from_end = aligned[-1][0] - at if forward else at - aligned[0][0]
        if from_start >= mask[0] and from_end >= mask[1]:
            yield at, position


def _one_of(calls, overlap, min_quality):
    bases = [base for _, base, _ in calls]
    if overlap == "both" or len(calls) == 1 or calls[0][0] == calls[1][0]:
        return bases
    if overlap == "first" or bases[0] == bases[1]:
        return bases[:1]
    lead = calls[0][2] - calls[1][2]
    return [bases[lead < 0]] if abs(lead) >= min_quality else []
