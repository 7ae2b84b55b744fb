"""Realigns clipped hits with gaps, by banded dynamic programming with affine costs (Gotoh 1982).

The band is 64 diagonals around the hit, and a whole row of it is one vector. Only the scores are
stored: the traceback works out from them which move led to each cell.
"""

from brimstone.align.native.scores import CLIP, GAP_EXTEND, GAP_OPEN
from brimstone.align.native.simd import (
    COLUMNS,
    LOWEST,
    chosen_by,
    fading_maximum,
    filled,
    from_next_column,
    larger,
    plus,
    store_row,
)
from brimstone.align.native.text import mismatches
from brimstone.align.native.ungapped import MATE_BONUS, STILL_MATTERS, gain_by_gap, note_score
from brimstone.align.native.workspace import NONE, Hit, Read, mark_hit
from brimstone.core.arrays import Int16s, Int64s
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.formats.bam.cigar import CODE_MASK, DELETION, INSERTION, LENGTH_SHIFT, MATCH
from brimstone.formats.read_batch import LONGEST_READ

# Row `i` has the scores after `i` bases of the read, and the last row each diagonal's best.
MATRIX_SHAPE = LONGEST_READ + 2, COLUMNS


@lean_kernel
def extend_hits(read: Read, text: Int64s, matrix: Int16s, most: int) -> None:
    """Try gaps in the `most` best hits that could gain enough by them to matter.

    While the best hit has a gap, try all: its copies would fit as well with the same gap.
    """
    for tried in range(read.hit_count):
        number = _most_promising(read)
        if number == NONE or (tried >= most and not _best_is_gapped(read)):
            return
        hit = read.hits[number]
        hit.extended = True
        first_diagonal = hit.start_diagonal - COLUMNS // 2
        fill_matrix(read, text, first_diagonal, matrix)
        score, after, column = _best_end(read, matrix)
        if score > hit.score:
            _trace_back(read, text, first_diagonal, matrix, after, column, hit)
            note_score(read, hit.score)
            mark_hit(read, hit.start_diagonal)
            mark_hit(read, hit.end_diagonal)
            _drop_twins(read, number)


@inner_kernel
def _most_promising(read: Read) -> int:
    best, best_rank = NONE, 0
    for number in range(read.hit_count):
        hit = read.hits[number]
        gain = gain_by_gap(read, hit.first, hit.after)
        rank = hit.score + MATE_BONUS * hit.near_mate
        matters = rank + gain > read.best_score - STILL_MATTERS
        if gain > 0 and matters and not hit.extended and rank > best_rank:
            best, best_rank = number, rank
    return best


@inner_kernel
def _best_is_gapped(read: Read) -> bool:
    for number in range(read.hit_count):
        if read.hits[number].score == read.best_score:
            return read.hits[number].operation_count > 1
    return False


@inner_kernel
def _row_mismatches(read: Read, text: Int64s, first_diagonal: int, offset: int) -> int:
    """A bit for each diagonal of the band on which this base of the read mismatches."""
    base, exact = read.bases[offset], read.exact[offset >> 6] >> (offset & 63) & 1
    return mismatches(text, first_diagonal + offset, -(base & 1), -(base >> 1 & 1), -exact)


@inner_kernel
def fill_matrix(read: Read, text: Int64s, first_diagonal: int, matrix: Int16s) -> None:
    scores, inserting, best = filled(0), filled(LOWEST), filled(LOWEST)
    store_row(matrix, 0, scores)
    for offset in range(read.length):
        match = read.matched[offset + 1] - read.matched[offset]
        wrong = _row_mismatches(read, text, first_diagonal, offset)
        inserting = larger(plus(scores, -GAP_OPEN), inserting)
        inserting = plus(from_next_column(inserting), -GAP_EXTEND)
        scores = plus(scores, chosen_by(wrong, match - read.loss[offset], match))
        scores = larger(scores, larger(inserting, -CLIP))
        scores = larger(scores, plus(fading_maximum(scores, GAP_EXTEND), -GAP_OPEN))
        best = larger(best, scores)
        store_row(matrix, offset + 1, scores)
    store_row(matrix, len(matrix) - 1, best)


@inner_kernel
def _best_end(read: Read, matrix: Int16s) -> tuple[int, int, int]:
    """The best alignment's score, and the row and column where it ends."""
    score = after = end_column = 0
    for column in range(COLUMNS):
        if matrix[read.length, column] > score:
            score, after, end_column = matrix[read.length, column], read.length, column
    for column in range(COLUMNS):
        if matrix[-1, column] - CLIP > score:
            score, after, end_column = matrix[-1, column] - CLIP, 0, column
    while after < read.length and matrix[after, end_column] != score + CLIP:
        after += 1
    return score, after, end_column


@inner_kernel
def _trace_back(
    read: Read, text: Int64s, first_diagonal: int, matrix: Int16s, row: int, column: int, hit: Hit
) -> None:
    """Make `hit` the alignment that ends at a cell. It starts late if it has too many gaps."""
    hit.after, hit.end_diagonal, hit.operation_count = row, first_diagonal + column, 0
    end_score = matrix[row, column] - (CLIP if row < read.length else 0)
    while row > 0:
        score = matrix[row, column]
        step = read.matched[row] - read.matched[row - 1]
        step -= read.loss[row - 1] * (
            _row_mismatches(read, text, first_diagonal, row - 1) >> column & 1
        )
        if score == matrix[row - 1, column] + step:
            _prepend(hit, MATCH, 1)
            row -= 1
            continue
        if score == -CLIP or hit.operation_count + 2 > len(hit.operations):
            break
        for gap in range(1, COLUMNS):
            opened_at = score + GAP_OPEN + gap * GAP_EXTEND
            if gap <= column and matrix[row, column - gap] == opened_at:
                _prepend(hit, DELETION, gap)
                column -= gap
                break
            if (
                gap <= row
                and column + gap < COLUMNS
                and matrix[row - gap, column + gap] == opened_at
            ):
                _prepend(hit, INSERTION, gap)
                row, column = row - gap, column + gap
                break
    hit.first, hit.start_diagonal = row, first_diagonal + column
    hit.score = end_score - matrix[row, column] - (CLIP if row > 0 else 0)


@inner_kernel
def _prepend(hit: Hit, code: int, length: int) -> None:
    count = hit.operation_count
    if count > 0 and hit.operations[count - 1] & CODE_MASK == code:
        hit.operations[count - 1] += length << LENGTH_SHIFT
    else:
        hit.operations[count] = length << LENGTH_SHIFT | code
        hit.operation_count += 1


@inner_kernel
def _drop_twins(read: Read, kept: int) -> None:
    """Hits that share a diagonal are one alignment: all but the best lose their score."""
    for number in range(read.hit_count):
        hit, other = read.hits[kept], read.hits[number]
        diagonals = hit.start_diagonal, hit.end_diagonal
        if number != kept and (
            other.start_diagonal in diagonals or other.end_diagonal in diagonals
        ):
            worse = other if other.score <= hit.score else hit
            worse.score, worse.extended, worse.near_mate = 0, True, False
