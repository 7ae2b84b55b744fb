"""BAM's CIGAR encoding: an operation is its length shifted left by 4, plus one of these codes."""

MATCH, INSERTION, DELETION, SKIP, SOFT_CLIP, HARD_CLIP, PADDING, EQUAL, DIFFERENT = range(9)
LENGTH_SHIFT = 4
CODE_MASK = 15
CONSUME_REFERENCE = sum(1 << code for code in (MATCH, DELETION, SKIP, EQUAL, DIFFERENT))
