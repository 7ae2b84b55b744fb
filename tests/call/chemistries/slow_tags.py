"""MM and ML tags read by the specification's words, and counted by modkit's rule."""

import re
from collections import Counter, defaultdict

from tests.call.made_up import COMPLEMENT

CHEBI = {"27551": "m", "76792": "h"}


def expand(read):
    """For each cytosine that has a call, by (index in SEQ, is top): each code's probability."""
    sequenced = read.bases[::-1].translate(COMPLEMENT) if read.flag & 16 else read.bases
    tag = read.tags.get("ML")
    values = iter(map(int, tag.split(",")[1:])) if tag else None
    calls = defaultdict(dict)
    for group in filter(None, read.tags["MM"][2:].split(";")):
        base, sign, codes, mark, skips = re.fullmatch(
            r"([ACGTUN])([+-])([a-zA-Z]+|\d+)([.?]?)((?:,\d+)*)", group
        ).groups()
        codes = [CHEBI.get(codes, codes)] if codes.isdigit() else list(codes)
        places = [at for at, letter in enumerate(sequenced) if base in (letter, "N")]
        found = {} if mark == "?" else {at: dict.fromkeys(codes, 0) for at in places}
        number = -1
        for skip in skips.split(",")[1:]:
            number += int(skip) + 1
            found[places[number]] = {
                code: ((next(values) if values else 255) + 0.5) / 256 for code in codes
            }
        for at, chances in found.items():
            if sequenced[at] == ("C" if sign == "+" else "G"):
                index = len(sequenced) - 1 - at if read.flag & 16 else at
                calls[index, bool(read.flag & 16) == (sign == "-")].update(chances)
    return calls


def count(reads, bases, modification, threshold):
    wanted = {"both": "mh", "5mC": "m", "5hmC": "h"}[modification]
    tally = Counter()
    for read in reads:
        positions = positions_of(read)
        for (index, top), chances in expand(read).items():
            at = positions.get(index)
            if at is None or bases[at] != ("C" if top else "G") or wanted[0] not in chances:
                continue
            states = {code: chances[code] for code in sorted(chances, key="mhf".index)}
            states["-"] = 1 - sum(chances.values())
            call = max(states, key=states.get)
            if states[call] >= threshold:
                tally[read.contig, at, call in wanted] += 1
    return {
        (contig, at): (tally[contig, at, True], tally[contig, at, False])
        for contig, at, _ in list(tally)
    }


def positions_of(read):
    positions, index, at = {}, 0, read.start
    for size, code in re.findall(r"(\d+)(\D)", read.cigar or f"{len(read.bases)}M"):
        for _ in range(int(size)):
            if code in "M=X":
                positions[index] = at
            index += code in "M=XIS"
            at += code in "M=XDN"
    return positions
