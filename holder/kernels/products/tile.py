"""The innermost loop of a matrix product, as LLVM code: a tile of sums that stays in vector registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from holder.kernels.numba.lanes import intrinsic

ROWS = 6  # with two registers of columns that is 12 of AVX2's 16, which leaves room for the factors


@intrinsic(prefer_literal=True)
def tile(_: Any, width: Any, count: Any, left: Any, stride: Any, right: Any, start: Any, out: Any, ahead: Any) -> tuple:
    """out[r] = start[r] + Σ_k left[k, r]·right[k], for r < ROWS and k < count, on vectors of a constant `width`.

    Each operand is a float32 array with a first place and a step: v[i] begins at place + i·step of the flat array.
    left[k, r] is `stride`·r past left[k]. ahead[k] is only fetched into the cache, and may lie outside its array.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector, lane = ir.VectorType(ir.FloatType(), width.literal_value), ir.IntType(32)

        def address(operand: int, i: Any) -> Any:
            array, place, step = cgutils.unpack_tuple(builder, args[operand])
            data = context.make_array(signature.args[operand][0])(context, builder, array).data
            return builder.gep(data, [builder.add(place, builder.mul(i, step))])

        def vector_at(operand: int, i: Any) -> Any:
            return builder.bitcast(address(operand, i), vector.as_pointer())

        def call(name: str, result: Any, *values: Any) -> Any:
            kind = ir.FunctionType(result, [value.type for value in values])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

        rows = [cgutils.intp_t(r) for r in range(ROWS)]
        sums = [cgutils.alloca_once_value(builder, builder.load(vector_at(5, r), align=4)) for r in rows]
        with cgutils.for_range(builder, args[1]) as loop:
            call("llvm.prefetch.p0", ir.VoidType(), address(7, loop.index), lane(0), lane(2), lane(1))
            factors, column = builder.load(vector_at(4, loop.index), align=4), address(2, loop.index)
            for r, total in zip(rows, sums, strict=True):
                entry = builder.load(builder.gep(column, [builder.mul(r, args[3])]))
                one = builder.insert_element(vector(ir.Undefined), entry, lane(0))
                spread = builder.shuffle_vector(one, one, ir.VectorType(lane, vector.count)(None))
                added = call(f"llvm.fmuladd.v{vector.count}f32", vector, spread, factors, builder.load(total))
                builder.store(added, total)
        for r, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), vector_at(6, r), align=4)

    def operand(given: Any) -> Any:
        return types.Tuple([given[0], types.intp, types.intp])

    operands = map(operand, (right, start, out, ahead))
    return types.none(width, types.intp, operand(left), types.intp, *operands), generate
