"""Machine operations that numba has no name for. LLVM lowers each to whatever the processor has.

Integers are int64 throughout, because numba turns a mix of signed and unsigned into floats.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic as _intrinsic

# The address of an array's first item. Indexing one checks nothing, and it does not keep the array alive:
# an array that a kernel makes and does not return needs `keep_alive`.
Pointer = Any

intrinsic: Callable[[Callable[..., Any]], Any] = _intrinsic
_I8, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))


def _address(builder: Any, arguments: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(arguments[0], [arguments[1]]), kind.as_pointer())


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    vector = ir.VectorType(value.type, lanes)(ir.Undefined)
    first = builder.insert_element(vector, value, _I32(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(_I32, lanes)(None))


@intrinsic
def pointer(_: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), emit


@intrinsic
def load_eight(_: Any, data: Any, at: Any) -> Any:
    """Eight bytes as one little-endian integer."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(builder, arguments, _I64), align=1)

    return types.int64(data, types.int64), emit


@intrinsic
def store_eight(_: Any, data: Any, at: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(builder, arguments, _I64), align=1)

    return types.void(data, types.int64, types.int64), emit


@intrinsic
def bytes_within(_: Any, data: Any, at: Any, low: Any, high: Any) -> Any:
    """One bit for each of 64 bytes: whether it lies in `low`..`high`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = builder.load(_address(builder, arguments, ir.VectorType(_I8, 64)), align=1)
        least, most = (_splat(builder, builder.trunc(limit, _I8), 64) for limit in arguments[2:])
        inside = builder.icmp_unsigned("<=", builder.sub(block, least), builder.sub(most, least))
        return builder.bitcast(inside, _I64)

    return types.int64(data, types.int64, types.int64, types.int64), emit


@intrinsic
def four_equal(_: Any, data: Any, at: Any, value: Any) -> Any:
    """One bit for each of four int64 items: whether it equals `value`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items = builder.load(_address(builder, arguments, ir.VectorType(_I64, 4)), align=8)
        equal = builder.icmp_unsigned("==", items, _splat(builder, arguments[2], 4))
        return builder.zext(builder.bitcast(equal, ir.IntType(4)), _I64)

    return types.int64(data, types.int64, types.int64), emit


@intrinsic
def prefetch(_: Any, data: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_I8.as_pointer(), _I32, _I32, _I32])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [_address(builder, arguments, _I8), _I32(0), _I32(3), _I32(1)])

    return types.void(data, types.int64), emit


@intrinsic
def trailing_zeros(_: Any, value: Any) -> Any:
    """64 for zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit


@intrinsic
def bit_length(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(_I64(64), builder.ctlz(arguments[0], ir.IntType(1)(0)))

    return types.int64(types.int64), emit


@intrinsic
def count_bits(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), emit


@intrinsic
def shift_right(_: Any, value: Any, bits: Any) -> Any:
    """Fills with zeros, where `>>` would copy the sign."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.lshr(*arguments)

    return types.int64(types.int64, types.int64), emit


@intrinsic
def wrapping_add(_: Any, left: Any, right: Any) -> Any:
    """With `+`, numba lets LLVM assume that a signed sum never overflows."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.add(*arguments)

    return types.int64(types.int64, types.int64), emit


@intrinsic
def wrapping_multiply(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.mul(*arguments)

    return types.int64(types.int64, types.int64), emit


@intrinsic
def pick(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen if condition else otherwise`, with no branch to mispredict."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64, types.int64), emit


def _halves(builder: Any, arguments: Any) -> tuple[Any, Any]:
    product = builder.mul(*(builder.zext(argument, _I128) for argument in arguments))
    return builder.trunc(builder.lshr(product, _I128(64)), _I64), builder.trunc(product, _I64)


@intrinsic
def multiply_high(_: Any, left: Any, right: Any) -> Any:
    """The top half of the unsigned product: maps a hash `left` evenly onto `range(right)`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _halves(builder, arguments)[0]

    return types.int64(types.int64, types.int64), emit


@intrinsic
def mix(_: Any, left: Any, right: Any) -> Any:
    """The two halves of the unsigned product, XORed. Every hash is built from this."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.xor(*_halves(builder, arguments))

    return types.int64(types.int64, types.int64), emit


@intrinsic
def float_bits(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], _I32)

    return types.int32(types.float32), emit


@intrinsic
def bits_float(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.FloatType())

    return types.float32(types.int32), emit


@intrinsic
def keep_alive(_: Any, arrays: Any) -> Any:
    """Does nothing, but numba frees an array after its last use, and a pointer to it is no use."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        return None

    return types.void(arrays), emit
