"""A row of scores that kernels hold in SIMD registers, with what dynamic programming needs.

LLVM can't vectorise a recurrence by itself. Given this generic vector type, it picks AVX-512,
AVX2, SSE or NEON instructions to suit the processor. Sums saturate rather than wrap. After a
function's first row, a number stands for a row that is filled with it.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from brimstone.core.intrinsics import address_of, call_llvm
from brimstone.core.vectors import spread

COLUMNS = 64  # of a whole row, and of a matrix of `int16` that holds rows
HALF = COLUMNS // 2
LOWEST = -(2**15)

_SCORE, _INT = ir.IntType(16), ir.IntType(32)


class _Row(types.Type):
    def __init__(self, columns: int) -> None:
        super().__init__(f"Row{columns}")
        self.columns = columns


@register_model(_Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: _Row) -> None:
        super().__init__(manager, row, ir.VectorType(_SCORE, row.columns))


def _on_rows(kinds: tuple[Any, ...], emit: Any, columns: int | None = None) -> tuple[Any, Any]:
    """An intrinsic that gives a row, whose `emit` takes the builder and each argument as a row."""
    result = _Row(columns) if columns else kinds[0]

    def emit_on_rows(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(_SCORE, result.columns)
        rows = (it if it.type == vector else spread(builder, it, vector) for it in values)
        return emit(builder, *rows)

    return result(*(it if isinstance(it, _Row) else types.int64 for it in kinds)), emit_on_rows


def _combine(builder: Any, operation: str, left: Any, right: Any) -> Any:
    return call_llvm(builder, f"llvm.{operation}.v{left.type.count}i16", left.type, left, right)


def _moved(builder: Any, row: Any, step: int) -> Any:
    """Column `i` becomes column `i + step`, or LOWEST if there is none."""
    width = row.type.count
    chosen = [at if 0 <= at < width else width for at in range(step, width + step)]
    return builder.shuffle_vector(
        row, row.type([LOWEST] * width), ir.VectorType(_INT, width)(chosen)
    )


@intrinsic
def filled(_: Any, score: Any) -> Any:
    return _on_rows((score,), lambda _, row: row, COLUMNS)


@intrinsic
def half_filled(_: Any, score: Any) -> Any:
    """A row of HALF columns, for work that would otherwise run out of registers."""
    return _on_rows((score,), lambda _, row: row, HALF)


@intrinsic
def plus(_: Any, left: Any, right: Any) -> Any:
    return _on_rows((left, right), lambda builder, *rows: _combine(builder, "sadd.sat", *rows))


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    return _on_rows((left, right), lambda builder, *rows: _combine(builder, "smax", *rows))


@intrinsic
def shifted_left(_: Any, row: Any, bits: Any) -> Any:
    return _on_rows((row, bits), ir.IRBuilder.shl)


@intrinsic
def where_negative(_: Any, signs: Any, score: Any) -> Any:
    """The score in the columns whose signs are negative, and 0 in the others."""

    def emit(builder: Any, signs: Any, score: Any) -> Any:
        return builder.and_(builder.ashr(signs, signs.type([15] * signs.type.count)), score)

    return _on_rows((signs, score), emit)


@intrinsic
def where_larger(_: Any, left: Any, right: Any, if_larger: Any, otherwise: Any) -> Any:
    def emit(builder: Any, left: Any, right: Any, *choices: Any) -> Any:
        return builder.select(builder.icmp_signed(">", left, right), *choices)

    return _on_rows((left, right, if_larger, otherwise), emit)


@intrinsic
def from_next_column(_: Any, scores: Any) -> Any:
    return _on_rows((scores,), lambda builder, row: _moved(builder, row, 1))


@intrinsic
def fading_maximum(_: Any, scores: Any, fade: Any) -> Any:
    """For each column, the best of it and those before it, less `fade` for each one between."""

    def emit(builder: Any, best: Any, loss: Any) -> Any:
        for power in range(best.type.count.bit_length() - 1):
            earlier = _combine(builder, "ssub.sat", _moved(builder, best, -(1 << power)), loss)
            best, loss = _combine(builder, "smax", best, earlier), builder.add(loss, loss)
        return best

    return _on_rows((scores, fade), emit)


@intrinsic
def chosen_by(_: Any, bits: Any, if_set: Any, if_clear: Any) -> Any:
    """One of two scores in each column of a whole row, by that column's bit of a word."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.bitcast(values[0], ir.VectorType(ir.IntType(1), COLUMNS))
        rows = (spread(builder, it, ir.VectorType(_SCORE, COLUMNS)) for it in values[1:])
        return builder.select(flags, *rows)

    return _Row(COLUMNS)(types.int64, types.int64, types.int64), emit


@intrinsic
def close_shifts(_: Any, planes: Any, piece: Any, most: Any) -> Any:
    """A bit for each of 32 shifts at which a piece of a read has at most so many mismatches.

    `planes` are the text's pyrimidines and Gs, a word of each. The low 32 bits of `piece` are the
    read's, then its bases for which C and T differ, and then those that count.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = ir.VectorType(_INT, 32)

        def shifted(word: Any) -> Any:
            high, low = (
                spread(builder, it, lanes) for it in (builder.lshr(word, word.type(32)), word)
            )
            return call_llvm(builder, "llvm.fshr.v32i32", lanes, high, low, lanes([*range(32)]))

        text_pyrimidines, text_gs = map(shifted, cgutils.unpack_tuple(builder, values[0]))
        pyrimidines, gs, exact, counted = (
            spread(builder, it, lanes) for it in cgutils.unpack_tuple(builder, values[1])
        )
        wrong = builder.and_(builder.xor(text_gs, gs), exact)
        wrong = builder.and_(
            builder.or_(wrong, builder.xor(text_pyrimidines, pyrimidines)), counted
        )
        counts = call_llvm(builder, "llvm.ctpop.v32i32", lanes, wrong)
        close = builder.icmp_signed("<=", counts, spread(builder, values[2], lanes))
        return builder.zext(builder.bitcast(close, _INT), values[2].type)

    words = types.UniTuple(types.int64, 2), types.UniTuple(types.int64, 4)
    return types.int64(*words, types.int64), emit


def _row_address(context: Any, builder: Any, matrix_type: Any, matrix: Any, row: Any) -> Any:
    return address_of(context, builder, matrix_type, matrix, builder.mul(row, row.type(COLUMNS)))


@intrinsic
def load_half(_: Any, matrix: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, half = _row_address(context, builder, matrix, *values), ir.VectorType(_SCORE, HALF)
        return builder.load(builder.bitcast(address, half.as_pointer()), align=2, typ=half)

    return _Row(HALF)(matrix, types.int64), emit


@intrinsic
def store_row(_: Any, matrix: Any, row: Any, scores: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _row_address(context, builder, matrix, *values[:2])
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=2)

    return types.void(matrix, types.int64, scores), emit
