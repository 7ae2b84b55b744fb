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
_BYTES = ir.VectorType(_BYTE, VECTOR_BYTES)


def spread(builder: Any, number: Any, kind: Any) -> Any:
    """Emit a vector of this kind that holds a number in every element."""
    first = builder.insert_element(kind(None), builder.trunc(number, kind.element), _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.count)(None))


def _load(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    address = address_of(context, builder, array_type, array, index)
    return builder.load(builder.bitcast(address, _BYTES.as_pointer()), align=1, typ=_BYTES)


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
