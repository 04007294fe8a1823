"""Named groups of arrays and numbers that compiled code receives as one pointer.

A NamedTuple of arrays is unpacked at every call, which costs microseconds to run and seconds
to compile, and its type changes with each array's flags. A Struct has one type for good.
"""

import inspect
import math
from typing import Annotated, Any, ClassVar, dataclass_transform, get_args

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

# An array field is Annotated[..., dtype, dimensions]. Arrays are C-contiguous.
Floats = Annotated[NDArray[np.float64], np.float64, 1]
Floats2 = Annotated[NDArray[np.float64], np.float64, 2]
Floats3 = Annotated[NDArray[np.float64], np.float64, 3]
Ints = Annotated[NDArray[np.int64], np.int64, 1]
Ints2 = Annotated[NDArray[np.int64], np.int64, 2]
Ints3 = Annotated[NDArray[np.int64], np.int64, 3]
Indices = Annotated[NDArray[np.uint32], np.uint32, 1]
Indices2 = Annotated[NDArray[np.uint32], np.uint32, 2]
Bytes = Annotated[NDArray[np.uint8], np.uint8, 1]
Bytes2 = Annotated[NDArray[np.uint8], np.uint8, 2]

_WORD = ir.IntType(64)
_SCALARS = {int: types.int64, bool: types.int64, float: types.float64}


class StructType(types.Type):
    def __init__(self, name: str, fields: dict[str, tuple[int, Any]]) -> None:
        self.fields = fields  # name -> (first word, Numba type)
        super().__init__(name)


def _scalar(word: int, kind: type) -> property:
    """Lives in the struct's words, so Python sees what a kernel assigns."""

    def set_float(struct: Any, value: Any) -> None:
        struct._floats[word] = value

    def set_int(struct: Any, value: Any) -> None:
        struct._words[word] = kind(value)

    if kind is float:
        return property(lambda struct: struct._floats[word], set_float)
    return property(lambda struct: struct._words[word], set_int)


class _Reference:
    """An array or a nested struct, which the instance keeps alive."""

    def __init__(self, word: int, name: str, annotation: Any) -> None:
        self.word, self.name, self.layout = word, name, get_args(annotation)[1:]

    def __set__(self, struct: Any, value: Any) -> None:
        if self.layout:
            if (value.dtype, value.ndim) != self.layout or not value.flags.c_contiguous:
                raise TypeError(f"{self.name} must be a C-contiguous array of {self.layout}")
            words = (value.ctypes.data, *value.shape)
        else:
            words = (value.address,)
        for offset, word in enumerate(words, self.word):
            struct._words[offset] = word
        struct.__dict__[self.name] = value


@dataclass_transform(kw_only_default=True)
class Struct:
    """Declare fields as in a dataclass: int, float, bool, an array or another Struct.

    Kernels may assign to number fields. Only Python may replace an array or a nested struct.
    """

    _numba_type_: ClassVar[StructType]
    _size: ClassVar[int]
    _defaults: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        fields, word, cls._defaults = {}, 0, {}
        for name, annotation in inspect.get_annotations(cls).items():
            if name in vars(cls):
                cls._defaults[name] = vars(cls)[name]
            if annotation in _SCALARS:
                setattr(cls, name, _scalar(word, annotation))
                kind = _SCALARS[annotation]
            else:
                setattr(cls, name, _Reference(word, name, annotation))
                kind = _numba_type(annotation)
            fields[name] = word, kind
            word += 1 + getattr(kind, "ndim", 0)
        cls._size = word
        cls._numba_type_ = StructType(f"{cls.__module__}.{cls.__name__}", fields)

    def __init__(self, **values: Any) -> None:
        values = self._defaults | values
        if wrong := values.keys() ^ self._numba_type_.fields.keys():
            raise TypeError(f"{type(self).__name__}: missing or unknown fields {sorted(wrong)}")
        memory = np.zeros(self._size, np.int64)
        self._words, self._floats = memory.data, memory.view(np.float64).data
        self.address: int = memory.ctypes.data
        for name, value in values.items():
            setattr(self, name, value)


def aligned_zeros(shape: int | tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = int(math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def _numba_type(annotation: Any) -> Any:
    if not get_args(annotation):
        return annotation._numba_type_
    _, dtype, dimensions = get_args(annotation)
    return types.Array(from_dtype(np.dtype(dtype)), dimensions, "C")


@register_model(StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StructType) -> None:
        super().__init__(manager, kind, _WORD)


@unbox(StructType)
def _unbox(kind: StructType, struct: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(struct, "address")
    value = c.pyapi.long_as_longlong(address)
    c.pyapi.decref(address)
    return NativeValue(value)


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:
        return kind.fields[name][1] if name in kind.fields else None


def _pointer(builder: Any, struct: Any, word: int, pointee: Any) -> Any:
    words = builder.inttoptr(struct, _WORD.as_pointer())
    return builder.bitcast(builder.gep(words, [_WORD(word)]), pointee.as_pointer())


@lower_getattr_generic(StructType)
def _get_field(context: Any, builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    word, field = kind.fields[name]
    if isinstance(field, types.Number):
        return builder.load(_pointer(builder, struct, word, context.get_value_type(field)))

    def constant(offset: int, pointee: Any = _WORD) -> Any:
        # Marked invariant so that LLVM lifts the load out of loops that write to arrays.
        value = builder.load(_pointer(builder, struct, word + offset, pointee))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(field, StructType):
        return constant(0)
    array = context.make_array(field)(context, builder)
    shape = [constant(1 + axis) for axis in range(field.ndim)]
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(field.dtype)))]
    for extent in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], extent))
    populate_array(array, constant(0, array.data.type), shape, strides, strides[-1], None)
    return array._getvalue()


@lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    word, field = signature.args[0].fields[name]
    if not isinstance(field, types.Number):
        raise TypeError(f"a kernel cannot replace {name}")
    value = context.cast(builder, args[1], signature.args[1], field)
    builder.store(value, _pointer(builder, args[0], word, value.type))
