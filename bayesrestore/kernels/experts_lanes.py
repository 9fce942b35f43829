"""A short vector of float32 for numba, held in registers.

LLVM vectorises plain loops but does not block them over registers, which leaves a small matrix
product bound by its loads. `Lanes` values add, subtract, multiply and divide like scalars, and
mix with them. Loads and stores are unchecked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, overload, register_model

# Callers leave out an intrinsic's first argument, which numba's annotations do not know.
intrinsic: Any = extending.intrinsic

_FEATURES = config.CPU_FEATURES or get_host_cpu_features()  # type: ignore[attr-defined]
# Four accumulators of this width fill half of the vector registers.
WIDTH = 64 if "+avx512f" in _FEATURES else 16

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_FUSE = ("contract",)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"Lanes{WIDTH}")


_LANES = Lanes()


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _FLOATS)


def _constant(value: float, kind: Any = _FLOATS) -> Any:
    return ir.Constant(kind, [value] * WIDTH)


def _widened(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _LANES:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(_FLOATS, None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTEGERS, None))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_kind, index_kind = signature.args[:2]
    array = context.make_array(array_kind)(context, builder, arguments[0])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_kind, strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    pointer = cgutils.get_item_pointer(context, builder, array_kind, array, index)
    return builder.bitcast(pointer, _FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """WIDTH values of a contiguous float32 array, starting at a tuple of indices."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), typ=_FLOATS, align=4)

    return _LANES(array, index), build


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = _widened(context, builder, value, arguments[2])
        builder.store(lanes, _address(context, builder, signature, arguments), align=4)

    return types.void(array, index, value), build


@intrinsic
def splat(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _widened(context, builder, value, arguments[0])

    return _LANES(value), build


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f32")
        return builder.call(function, arguments)

    return _LANES(value), build


@intrinsic
def log(_: Any, value: Any) -> Any:
    """The logarithm of positive, normal numbers, to float32 precision."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # value = m 2^e with m in [√½, √2), and log m = 2 atanh((m − 1) / (m + 1)).
        bits, shift = builder.bitcast(arguments[0], _INTEGERS), _constant(23, _INTEGERS)
        exponent = builder.ashr(builder.sub(bits, _constant(0x3F3504F3, _INTEGERS)), shift)
        m = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), _FLOATS)
        s = builder.fdiv(builder.fsub(m, _constant(1.0)), builder.fadd(m, _constant(1.0)))
        square, series = builder.fmul(s, s), _constant(2 / 7)
        for term in (2 / 5, 2 / 3, 2.0):
            product = builder.fmul(series, square, flags=_FUSE)
            series = builder.fadd(product, _constant(term), flags=_FUSE)
        octaves = builder.fmul(builder.sitofp(exponent, _FLOATS), _constant(0.6931471805599453))
        return builder.fadd(builder.fmul(series, s, flags=_FUSE), octaves, flags=_FUSE)

    return _LANES(value), build


def _define(instruction: str, *operators: Any) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(signature.args, arguments, strict=True)
            operands = [_widened(context, builder, *pair) for pair in pairs]
            return getattr(builder, instruction)(*operands, flags=_FUSE)

        return _LANES(left, right), build

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba matches the two signatures
        return (lambda left, right: apply(left, right)) if _LANES in (left, right) else None

    for each in operators:
        overload(each)(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
