"""A vector of 64 scores that kernels hold in SIMD registers, with what dynamic programming needs.

LLVM can't vectorise a recurrence by itself. Given this generic vector type, it picks AVX-512,
AVX2, SSE or NEON instructions to suit the processor. Sums saturate rather than wrap.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from brimstone.core.intrinsics import address_of, call_llvm

COLUMNS = 64
LOWEST = -(2**15)

_SCORE, _INT = ir.IntType(16), ir.IntType(32)
_VECTOR = ir.VectorType(_SCORE, COLUMNS)


class _RowType(types.Type):
    pass


@register_model(_RowType)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_ROW = _RowType("Row")


def _shuffle(builder: Any, vector: Any, sources: list[int]) -> Any:
    """Column `i` becomes column `sources[i]`, or LOWEST if there is no such column."""
    chosen = [source if 0 <= source < COLUMNS else COLUMNS for source in sources]
    return builder.shuffle_vector(
        vector, _VECTOR([LOWEST] * COLUMNS), ir.VectorType(_INT, COLUMNS)(chosen)
    )


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), builder.trunc(number, _SCORE), _INT(0))
    return _shuffle(builder, first, [0] * COLUMNS)


def _combine(builder: Any, operation: str, left: Any, right: Any) -> Any:
    return call_llvm(builder, f"llvm.{operation}.v{COLUMNS}i16", _VECTOR, left, right)


@intrinsic
def filled(_: Any, score: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(builder, values[0])

    return _ROW(types.int64), emit


@intrinsic
def chosen_by(_: Any, bits: Any, if_set: Any, if_clear: Any) -> Any:
    """One of two scores in each column, by that column's bit of a word."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.bitcast(values[0], ir.VectorType(ir.IntType(1), COLUMNS))
        return builder.select(flags, _spread(builder, values[1]), _spread(builder, values[2]))

    return _ROW(types.int64, types.int64, types.int64), emit


@intrinsic
def plus(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _combine(builder, "sadd.sat", *values)

    return _ROW(_ROW, _ROW), emit


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _combine(builder, "smax", *values)

    return _ROW(_ROW, _ROW), emit


@intrinsic
def from_next_column(_: Any, scores: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _shuffle(builder, values[0], [column + 1 for column in range(COLUMNS)])

    return _ROW(_ROW), emit


@intrinsic
def fading_maximum(_: Any, scores: Any, fade: Any) -> Any:
    """For each column, the best of it and those before it, less `fade` for each one between."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        best, fade = values
        for step in (1 << power for power in range(COLUMNS.bit_length() - 1)):
            earlier = _shuffle(builder, best, [column - step for column in range(COLUMNS)])
            loss = _spread(builder, builder.mul(fade, fade.type(step)))
            best = _combine(builder, "smax", best, _combine(builder, "ssub.sat", earlier, loss))
        return best

    return _ROW(_ROW, types.int64), emit


@intrinsic
def store_row(_: Any, matrix: Any, row: Any, scores: Any) -> Any:
    """Write a row of a contiguous `int16` matrix that is COLUMNS wide."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first = builder.mul(values[1], values[1].type(COLUMNS))
        address = address_of(context, builder, matrix, values[0], first)
        builder.store(values[2], builder.bitcast(address, _VECTOR.as_pointer()), align=2)

    return types.void(matrix, types.int64, _ROW), emit
