"""A vector of float32 values that numba kernels can hold in a register.

numba vectorises a loop along one axis only. A matrix product also has to keep a tile of sums in
registers, and that takes vectors that are values of their own. They add, subtract, multiply and
divide, with each other or with numbers, and each lane is computed alone: a result does not depend
on `LANES`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

Vector = Any  # inside a kernel; there are none outside

# Eight vectors must fit the registers with room to spare.
LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_MANTISSA_BITS, _EXPONENT_BIAS = (ir.Constant(_INTEGERS, [x] * LANES) for x in (23, 127))

_Emit = Callable[..., ir.Value]  # from an IRBuilder and the operands


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, _FLOATS)


_VECTOR = _VectorType()


def _lanewise(emit: _Emit, *operands: types.Type) -> tuple[Any, Any]:
    """The signature and code of an operation on vectors. A number stands in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        vectors = [
            x
            if kind == _VECTOR
            else _spread(builder, context.cast(builder, x, kind, types.float32))
            for x, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    return _VECTOR(*operands), generate


def _spread(builder: Any, number: ir.Value) -> ir.Value:
    first = builder.insert_element(ir.Constant(_FLOATS, None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTEGERS, None))


def _overload(operation: Callable[..., Any], emit: _Emit) -> None:
    compute = intrinsic(lambda _, a, b: _lanewise(emit, a, b))

    def choose(a: types.Type, b: types.Type) -> Any:
        return (lambda a, b: compute(a, b)) if _VECTOR in (a, b) else None

    overload(operation, strict=False)(choose)


_FUSED = ("contract",)
_overload(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSED))
_overload(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSED))
_overload(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSED))
_overload(operator.truediv, lambda builder, a, b: builder.fdiv(a, b, flags=_FUSED))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    """Of the first three arguments, `table[row, column]`."""
    kind, *kinds = signature.args[:3]
    table = context.make_array(kind)(context, builder, values[0])
    place = [
        context.cast(builder, x, y, types.intp) for x, y in zip(values[1:3], kinds, strict=True)
    ]
    cell = cgutils.get_item_pointer(context, builder, kind, table, place)
    return builder.bitcast(cell, _FLOATS.as_pointer())


def _is_table(kind: types.Array) -> bool:
    return bool((kind.dtype, kind.ndim, kind.layout) == (types.float32, 2, "C"))


@intrinsic
def load(_: Any, table: Any, row: Any, column: Any) -> Any:
    """`table[row, column : column + LANES]` of a C-ordered float32 table, with no bounds check."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (_VECTOR(table, row, column), generate) if _is_table(table) else None


@intrinsic
def store(_: Any, table: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write what `load` reads."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values), align=4)

    return (types.void(table, row, column, vector), generate) if _is_table(table) else None


@intrinsic
def filled(_: Any, number: Any) -> Any:
    """A number in every lane."""
    return _lanewise(lambda _, x: x, number)


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    """The larger value in each lane."""
    return _lanewise(
        lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), first, second
    )


@intrinsic
def truncated(_: Any, vector: Any) -> Any:
    """Rounded towards zero, for values that fit 32-bit integers."""
    return _lanewise(
        lambda builder, x: builder.sitofp(builder.fptosi(x, _INTEGERS), _FLOATS), vector
    )


@intrinsic
def power_of_two(_: Any, vector: Any) -> Any:
    """2 ** x for whole x from -126 to 127."""

    def emit(builder: Any, x: ir.Value) -> ir.Value:
        biased = builder.add(builder.fptosi(x, _INTEGERS), _EXPONENT_BIAS)
        return builder.bitcast(builder.shl(biased, _MANTISSA_BITS), _FLOATS)

    return _lanewise(emit, vector)


@intrinsic
def exponent(_: Any, vector: Any) -> Any:
    """floor(log2(x)) for x > 0."""

    def emit(builder: Any, x: ir.Value) -> ir.Value:
        biased = builder.lshr(builder.bitcast(x, _INTEGERS), _MANTISSA_BITS)
        return builder.sitofp(builder.sub(biased, _EXPONENT_BIAS), _FLOATS)

    return _lanewise(emit, vector)
