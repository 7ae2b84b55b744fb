"""Processor instructions that Numba has no name for. They can be called only inside kernels.

Each is a generic LLVM intrinsic, which LLVM emulates on a processor that lacks the instruction.
Words are `int64`, so that no sum with an `uint64` turns into a float.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_FLAG, _INT, _WORD = ir.IntType(1), ir.IntType(32), ir.IntType(64)


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Emit a call of the LLVM intrinsic `name`."""
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def address_of(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """Emit the address of a contiguous array's element, counted as if the array were flat."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _on_words(name: str, words: int, *constants: Any) -> tuple[Any, Any]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, name, values[0].type, *values, *constants)

    return types.int64(*[types.int64] * words), emit


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    return _on_words("llvm.ctpop.i64", 1)


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    return _on_words("llvm.cttz.i64", 1, _FLAG(0))


@intrinsic
def leading_zeros(_: Any, word: Any) -> Any:
    return _on_words("llvm.ctlz.i64", 1, _FLAG(0))


@intrinsic
def funnel_shift(_: Any, high: Any, low: Any, shift: Any) -> Any:
    """The 64 bits from bit `shift % 64` of the 128 that `high` and `low` make."""
    return _on_words("llvm.fshr.i64", 3)


@intrinsic
def either(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A choice that is as good as random. LLVM may make a branch of any other."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = builder.select(*values)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. An index out of bounds is harmless."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, array, *values)
        pointer = builder.bitcast(address, cgutils.voidptr_t)
        for_reading, all_levels, as_data = _INT(0), _INT(3), _INT(1)
        call_llvm(
            builder, "llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, all_levels, as_data
        )

    return types.void(array, types.int64), emit


def _byte_address(context: Any, builder: Any, kind: Any, array: Any, start: Any, size: Any) -> Any:
    """Emit the address of so many bytes of a contiguous array, checked if Numba checks bounds."""
    if context.enable_boundscheck:
        length = context.make_array(kind)(context, builder, array).nitems
        starts_that_fit = builder.add(builder.sub(length, size), size.type(1))
        cgutils.do_boundscheck(context, builder, start, starts_that_fit)
    return address_of(context, builder, kind, array, start)


@intrinsic
def word_at(_: Any, data: Any, offset: Any) -> Any:
    """The eight bytes from `data[offset]` on, the first of them lowest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _byte_address(context, builder, data, values[0], values[1], _WORD(8))
        return builder.load(builder.bitcast(address, _WORD.as_pointer()), align=1, typ=_WORD)

    return types.int64(data, types.int64), emit


@intrinsic
def copy_bytes(_: Any, source: Any, start: Any, end: Any, target: Any, at: Any) -> Any:
    """Copy `source[start:end]` into `target`, and give where the copy ends.

    A loop would spend most of a record's time on its last few bytes.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        old, first, after, new, place = values
        size = builder.sub(after, first)
        there = _byte_address(context, builder, target, new, place, size)
        cgutils.raw_memmove(
            builder, there, _byte_address(context, builder, source, old, first, size), size, 1
        )
        return builder.add(place, size)

    return types.int64(source, types.int64, types.int64, target, types.int64), emit


@intrinsic
def call_address(_: Any, address: Any, words: Any) -> Any:
    """Call the C function at an address with a tuple of words, and give its `int`.

    Numba can call ctypes functions, but can't cache a kernel that does.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = cgutils.unpack_tuple(builder, values[1])
        function = ir.FunctionType(_INT, [argument.type for argument in arguments])
        return builder.call(builder.inttoptr(values[0], function.as_pointer()), arguments)

    return types.int32(types.int64, words), emit
