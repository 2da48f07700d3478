"""Eight floats at a time, for numba kernels.

The rows in this package are a few dozen values long. LLVM's automatic vectoriser spends most of
such a loop on its checks and remainders, and keeps sums in memory. Written with `Lanes`, the same
loops run several times faster, on any processor that LLVM knows.

Lanes take + - * / and abs(), and a number stands for eight copies of itself. Nothing checks
bounds: a row's length must be a multiple of `LANES`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8
_WORDS = ir.VectorType(ir.IntType(32), LANES)
_FLAGS = ("contract", "nsz")
# Its own annotations count the typing context as an argument.
_intrinsic: Any = extending.intrinsic


class Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


_SINGLES = Lanes(types.float32)


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def _convert(context: Any, builder: Any, value: Any, source: Any, kind: Lanes) -> Any:
    vector = context.get_value_type(kind)
    if source == kind:
        return value
    if isinstance(source, Lanes):
        return (builder.fptrunc if kind == _SINGLES else builder.fpext)(value, vector)
    number = context.cast(builder, value, source, kind.dtype)
    first = builder.insert_element(vector(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _WORDS([0] * LANES))


def _lanewise(emit: Callable[..., Any], kind: Lanes | None = None) -> Callable[..., Any]:
    """Code that calls `emit` on the arguments, each converted to the result's kind of lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        wanted = kind or signature.return_type
        return emit(builder, *(_convert(context, builder, *pair, wanted) for pair in pairs))

    return generate


def _call(builder: Any, name: str, value: Any) -> Any:
    bits = 32 if isinstance(value.type.element, ir.FloatType) else 64
    signature = ir.FunctionType(value.type, [value.type])
    function = cgutils.get_or_insert_function(builder.module, signature, f"{name}.v{LANES}f{bits}")
    return builder.call(function, [value])


def _first_lanes(*kinds: Any) -> Lanes | None:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _define_operator(name: str, instruction: str) -> None:
    code = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FLAGS))
    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        type_callable(function)(lambda _: lambda a, b: _first_lanes(a, b))
        for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(function, *operands)(code)


for _names in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define_operator(*_names)
type_callable(abs)(lambda _: lambda a: _first_lanes(a))
lower_builtin(abs, Lanes)(_lanewise(lambda builder, a: _call(builder, "llvm.fabs", a)))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, row, column = signature.args[:3]
    table = context.make_array(kind)(context, builder, values[0])
    index = [
        context.cast(builder, values[1], row, types.intp),
        context.cast(builder, values[2], column, types.intp),
    ]
    pointer = cgutils.get_item_pointer(context, builder, kind, table, index)
    return builder.bitcast(pointer, context.get_value_type(Lanes(kind.dtype)).as_pointer())


@_intrinsic
def load(_: Any, table: Any, row: Any, column: Any) -> Any:
    """table[row, column : column + LANES]"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return Lanes(table.dtype)(table, row, column), generate


@_intrinsic
def store(_: Any, table: Any, row: Any, column: Any, value: Any) -> Any:
    """table[row, column : column + LANES] = value"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _convert(context, builder, values[3], value, Lanes(table.dtype))
        builder.store(lanes, _address(context, builder, signature, values), align=4)

    return types.void(table, row, column, value), generate


@_intrinsic
def singles(_: Any, value: Any) -> Any:
    """Lanes of float32, from lanes of float64 or from a number."""
    return _SINGLES(value), _lanewise(lambda _, lanes: lanes)


@_intrinsic
def count_from(_: Any, first: Any) -> Any:
    """first, first + 1, and so on."""
    return _SINGLES(first), _lanewise(
        lambda builder, a: builder.fadd(a, a.type([float(lane) for lane in range(LANES)]))
    )


def _pick(builder: Any, a: Any, b: Any, above: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), above, otherwise)


@_intrinsic
def pick(_: Any, a: Any, b: Any, above: Any, otherwise: Any) -> Any:
    """`above` where a > b. `otherwise` elsewhere, which includes NaN."""
    return _SINGLES(a, b, above, otherwise), _lanewise(_pick)


@_intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    return _SINGLES(a, b), _lanewise(lambda builder, a, b: _pick(builder, a, b, a, b))


@_intrinsic
def smaller(_: Any, a: Any, b: Any) -> Any:
    return _SINGLES(a, b), _lanewise(lambda builder, a, b: _pick(builder, b, a, a, b))


@_intrinsic
def root(_: Any, a: Any) -> Any:
    return _SINGLES(a), _lanewise(lambda builder, a: _call(builder, "llvm.sqrt", a))


@_intrinsic
def rough_log(_: Any, a: Any) -> Any:
    """The natural logarithm to within 0.06, read from the bits of a positive number."""

    def emit(builder: Any, a: Any) -> Any:
        exponent = builder.sub(builder.bitcast(a, _WORDS), _WORDS([127 << 23] * LANES))
        return builder.fmul(builder.sitofp(exponent, a.type), a.type([0.6931472 / 2**23] * LANES))

    return _SINGLES(a), _lanewise(emit)


@_intrinsic
def largest(_: Any, a: Any) -> Any:
    """The largest lane, as a number."""

    def emit(builder: Any, a: Any) -> Any:
        for distance in (4, 2, 1):
            b = builder.shuffle_vector(a, a, _WORDS([lane ^ distance for lane in range(LANES)]))
            a = _pick(builder, a, b, a, b)
        return builder.extract_element(a, ir.IntType(32)(0))

    return types.float32(a), _lanewise(emit, _SINGLES)
