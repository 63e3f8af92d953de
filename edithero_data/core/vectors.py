"""Kernels that work on many values at once, for loops that Numba cannot vectorize by itself.

A function under `vector_kernel` runs once, when it is compiled. Its numbers are `Value`s and its arrays are `Memory`,
and using them writes the LLVM instructions of the kernel. So Python's own `if` and `for` only choose what is written,
while `when` and `loop` branch and repeat as the kernel runs. LLVM maps the vectors to whatever SIMD the processor has,
with equal results. Nothing is converted silently, except that a Python number takes the type of the value that it
meets, and a single value is repeated to the width of a vector.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import reduce
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike

from edithero_data.core.jit import kernel

_now = SimpleNamespace()  # the `builder` and `context` of the kernel being written; Numba compiles one at a time
_INDEX = ir.IntType(32)


def _type(dtype: np.dtype, width: int = 0) -> Any:
    if dtype.kind == "f":
        item = ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    else:
        item = ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)
    return ir.VectorType(item, width) if width else item


def _arithmetic(signed: str, floating: str = "", unsigned: str = "", swapped: bool = False) -> Any:
    def method(a: "Value", b: Any) -> "Value":
        a, b = _alike(b, a) if swapped else _alike(a, b)
        name = {"f": floating, "u": unsigned or signed}.get(a.dtype.kind, signed)
        return Value(getattr(_now.builder, name)(a.code, b.code), a.dtype)

    return method


def _comparison(sign: str) -> Any:
    def method(a: "Value", b: Any) -> "Value":
        a, b = _alike(a, b)
        floating = "fcmp_unordered" if sign == "!=" else "fcmp_ordered"
        name = {"f": floating, "i": "icmp_signed"}.get(a.dtype.kind, "icmp_unsigned")
        return Value(getattr(_now.builder, name)(sign, a.code, b.code), bool)

    return method


class Value:
    """A number, or a vector of `width` numbers, which are its lanes. Integers wrap around."""

    def __init__(self, code: Any, dtype: DTypeLike) -> None:
        self.code, self.dtype = code, np.dtype(dtype)
        self.width: int = code.type.count if isinstance(code.type, ir.VectorType) else 0

    __array_ufunc__ = None  # so that NumPy's numbers leave their operators to this class
    __add__, __radd__ = _arithmetic("add", "fadd"), _arithmetic("add", "fadd", swapped=True)
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swapped=True)
    __mul__, __rmul__ = _arithmetic("mul", "fmul"), _arithmetic("mul", "fmul", swapped=True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", swapped=True)
    __and__, __or__, __xor__ = _arithmetic("and_"), _arithmetic("or_"), _arithmetic("xor")
    __lshift__, __rshift__ = _arithmetic("shl"), _arithmetic("ashr", unsigned="lshr")
    __lt__, __le__, __gt__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is not known while it is compiled; use `when` or `where`")

    def __invert__(self) -> "Value":
        return Value(_now.builder.not_(self.code), self.dtype)

    def __neg__(self) -> "Value":
        return Value(_now.builder.fneg(self.code), self.dtype)

    def __abs__(self) -> "Value":
        return self.apply("fabs") if self.dtype.kind == "f" else maximum(self, 0 - self)

    def __getitem__(self, lanes: "int | Value | Sequence[int] | np.ndarray") -> "Value":
        """One lane, or a vector of these lanes."""
        if isinstance(lanes, Value) and lanes.width:
            return stack([self[lanes[k]] for k in range(lanes.width)])
        if isinstance(lanes, int | Value):
            return Value(_now.builder.extract_element(self.code, _index(lanes)), self.dtype)
        return _shuffle(self, self, lanes)

    def apply(self, name: str) -> "Value":
        """One of LLVM's exact functions: sqrt, floor, ceil, rint, fabs or ctpop."""
        item = f"{'f' if self.dtype.kind == 'f' else 'i'}{8 * self.dtype.itemsize}"
        signature = ir.FunctionType(self.code.type, [self.code.type])
        full_name = f"llvm.{name}.v{self.width}{item}" if self.width else f"llvm.{name}.{item}"
        function = cgutils.get_or_insert_function(_now.builder.module, signature, full_name)
        return Value(_now.builder.call(function, [self.code]), self.dtype)

    def to(self, dtype: DTypeLike) -> "Value":
        """The same numbers in another type. Floats are cut towards zero, and must fit."""
        old, new = self.dtype, np.dtype(dtype)
        if old.kind == "f":
            name = "fptosi" if new.kind != "f" else "fpext" if new.itemsize > old.itemsize else "fptrunc"
        elif new.kind == "f":
            name = "sitofp" if old.kind == "i" else "uitofp"
        else:
            name = "trunc" if new.itemsize < old.itemsize else "sext" if old.kind == "i" else "zext"
        return Value(getattr(_now.builder, name)(self.code, _type(new, self.width)), new)

    def view(self, dtype: DTypeLike) -> "Value":
        """The same bits in another type. A vector of booleans has one bit for each lane."""
        new = np.dtype(dtype)
        width = max(self.width, 1) * (1 if self.dtype.kind == "b" else 8 * self.dtype.itemsize) // (8 * new.itemsize)
        return Value(_now.builder.bitcast(self.code, _type(new, width if width > 1 else 0)), new)

    def any(self) -> Any:
        mask = _now.builder.bitcast(self.code, ir.IntType(self.width))
        return Value(_now.builder.icmp_unsigned("!=", mask, mask.type(0)), bool)


def constant(value: Any, dtype: DTypeLike) -> Value:
    """A number, or a vector from a sequence."""
    values = np.asarray(value).astype(dtype)
    return Value(ir.Constant(_type(values.dtype, len(values) if values.ndim else 0), values.tolist()), dtype)


def _index(value: "int | Value") -> Any:
    return (value.to(np.int64) if isinstance(value, Value) else constant(value, np.int64)).code


def _shuffle(a: Value, b: Value, lanes: Any) -> Value:
    return Value(_now.builder.shuffle_vector(a.code, b.code, constant(lanes, np.int32).code), a.dtype)


def repeat(value: Value, width: int) -> Value:
    """A single value in every lane."""
    return value if value.width == width else stack([value])[[0] * width]


def _alike(a: Any, b: Any) -> tuple[Value, Value]:
    dtype = next((value.dtype for value in (a, b) if isinstance(value, Value)), type(a))
    a, b = (value if isinstance(value, Value) else constant(value, dtype) for value in (a, b))
    if a.dtype != b.dtype or (a.width and b.width and a.width != b.width):
        raise TypeError(f"{a.width} x {a.dtype} meets {b.width} x {b.dtype}")
    return repeat(a, a.width or b.width), repeat(b, a.width or b.width)


def stack(values: Sequence[Value]) -> Value:
    """Single values as one vector, or a power of two of vectors end to end."""
    if values[0].width:
        half = len(values) // 2
        whole = range(len(values) * values[0].width)
        return _shuffle(stack(values[:half]), stack(values[half:]), whole) if half else values[0]
    code = ir.Constant(_type(values[0].dtype, len(values)), ir.Undefined)
    for lane, value in enumerate(values):
        code = _now.builder.insert_element(code, value.code, _INDEX(lane))
    return Value(code, values[0].dtype)


def where(condition: Value, a: Any, b: Any) -> Value:
    a, b = (repeat(value, value.width or condition.width) for value in _alike(a, b))
    return Value(_now.builder.select(condition.code, a.code, b.code), a.dtype)


def minimum(*values: Any) -> Value:
    """As Python's `min`: where one is NaN, the earlier is kept."""
    return reduce(lambda a, b: where(b < a, b, a), values)


def maximum(*values: Any) -> Value:
    return reduce(lambda a, b: where(b > a, b, a), values)


def fold(combine: Callable[[Value, Value], Value], value: Value) -> Value:
    """Combine a vector's lanes into one value, in no particular order."""
    while value.width > 1:
        value = combine(value[range(value.width // 2)], value[range(value.width // 2, value.width)])
    return value[0]


def _columns(parts: list[Value]) -> list[Value]:
    """Transpose: the vectors, end to end, hold rows of `len(parts)` values."""
    if len(parts) == 1:
        return parts
    pairs, width = list(zip(parts[::2], parts[1::2])), parts[0].width
    even, odd = (_columns([_shuffle(a, b, range(first, 2 * width, 2)) for a, b in pairs]) for first in (0, 1))
    return [column for pair in zip(even, odd) for column in pair]


def _rows(columns: Sequence[Value]) -> list[Value]:
    """The inverse of `_columns`."""
    if len(columns) == 1:
        return list(columns)
    halves = np.arange(2 * columns[0].width).reshape(2, -1).T.reshape(2, -1)
    return [_shuffle(a, b, half) for a, b in zip(_rows(columns[::2]), _rows(columns[1::2])) for half in halves]


class Memory:
    """A contiguous array, indexed as if it were flat. Indices are checked only under NUMBA_BOUNDSCHECK."""

    def __init__(self, pointer: Any, dtype: DTypeLike, shape: Sequence[Any] = ()) -> None:
        self.dtype, self.shape = np.dtype(dtype), shape
        self._pointer = pointer

    @classmethod
    def scratch(cls, size: int, dtype: DTypeLike) -> "Memory":
        """Room on the stack, which starts out undefined."""
        with _now.builder.goto_entry_block():
            room = _now.builder.alloca(ir.ArrayType(_type(np.dtype(dtype)), size))
            room.align = 64
        return cls(room, dtype, [size])

    @classmethod
    def table(cls, values: np.ndarray) -> "Memory":
        """Constants that are compiled into the kernel."""
        data = _now.context.make_constant_array(
            _now.builder, types.Array(types.uint8, 1, "C"), values.ravel().view("u1")
        )
        pointer = _now.context.make_array(types.Array(types.uint8, 1, "C"))(_now.context, _now.builder, data).data
        return cls(pointer, values.dtype, values.shape)

    def _at(self, index: Any, width: int) -> Any:
        if _now.context.enable_boundscheck and self.shape:
            size = _index(reduce(operator.mul, self.shape))
            for end in (0, max(width - 1, 0)):
                cgutils.do_boundscheck(_now.context, _now.builder, _index(index + end), size)
        pointer = _now.builder.gep(_now.builder.bitcast(self._pointer, _type(self.dtype).as_pointer()), [_index(index)])
        return _now.builder.bitcast(pointer, _type(self.dtype, width).as_pointer())

    def load(self, start: Any, width: int = 0) -> Value:
        """A vector of neighbouring values."""
        return Value(_now.builder.load(self._at(start, width), align=1), self.dtype)

    def __getitem__(self, index: Any) -> Value:
        """One value, or a vector of the values at a list or vector of indices."""
        if isinstance(index, Value) and index.width:
            if _now.context.enable_boundscheck:
                return stack([self.load(index[k]) for k in range(index.width)])
            start = Value(_now.builder.ptrtoint(self._pointer, ir.IntType(64)), np.int64)
            return at_addresses(start + index.to(np.int64) * self.dtype.itemsize, self.dtype)
        return stack([self.load(i) for i in index]) if isinstance(index, list) else self.load(index)

    def __setitem__(self, start: Any, value: Any) -> None:
        """Write one value, or a vector's lanes side by side."""
        value = value if isinstance(value, Value) else constant(value, self.dtype)
        _now.builder.store(value.code, self._at(start, value.width), align=1)

    def prefetch(self, index: Value) -> None:
        """Ask for a value to be brought into the processor's cache, without waiting for it. Any index is safe."""
        pointer = _now.builder.bitcast(Memory(self._pointer, self.dtype)._at(index, 0), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(_now.builder.module, signature, "llvm.prefetch.p0")
        _now.builder.call(function, [pointer, _INDEX(0), _INDEX(3), _INDEX(1)])

    def columns(self, starts: Sequence[Value], count: int) -> list[Value]:
        """The rows of `count` values that begin at `starts`, as one vector for each column. Both are powers of two."""
        rows, each = [self.load(start, count) for start in starts], len(starts) // count
        return _columns([stack(rows[first : first + each]) for first in range(0, len(rows), each)])

    def set_columns(self, starts: Sequence[Value], columns: Sequence[Value]) -> None:
        """The inverse of `columns`."""
        parts, count = _rows(columns), len(columns)
        for row, start in enumerate(starts):
            part, first = divmod(row * count, columns[0].width)
            self[start] = parts[part][range(first, first + count)]


class Rows:
    """Named rows of `size` values on the stack, which carry values from one loop to the next."""

    def __init__(self, size: int) -> None:
        self._size, self._rows = size, dict[str, Memory]()

    def put(self, start: Value, names: str, values: Iterable[Value]) -> None:
        """Write a value or vector into each of the rows, whose names are separated by spaces."""
        for name, value in zip(names.split(), values, strict=True):
            if name not in self._rows:
                self._rows[name] = Memory.scratch(self._size, value.dtype)
            self._rows[name][start] = value

    def get(self, start: Value, names: str, width: int = 0) -> list[Value]:
        return [self._rows[name].load(start, width) for name in names.split()]


def at_addresses(addresses: Value, dtype: DTypeLike) -> Value:
    """The values at one or a vector of int64 addresses. Whoever calls the kernel must keep their arrays alive."""
    item, width = np.dtype(dtype), addresses.width
    if not width:
        return Memory(_now.builder.inttoptr(addresses.code, cgutils.voidptr_t), item).load(0)
    result, every = _type(item, width), constant([True] * width, bool).code
    pointers = _now.builder.inttoptr(addresses.code, ir.VectorType(_type(item).as_pointer(), width))
    signature = ir.FunctionType(result, [pointers.type, _INDEX, every.type, result])
    name = f"llvm.masked.gather.v{width}{'f' if item.kind == 'f' else 'i'}{8 * item.itemsize}.v{width}p0"
    function = cgutils.get_or_insert_function(_now.builder.module, signature, name)
    return Value(_now.builder.call(function, [pointers, _INDEX(1), every, result(ir.Undefined)]), item)


class Variable:
    """A value that outlasts one pass of a `loop` or the body of a `when`."""

    def __init__(self, value: Value) -> None:
        self._room, self._dtype = cgutils.alloca_once(_now.builder, value.code.type), value.dtype
        self.value = value

    @property
    def value(self) -> Value:
        return Value(_now.builder.load(self._room), self._dtype)

    @value.setter
    def value(self, value: Any) -> None:
        _now.builder.store(_alike(self.value, value)[1].code, self._room)


def loop(start: Any, stop: Any, step: int = 1) -> Iterator[Value]:
    """`for i in loop(...)` repeats as `range` does, with int64 values. There is no `break`."""
    builder, stride = _now.builder, _index(step)
    with cgutils.for_range_slice(builder, _index(start), _index(stop), stride, inc=step > 0) as (index, _):
        yield Value(index, np.int64)


def when(condition: Value) -> AbstractContextManager[Any]:
    """`with when(...)` runs its body only if a single boolean holds."""
    manager: AbstractContextManager[Any] = _now.builder.if_then(condition.code)
    return manager


def vector_kernel(write: Callable[..., Value | None]) -> Callable[..., int]:
    """Compile on first call, as `kernel` does. It takes numbers and contiguous arrays, and returns an integer."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _now.context, _now.builder = context, builder
        arguments = map(_argument, signature.args[0], cgutils.unpack_tuple(builder, values[0]))
        result = write(*arguments)
        return _index(0 if result is None else result)

    body = intrinsic(lambda typing, arguments: (types.int64(arguments), emit))
    # Not a closure, since Numba would take its contents for part of the key in the cache.
    function = FunctionType(_call.__code__, {"__name__": write.__module__, "_body": body}, write.__name__)
    function.__qualname__, function.__doc__ = write.__qualname__, write.__doc__
    return kernel(function)


def _call(*arguments: Any) -> Any:
    return _body(arguments)  # type: ignore[name-defined]  # noqa: F821


def _argument(kind: Any, code: Any) -> Memory | Value:
    if not isinstance(kind, types.Array):
        return Value(code, str(kind))
    if kind.layout != "C":
        raise TypeError("a vector kernel takes only contiguous arrays")
    array = _now.context.make_array(kind)(_now.context, _now.builder, code)
    shape = [Value(size, np.int64) for size in cgutils.unpack_tuple(_now.builder, array.shape)]
    return Memory(array.data, str(kind.dtype), shape)
