from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    KIND_UNSPECIFIED: _ClassVar[Kind]
    KIND_NUMBER: _ClassVar[Kind]
    KIND_TIME: _ClassVar[Kind]
    KIND_TEXT: _ClassVar[Kind]
KIND_UNSPECIFIED: Kind
KIND_NUMBER: Kind
KIND_TIME: Kind
KIND_TEXT: Kind

class Reading(_message.Message):
    __slots__ = ("decimal", "grouped", "date_order", "zone", "unit")
    DECIMAL_FIELD_NUMBER: _ClassVar[int]
    GROUPED_FIELD_NUMBER: _ClassVar[int]
    DATE_ORDER_FIELD_NUMBER: _ClassVar[int]
    ZONE_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    decimal: str
    grouped: bool
    date_order: str
    zone: str
    unit: str
    def __init__(self, decimal: _Optional[str] = ..., grouped: _Optional[bool] = ..., date_order: _Optional[str] = ..., zone: _Optional[str] = ..., unit: _Optional[str] = ...) -> None: ...

class Column(_message.Message):
    __slots__ = ("name", "kind", "numbers", "texts", "raw_float32", "raw_float64", "raw_codes", "categories", "reading")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    RAW_FLOAT32_FIELD_NUMBER: _ClassVar[int]
    RAW_FLOAT64_FIELD_NUMBER: _ClassVar[int]
    RAW_CODES_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    READING_FIELD_NUMBER: _ClassVar[int]
    name: str
    kind: Kind
    numbers: _containers.RepeatedScalarFieldContainer[float]
    texts: _containers.RepeatedScalarFieldContainer[str]
    raw_float32: bytes
    raw_float64: bytes
    raw_codes: bytes
    categories: _containers.RepeatedScalarFieldContainer[str]
    reading: Reading
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[_Union[Kind, str]] = ..., numbers: _Optional[_Iterable[float]] = ..., texts: _Optional[_Iterable[str]] = ..., raw_float32: _Optional[bytes] = ..., raw_float64: _Optional[bytes] = ..., raw_codes: _Optional[bytes] = ..., categories: _Optional[_Iterable[str]] = ..., reading: _Optional[_Union[Reading, _Mapping]] = ...) -> None: ...

class Table(_message.Message):
    __slots__ = ("columns", "missing")
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    missing: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ..., missing: _Optional[_Iterable[str]] = ...) -> None: ...

class Matrix(_message.Message):
    __slots__ = ("columns", "numbers", "raw_float32", "raw_float64")
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    RAW_FLOAT32_FIELD_NUMBER: _ClassVar[int]
    RAW_FLOAT64_FIELD_NUMBER: _ClassVar[int]
    columns: int
    numbers: _containers.RepeatedScalarFieldContainer[float]
    raw_float32: bytes
    raw_float64: bytes
    def __init__(self, columns: _Optional[int] = ..., numbers: _Optional[_Iterable[float]] = ..., raw_float32: _Optional[bytes] = ..., raw_float64: _Optional[bytes] = ...) -> None: ...

class Field(_message.Message):
    __slots__ = ("name", "kind", "reading")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    READING_FIELD_NUMBER: _ClassVar[int]
    name: str
    kind: Kind
    reading: Reading
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[_Union[Kind, str]] = ..., reading: _Optional[_Union[Reading, _Mapping]] = ...) -> None: ...
