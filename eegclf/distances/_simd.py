"""Compiled loops over vectors, in which each lane works on a different row.

A *vector* is a Numba value with `+ - * /` and the functions below. Unlike the state of a loop that
the compiler vectorises, it stays in registers from one cell of a recurrence to the next. It is made
of LLVM's generic vector types, so the same code compiles to AVX2, AVX-512, SSE or NEON. A *block*
stores rows side by side, one to a lane, so that a vector holds one sample of each.

Arrays must be C-contiguous, whatever their shape, and indices are not checked.
"""

import hashlib
import math
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from eegclf._core.arrays import Indices, Reals

Vector: TypeAlias = Any
P = ParamSpec("P")
R = TypeVar("R")

# Without Numba's runtime a loop cannot allocate, and its array views carry no reference counts:
# atomic updates that cost more than a short series' DTW, and that threads would fight over.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:8]


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """A loop that Python calls. It frees the GIL, and is compiled once for each dtype."""
    # Numba watches only the function's own file, and would keep a stale copy of what it inlined
    # from the others. The name is part of the cache's key.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return cast(Callable[P, R], njit(function, cache=True, nogil=True, **_OPTIONS))
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return cast(Callable[P, R], njit(function, nogil=True, **_OPTIONS))


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A part of a compiled loop. Python cannot call it, so it may take and return vectors."""
    options = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
    return cast(Callable[P, R], njit(function, **options))


_REGISTER_BYTES = 32
# Six registers are six independent recurrences, which hide the latency of a min and a
# multiply-add. With more, the old and the new cells no longer fit in AVX2's sixteen.
_REGISTERS = 6
_CACHE_LINE = 64
_INDEX = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


def _register_type(dtype: Any) -> Any:
    element = ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType()
    return ir.VectorType(element, 8 * _REGISTER_BYTES // dtype.bitwidth)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, ir.ArrayType(_register_type(kind.dtype), _REGISTERS))


def _split(builder: Any, vector: Any) -> list[Any]:
    return [builder.extract_value(vector, part) for part in range(_REGISTERS)]


def _join(builder: Any, registers: list[Any]) -> Any:
    vector = ir.ArrayType(registers[0].type, _REGISTERS)(ir.Undefined)
    for part, register in enumerate(registers):
        vector = builder.insert_value(vector, register, part)
    return vector


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(order))(order))


def _address(context: Any, builder: Any, kind: Any, array: Any, element: Any) -> Any:
    if kind.layout != "C":
        raise TypeError(f"Vectors need a C-contiguous array, not {kind}.")
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(data, [element], inbounds=True)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, element: Any) -> Any:
    """The address of a register's worth of `array`, from its flat index `element`."""
    address = _address(context, builder, kind, array, element)
    return builder.bitcast(address, _register_type(kind.dtype).as_pointer())


def _pointers(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> list[Any]:
    """The addresses of the registers of vector number `index`."""
    lanes = _REGISTERS * _register_type(kind.dtype).count
    first = _pointer(context, builder, kind, array, builder.mul(index, index.type(lanes)))
    return [builder.gep(first, [_INDEX(part)], inbounds=True) for part in range(_REGISTERS)]


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Vector number `index` of an array whose last axis is the lanes."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointers = _pointers(context, builder, array, *values)
        return _join(builder, [builder.load(pointer, align=4) for pointer in pointers])

    return _VectorType(array.dtype)(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Overwrite vector number `index` of an array whose last axis is the lanes."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        pointers = _pointers(context, builder, array, *values[:2])
        for register, pointer in zip(_split(builder, values[2]), pointers, strict=True):
            builder.store(register, pointer, align=4)

    return types.none(array, types.intp, _VectorType(array.dtype)), emit


def _broadcast(builder: Any, dtype: Any, value: Any) -> Any:
    kind = _register_type(dtype)
    first = builder.insert_element(kind(ir.Undefined), value, _INDEX(0))
    return _join(builder, [_shuffle(builder, first, first, [0] * kind.count)] * _REGISTERS)


@intrinsic
def spread(_: Any, value: Any, like: Any) -> Any:
    """`value` in every lane, with the dtype of the array `like`."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _broadcast(builder, like.dtype, values[0])

    return _VectorType(like.dtype)(like.dtype, like), emit


@intrinsic
def spread_at(_: Any, array: Any, index: Any) -> Any:
    """The value at a flat index of `array`, in every lane."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        value = builder.load(_address(context, builder, array, *values))
        return _broadcast(builder, array.dtype, value)

    return _VectorType(array.dtype)(array, types.intp), emit


@intrinsic
def _transpose_tile(_: Any, source: Any, starts: Any, target: Any, at: Any, shift: Any) -> Any:
    """Copy a square tile, one register wide, between flat positions.

    Row r is read from `source` at `starts[r] + shift`; column c is written to `target`, c vectors
    after `at`.
    """
    side = _register_type(source.dtype).count
    half = side // 2
    zips = [[i + other for i in range(h, h + half) for other in (0, side)] for h in (0, half)]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        rows = []
        for row in range(side):
            start = builder.load(_address(context, builder, starts, values[1], _INDEX(row)))
            start = builder.add(start, values[4])
            rows.append(builder.load(_pointer(context, builder, source, values[0], start), align=4))
        for _ in range(side.bit_length() - 1):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [_shuffle(builder, *pair, order) for pair in pairs for order in zips]
        first = _pointer(context, builder, target, values[2], values[3])
        for column, register in enumerate(rows):
            builder.store(register, builder.gep(first, [_INDEX(column * _REGISTERS)]), align=4)

    return types.none(source, starts, target, types.intp, types.intp), emit


def _lanewise(emit: Callable[..., Any], name: Any = None) -> Callable[..., Vector]:
    """Make `emit(builder, *registers)` a function of vectors, or the operator `name` on them."""

    def function(*vectors: Vector) -> Vector:
        raise NotImplementedError("Vectors exist only in compiled code.")

    def typer(a: Any, b: Any = None, c: Any = None) -> Any:
        return a if isinstance(a, _VectorType) and {b, c} <= {a, None} else None

    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        parts = zip(*(_split(builder, value) for value in values), strict=True)
        return _join(builder, [emit(builder, *registers) for registers in parts])

    type_callable(name or function)(lambda _: typer)
    lower_builtin(name or function, _VectorType, types.VarArg(_VectorType))(lower)
    return function


def _bits(builder: Any, register: Any) -> Any:
    count = register.type.count
    return builder.bitcast(register, ir.VectorType(ir.IntType(8 * _REGISTER_BYTES // count), count))


def _all(kind: Any, value: float) -> Any:
    return kind([value] * kind.count)


def _is_single(register: Any) -> bool:
    return isinstance(register.type.element, ir.FloatType)


def _call(builder: Any, name: str, *registers: Any) -> Any:
    kind = registers[0].type
    name = f"llvm.{name}.v{kind.count}f{32 if _is_single(registers[0]) else 64}"
    signature = ir.FunctionType(kind, [kind] * len(registers))
    return builder.call(builder.module.declare_intrinsic(name, fnty=signature), registers)


_lanewise(ir.IRBuilder.fadd, operator.add)
_lanewise(ir.IRBuilder.fsub, operator.sub)
_lanewise(ir.IRBuilder.fmul, operator.mul)
_lanewise(ir.IRBuilder.fdiv, operator.truediv)


@_lanewise
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused wherever the processor can. Nothing else is fused or reordered."""
    return _call(builder, "fmuladd", a, b, c)


@_lanewise
def minimum(builder: Any, a: Any, b: Any) -> Any:
    """The smaller of two values that are not NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_lanewise
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """The larger of two values that are not NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_lanewise
def cheaper(builder: Any, a: Any, b: Any) -> Any:
    """The smaller of two values that are not negative.

    Such floats sort as their bits do, and the 32-bit integer minimum runs on more of a core's
    pipes, or sooner, than the floating one. AVX2 has no 64-bit one.
    """
    if not _is_single(a):
        return builder.select(builder.fcmp_ordered("<", a, b), a, b)
    first, second = _bits(builder, a), _bits(builder, b)
    least = builder.select(builder.icmp_signed("<", first, second), first, second)
    return builder.bitcast(least, a.type)


@_lanewise
def floor(builder: Any, a: Any) -> Any:
    """The largest whole number that is not above `a`."""
    return _call(builder, "floor", a)


@_lanewise
def power_of_two(builder: Any, a: Any) -> Any:
    """2 ** a, for whole `a` from -126 to 127."""
    fraction_bits, bias = (23, 127) if _is_single(a) else (52, 1023)
    # The sum's lowest bits hold the biased exponent.
    bits = _bits(builder, builder.fadd(a, _all(a.type, 2.0**fraction_bits + bias)))
    return builder.bitcast(builder.shl(bits, _all(bits.type, fraction_bits)), a.type)


@_lanewise
def exponent_of(builder: Any, a: Any) -> Any:
    """floor(log2(a)), for positive, normal `a`."""
    fraction_bits, bias = (23, 127) if _is_single(a) else (52, 1023)
    bits = _bits(builder, a)
    biased = builder.lshr(bits, _all(bits.type, fraction_bits))
    biased = builder.trunc(biased, ir.VectorType(_INDEX, a.type.count))
    return builder.fsub(builder.sitofp(biased, a.type), _all(a.type, bias))


def lane_count(like: Reals) -> int:
    """Rows in a block: 48 of float32, 24 of float64."""
    return _REGISTERS * _REGISTER_BYTES // like.itemsize


def vectors(*shape: int, like: Reals) -> Reals:
    """Uninitialised vectors that start on a cache line: (*shape, lanes)."""
    shape = (*shape, lane_count(like))
    size = math.prod(shape)
    memory = np.empty(size + _CACHE_LINE, like.dtype)
    skip = -memory.ctypes.data % _CACHE_LINE // like.itemsize
    return memory[skip : skip + size].reshape(shape)


def pack(rows: Reals) -> Reals:
    """Up to a block's worth of rows (n, ...) as (..., lanes). Spare lanes repeat the last row."""
    block = vectors(*rows.shape[1:], like=rows)
    starts = np.minimum(np.arange(lane_count(rows)), len(rows) - 1) * rows[0].size
    _pack(rows.reshape(-1), starts, block.reshape(-1, len(starts)))
    return block


@compiled
def _pack(source: Reals, starts: Indices, target: Reals) -> None:
    gather(source, starts, 0, len(target), target)


@inlined
def gather(source: Reals, starts: Indices, shift: int, count: int, target: Reals) -> None:
    """target[t, lane] = source.flat[starts[lane] + shift + t], for the first `count` vectors."""
    lanes = len(starts)
    side = lanes // _REGISTERS
    if count < side:
        for t in range(count):
            for lane in range(lanes):
                target[t, lane] = source.flat[starts[lane] + shift + t]
        return
    # A stretch of the target stays in the first-level cache while all its lanes are written.
    for stretch in range(0, count, 64):
        for lane in range(0, lanes, side):
            for step in range(stretch, min(count, stretch + 64), side):
                t = min(step, count - side)
                _transpose_tile(source, starts[lane:], target, t * lanes + lane, shift + t)
