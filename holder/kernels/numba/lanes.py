"""A vector of WIDTH channels as a numba value, so that kernels keep their sums in SIMD registers.

Groups are mostly two or three elements. At that size the loops that numba vectorises by itself spend their time on
alias checks and remainders. LLVM maps these vectors to whatever the processor has.

Lanes support + − * < > == & | << >>, with other lanes of their dtype or with a number on the right.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16

intrinsic: Callable[..., Any] = extending.intrinsic  # callers do not pass the first argument, a typing context


class Lanes(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), WIDTH))


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> tuple:
    """array[row, column:column + WIDTH] of a contiguous matrix. Lanes past the row's end hold no meaningful value."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address, _, to_array_end = _locate(context, builder, signature, args)
        with builder.if_else(_at_least_width(builder, to_array_end), likely=True) as (whole, partial):
            with whole:
                direct = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
                direct_block = builder.block
            with partial:
                buffer = cgutils.alloca_once(builder, vector, zfill=True)
                cgutils.raw_memcpy(builder, buffer, address, to_array_end, array.dtype.bitwidth // 8)
                copied, copied_block = builder.load(buffer), builder.block
        result = builder.phi(vector)
        result.add_incoming(direct, direct_block)
        result.add_incoming(copied, copied_block)
        return result

    return Lanes(array.dtype)(array, types.intp, types.intp), generate


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> tuple:
    """array[row, column:column + WIDTH] = lanes, cut off at the row's end."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = _convert(context, builder, args[3], lanes, array.dtype)
        address, to_row_end, _ = _locate(context, builder, signature, args)
        with builder.if_else(_at_least_width(builder, to_row_end), likely=True) as (whole, partial):
            with whole:
                builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)
            with partial:
                _store_first(builder, value, address, to_row_end)

    return types.none(array, types.intp, types.intp, lanes), generate


@intrinsic
def get(_: Any, padded: Any, row: Any, column: Any) -> tuple:
    """`load` without its check, for a matrix whose rows are a whole number of vectors."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.bitcast(_locate(context, builder, signature, args)[0], pointer), align=1)

    return Lanes(padded.dtype)(padded, types.intp, types.intp), generate


@intrinsic
def put(_: Any, padded: Any, row: Any, column: Any, lanes: Any) -> tuple:
    """`store` without its check, for a matrix whose rows are a whole number of vectors."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = _convert(context, builder, args[3], lanes, padded.dtype)
        address = _locate(context, builder, signature, args)[0]
        builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)

    return types.none(padded, types.intp, types.intp, lanes), generate


@intrinsic(prefer_literal=True)
def local(_: Any, rows: Any, dtype: Any) -> tuple:
    """A matrix of a constant number of vectors on the stack. Where every index is constant, it stays in registers."""
    kind = types.Array(dtype.dtype, 2, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entry, size = context.get_data_type(kind.dtype), kind.dtype.bitwidth // 8
        with builder.goto_entry_block():
            space = builder.alloca(ir.ArrayType(ir.VectorType(entry, WIDTH), rows.literal_value))
        matrix = context.make_array(kind)(context, builder)
        data = builder.bitcast(space, entry.as_pointer())
        shape, strides = (list(map(cgutils.intp_t, n)) for n in ((rows.literal_value, WIDTH), (WIDTH * size, size)))
        context.populate_array(matrix, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
        return matrix._getvalue()

    return kind(rows, dtype), generate


@intrinsic
def floats(_: Any, value: Any, like: Any) -> tuple:
    """A number, lanes or a mask, as lanes of the dtype of the array or lanes `like`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _convert(context, builder, args[0], value, like.dtype)

    return Lanes(like.dtype)(value, like), generate


@intrinsic
def ints(_: Any, value: Any) -> tuple:
    """A number, lanes or a mask, as lanes of int32."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _convert(context, builder, args[0], value, types.int32)

    return Lanes(types.int32)(value), generate


@intrinsic
def where(_: Any, mask: Any, yes: Any, no: Any) -> tuple:
    """`yes` in the lanes where the mask holds, else `no`, which may be a number."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], args[1], _convert(context, builder, args[2], no, yes.dtype))

    return yes(mask, yes, no), generate


def _locate(context: Any, builder: Any, signature: Any, args: Any) -> tuple:
    """The address of array[row, column], and how many entries there are from it to the end of the row and array."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    columns = builder.extract_value(array.shape, 1)
    place = builder.add(builder.mul(args[1], columns), args[2])
    return builder.gep(array.data, [place]), builder.sub(columns, args[2]), builder.sub(array.nitems, place)


def _store_first(builder: Any, value: Any, address: Any, count: Any) -> None:
    """Store the first count < WIDTH lanes, in a piece for each bit of `count`. A call would empty the registers."""
    lane, size = ir.IntType(32), WIDTH // 2
    while size:
        picks = (ir.VectorType(lane, size)(list(map(lane, range(first, first + size)))) for first in (0, size))
        low, high = (builder.shuffle_vector(value, value, pick) for pick in picks)
        step = builder.and_(count, count.type(size))
        with builder.if_then(wanted := builder.icmp_unsigned("!=", step, count.type(0))):
            builder.store(low, builder.bitcast(address, low.type.as_pointer()), align=1)
        value, address, size = builder.select(wanted, high, low), builder.gep(address, [step]), size // 2


def _at_least_width(builder: Any, count: Any) -> Any:
    return builder.icmp_signed(">=", count, count.type(WIDTH))


def _convert(context: Any, builder: Any, value: Any, kind: types.Type, dtype: Any) -> Any:
    """A number or lanes of numba type `kind`, as a vector of `dtype`. Integers are taken to be at least 0."""
    vector = context.get_value_type(Lanes(dtype))
    if not isinstance(kind, Lanes):
        lane = ir.IntType(32)
        one = builder.insert_element(vector(ir.Undefined), context.cast(builder, value, kind, dtype), lane(0))
        return builder.shuffle_vector(one, one, ir.VectorType(lane, WIDTH)(None))
    if kind.dtype == dtype:
        return value
    if isinstance(dtype, types.Float):
        return builder.uitofp(value, vector) if kind.dtype == types.boolean else builder.sitofp(value, vector)
    return builder.zext(value, vector) if value.type.element.width < dtype.bitwidth else builder.trunc(value, vector)


def _define(function: Callable, on_floats: str, on_ints: str, comparison: str | None = None) -> None:
    """Give lanes an operator, from the names of the IR builder's methods."""

    @type_callable(function)
    def typing(_: Any) -> Callable:
        def result(left: Any, right: Any) -> Lanes | None:
            if isinstance(left, Lanes) and (right == left or isinstance(right, types.Number)):
                return Lanes(types.boolean) if comparison else left
            return None

        return result

    @lower_builtin(function, Lanes, types.Any)
    def lowering(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        dtype = signature.args[0].dtype
        operands = args[0], _convert(context, builder, args[1], signature.args[1], dtype)
        method = getattr(builder, on_floats if isinstance(dtype, types.Float) else on_ints)
        return method(comparison, *operands) if comparison else method(*operands)


_define(operator.add, "fadd", "add")
_define(operator.iadd, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.and_, "and_", "and_")
_define(operator.or_, "or_", "or_")
_define(operator.lshift, "shl", "shl")
_define(operator.rshift, "ashr", "ashr")
_define(operator.lt, "fcmp_ordered", "icmp_signed", "<")
_define(operator.gt, "fcmp_ordered", "icmp_signed", ">")
_define(operator.eq, "fcmp_ordered", "icmp_signed", "==")
