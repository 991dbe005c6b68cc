"""Short vectors for numba code.

The auto-vectoriser gives up on the loops that matter here, and its choices change the order of sums.
These vectors are LLVM's own, so they compile for any CPU. Arithmetic, comparisons and `abs` work lane
by lane, and a scalar operand is broadcast.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, models, register_model, type_callable

*_, _FEATURES = cpu_target.target_context.codegen().magic_tuple()  # that numba compiles for
AVX512 = "+avx512f" in _FEATURES
LANES = 16 if AVX512 else 8  # one register with AVX-512 or AVX2, and two with NEON
WIDE = 4 * LANES  # four independent registers hide the latency of a running sum
TILE = WIDE if AVX512 else 2 * LANES  # columns of a matrix product, of which four rows fit the registers

# Leaving out the entry points that nothing calls saves compile time.
_FROM_PYTHON: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_FROM_KERNELS: dict[str, Any] = _FROM_PYTHON | {"no_cpython_wrapper": True}
helper: Callable[[Callable], Any] = njit(**_FROM_KERNELS)
inline: Callable[[Callable], Any] = njit(forceinline=True, **_FROM_KERNELS)
intrinsic: Callable[[Callable], Any] = extending.intrinsic

Vec = Any  # how a vector is annotated
_INT32 = ir.IntType(32)


def kernel(function: Callable) -> Any:
    try:
        return njit(cache=True, nogil=True, **_FROM_PYTHON)(function)
    except RuntimeError:  # numba found no folder that it may write to
        return njit(nogil=True, **_FROM_PYTHON)(function)


class Vector(types.Type):
    def __init__(self, dtype: types.Type, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _indices(values: Any) -> ir.Constant:
    return ir.Constant(ir.VectorType(_INT32, len(values)), [int(value) for value in values])


def _broadcast(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, _indices([0] * lanes))


def _call(builder: Any, name: str, vector: Any, result: Any, *args: Any) -> Any:
    """Call the LLVM intrinsic `name`, overloaded on the type `vector`."""
    name = name.format(f"v{vector.count}{vector.element.intrinsic_name}")
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}"), args)


def _lanewise(function: Any, arity: int, emit: Callable, dtype: types.Type | None = None) -> Any:
    """Give `function` a meaning on vectors. The result has the operands' element type, or `dtype`."""

    def operand_type(args: Any) -> Vector | None:
        vectors = [arg for arg in args if isinstance(arg, Vector)]
        return min(vectors, key=lambda vector: vector.dtype == types.boolean, default=None)

    def result_type(*args: Any) -> Vector | None:
        vector = operand_type(args)
        return Vector(dtype, vector.lanes) if vector and dtype else vector

    typers = [lambda a: result_type(a), lambda a, b: result_type(a, b), lambda a, b, c: result_type(a, b, c)]
    declare: Any = type_callable(function)
    declare(lambda context: typers[arity - 1])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = operand_type(signature.args)
        assert vector is not None
        operands = [
            value
            if isinstance(kind, Vector)
            else _broadcast(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *operands)

    patterns: list[list[tuple]] = [
        [(Vector,)],
        [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)],
    ]
    patterns.append([(Vector, types.Any, types.Any)])
    for pattern in patterns[arity - 1]:
        lower_builtin(function, *pattern)(lower)
    return function


def _new(arity: int, emit: Callable, dtype: types.Type | None = None) -> Any:
    return _lanewise(lambda *args: None, arity, emit, dtype)


def _arithmetic(name: str) -> Callable:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        if isinstance(a.type.element, ir.IntType):
            return getattr(builder, name)(a, b)
        return getattr(builder, f"f{name}")(a, b, flags=["contract"])

    return emit


def _math(name: str) -> Callable:
    return lambda builder, *args: _call(builder, name + ".{}", args[0].type, args[0].type, *args)


def _conversion(name: str, element: Any) -> Callable:
    return lambda builder, a: getattr(builder, name)(a, ir.VectorType(element, a.type.count))


def _comparison(symbol: str) -> Callable:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _name, _emit in {
    **{name: _arithmetic(name) for name in ("add", "sub", "mul")},
    "truediv": _arithmetic("div"),
    "xor": ir.IRBuilder.xor,
    "and": ir.IRBuilder.and_,
    "lshift": ir.IRBuilder.shl,
    "rshift": ir.IRBuilder.lshr,
}.items():
    _lanewise(getattr(operator, f"__{_name}__"), 2, _emit)
    _lanewise(getattr(operator, f"__i{_name}__"), 2, _emit)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _lanewise(getattr(operator, _name), 2, _comparison(_symbol), types.boolean)
_lanewise(operator.neg, 1, ir.IRBuilder.fneg)
_lanewise(abs, 1, _math("fabs"))

where = _new(3, ir.IRBuilder.select)
# Both return their first operand if it is NaN, so a fault stays visible.
maximum = _new(2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
minimum = _new(2, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
sqrt = _new(1, _math("sqrt"))
rint = _new(1, _math("rint"))
copysign = _new(2, _math("copysign"))
to_float = _new(1, _conversion("sitofp", ir.FloatType()), types.float32)
to_bits = _new(1, _conversion("bitcast", _INT32), types.int32)
from_bits = _new(1, _conversion("bitcast", ir.FloatType()), types.float32)


def _reduction(combine: Callable) -> Any:
    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            (value,) = args
            while half := value.type.count // 2:
                low, high = (
                    builder.shuffle_vector(value, value, _indices(range(at, at + half))) for at in (0, half)
                )
                value = combine(builder, low, high)
            return builder.extract_element(value, _INT32(0))

        return vector.dtype(vector), emit

    return reduce


total = _reduction(ir.IRBuilder.fadd)
largest = _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))


def constant(dtype: types.Type, values: Any) -> Any:
    @intrinsic
    def make(typing: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return context.get_value_type(signature.return_type)(list(values))

        return Vector(dtype, len(values))(), emit

    return make


zeros = constant(types.float32, [0.0] * LANES)
zeros64 = constant(types.float64, [0.0] * LANES)
lane_numbers = constant(types.int32, range(LANES))


def _address(context: Any, builder: Any, signature: Any, args: Any, lanes: int) -> tuple[Any, Any]:
    """Where array[index] lies, and which lanes from there on are inside the last axis (None: all)."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for kind, value in zip(index_type, cgutils.unpack_tuple(builder, args[1]), strict=True)
    ]
    mask = None
    if len(index) == array_type.ndim:
        left = builder.trunc(
            builder.sub(builder.extract_value(array.shape, len(index) - 1), index[-1]), _INT32
        )
        mask = builder.icmp_signed("<", _indices(range(lanes)), _broadcast(builder, left, lanes))
    else:
        index.append(cgutils.intp_t(0))
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    vector = context.get_value_type(Vector(array_type.dtype, lanes))
    return builder.bitcast(pointer, vector.as_pointer()), mask


def _last(builder: Any, vector: Any) -> Any:
    return builder.extract_element(vector, _INT32(vector.type.count - 1))


def loader(lanes: int) -> Any:
    @intrinsic
    def load(typing: Any, array: Any, index: Any) -> Any:
        """The vector at array[index] of a C-contiguous array; lanes past the last axis read as zero.

        With one index too few, the last axis is taken to be a whole vector, which is faster.
        """

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pointer, mask = _address(context, builder, signature, args, lanes)
            vector = context.get_value_type(signature.return_type)
            if mask is None:
                return builder.load(pointer, align=4, typ=vector)
            return _call(builder, "masked.load.{}.p0", vector, vector, pointer, _INT32(4), mask, vector(None))

        return (Vector(array.dtype, lanes)(array, index), emit) if array.layout == "C" else None

    return load


load = loader(LANES)
load_wide = loader(WIDE)
load_tile = loader(TILE)


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """The reverse of `load`; lanes past the last axis are left out."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, mask = _address(context, builder, signature, args, vector.lanes)
        # Only AVX-512 stores under a mask as fast as without one.
        whole = cgutils.true_bit if mask is None else cgutils.false_bit if AVX512 else _last(builder, mask)
        with builder.if_else(whole, likely=True) as (plain, masked):
            with plain:
                builder.store(args[2], pointer, align=4)
            with masked:
                if mask is not None:
                    arguments = args[2], pointer, _INT32(4), mask
                    _call(builder, "masked.store.{}.p0", args[2].type, ir.VoidType(), *arguments)

    return (
        (types.void(array, index, vector), emit)
        if (array.layout, array.dtype) == ("C", vector.dtype)
        else None
    )


@intrinsic
def transposed(typing: Any, rows: Any) -> Any:
    """Transpose the first LANES vectors of a scratch array in place."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = context.get_value_type(Vector(rows.dtype, LANES))
        data = builder.bitcast(context.make_array(rows)(context, builder, args[0]).data, vector.as_pointer())
        pointers = [builder.gep(data, [_INT32(row)], source_etype=vector) for row in range(LANES)]
        block = [builder.load(pointer, align=4, typ=vector) for pointer in pointers]
        halves = np.arange(2 * LANES).reshape(2, LANES).T.reshape(2, LANES)
        for _ in range(LANES.bit_length() - 1):  # that many perfect shuffles make a transpose
            pairs = zip(block[: LANES // 2], block[LANES // 2 :], strict=True)
            block = [builder.shuffle_vector(a, b, _indices(half)) for a, b in pairs for half in halves]
        for pointer, row in zip(pointers, block, strict=True):
            builder.store(row, pointer, align=4)

    return types.void(rows), emit
