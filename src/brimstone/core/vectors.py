"""Compares 64 bytes at once, giving a bit for each. They can be called only inside kernels.

LLVM doesn't find these forms in a loop by itself. Given them, it picks AVX-512, AVX2, SSE or NEON
instructions to suit the processor. Each reads 64 bytes of a contiguous array, which must be there.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from brimstone.core.intrinsics import address_of

VECTOR_BYTES = 64

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)
_BYTES, _INDEXES = (ir.VectorType(it, VECTOR_BYTES) for it in (_BYTE, ir.IntType(32)))


def spread(builder: Any, number: Any, kind: Any) -> Any:
    """Emit a vector of this kind that holds a number in every element."""
    first = builder.insert_element(kind(None), builder.trunc(number, kind.element), _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.count)(None))


def _load(
    context: Any, builder: Any, array_type: Any, array: Any, index: Any, size: int = VECTOR_BYTES
) -> Any:
    address, kind = (
        address_of(context, builder, array_type, array, index),
        ir.VectorType(_BYTE, size),
    )
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1, typ=kind)


@intrinsic
def unequal_bytes(_: Any, left: Any, start: Any, right: Any, right_start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        ones = _load(context, builder, left, *values[:2])
        others = _load(context, builder, right, *values[2:])
        return builder.bitcast(builder.icmp_unsigned("!=", ones, others), _WORD)

    return types.int64(left, types.int64, right, types.int64), emit


def _against_a_number(array: Any, compare: Any) -> tuple[Any, Any]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = _load(context, builder, array, *values[:2])
        return builder.bitcast(compare(builder, loaded, spread(builder, values[2], _BYTES)), _WORD)

    return types.int64(array, types.int64, types.int64), emit


@intrinsic
def bytes_equal(_: Any, array: Any, start: Any, value: Any) -> Any:
    return _against_a_number(array, lambda builder, *both: builder.icmp_unsigned("==", *both))


@intrinsic
def bytes_from(_: Any, array: Any, start: Any, least: Any) -> Any:
    """Which bytes are at least so large."""
    return _against_a_number(array, lambda builder, *both: builder.icmp_unsigned(">=", *both))


@intrinsic
def bytes_with(_: Any, array: Any, start: Any, bits: Any) -> Any:
    """Which bytes have any of these bits."""

    def compare(builder: Any, *both: Any) -> Any:
        return builder.icmp_unsigned("!=", builder.and_(*both), _BYTES(None))

    return _against_a_number(array, compare)


@intrinsic
def nibbles_outside(_: Any, packed: Any, start: Any, codes: Any, first: Any, allowed: Any) -> Any:
    """Which of 64 nibbles, the high one of each byte first, have a bit that their code forbids.

    Byte `i` of `allowed` has the bits that go with the code `i`, up to 3. Others allow any.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = _load(context, builder, packed, values[0], values[1], VECTOR_BYTES // 2)
        high, low = builder.lshr(loaded, loaded.type([4] * loaded.type.count)), loaded
        in_turn = [at // 2 + at % 2 * loaded.type.count for at in range(VECTOR_BYTES)]
        nibbles = builder.shuffle_vector(high, low, _INDEXES(in_turn))
        own, forbidden = _load(context, builder, codes, *values[2:4]), _BYTES(None)
        for code in range(4):
            bits = builder.and_(builder.not_(builder.lshr(values[4], _WORD(8 * code))), _WORD(15))
            has_code = builder.icmp_unsigned("==", own, _BYTES([code] * VECTOR_BYTES))
            forbidden = builder.select(has_code, spread(builder, bits, _BYTES), forbidden)
        outside = builder.icmp_unsigned("!=", builder.and_(nibbles, forbidden), _BYTES(None))
        return builder.bitcast(outside, _WORD)

    return types.int64(packed, types.int64, codes, types.int64, types.int64), emit
