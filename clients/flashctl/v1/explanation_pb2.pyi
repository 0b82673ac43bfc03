from flashctl.v1 import table_pb2 as _table_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ExplainRequest(_message.Message):
    __slots__ = ("name", "version", "table", "matrix", "max_size", "best", "reasons", "raw")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    MATRIX_FIELD_NUMBER: _ClassVar[int]
    MAX_SIZE_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    RAW_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    table: _table_pb2.Table
    matrix: _table_pb2.Matrix
    max_size: int
    best: bool
    reasons: int
    raw: bool
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., table: _Optional[_Union[_table_pb2.Table, _Mapping]] = ..., matrix: _Optional[_Union[_table_pb2.Matrix, _Mapping]] = ..., max_size: _Optional[int] = ..., best: _Optional[bool] = ..., reasons: _Optional[int] = ..., raw: _Optional[bool] = ...) -> None: ...

class ExplainResponse(_message.Message):
    __slots__ = ("model_version", "scale", "outputs", "columns", "base", "contributions", "raw_contributions", "reasons")
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    BASE_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTIONS_FIELD_NUMBER: _ClassVar[int]
    RAW_CONTRIBUTIONS_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    model_version: int
    scale: str
    outputs: _containers.RepeatedScalarFieldContainer[str]
    columns: _containers.RepeatedScalarFieldContainer[str]
    base: _containers.RepeatedScalarFieldContainer[float]
    contributions: _containers.RepeatedScalarFieldContainer[float]
    raw_contributions: bytes
    reasons: _containers.RepeatedCompositeFieldContainer[Reasons]
    def __init__(self, model_version: _Optional[int] = ..., scale: _Optional[str] = ..., outputs: _Optional[_Iterable[str]] = ..., columns: _Optional[_Iterable[str]] = ..., base: _Optional[_Iterable[float]] = ..., contributions: _Optional[_Iterable[float]] = ..., raw_contributions: _Optional[bytes] = ..., reasons: _Optional[_Iterable[_Union[Reasons, _Mapping]]] = ...) -> None: ...

class Reasons(_message.Message):
    __slots__ = ("texts",)
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, texts: _Optional[_Iterable[str]] = ...) -> None: ...

class EffectsRequest(_message.Message):
    __slots__ = ("name", "version", "max_size", "best")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    MAX_SIZE_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    max_size: int
    best: bool
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., max_size: _Optional[int] = ..., best: _Optional[bool] = ...) -> None: ...

class Effects(_message.Message):
    __slots__ = ("model_version", "scale", "effects", "pairs")
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    EFFECTS_FIELD_NUMBER: _ClassVar[int]
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    model_version: int
    scale: str
    effects: _containers.RepeatedCompositeFieldContainer[Effect]
    pairs: _containers.RepeatedCompositeFieldContainer[Pair]
    def __init__(self, model_version: _Optional[int] = ..., scale: _Optional[str] = ..., effects: _Optional[_Iterable[_Union[Effect, _Mapping]]] = ..., pairs: _Optional[_Iterable[_Union[Pair, _Mapping]]] = ...) -> None: ...

class Effect(_message.Message):
    __slots__ = ("output", "name", "column", "kind", "strength", "direction", "values", "levels", "effects", "shares")
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    STRENGTH_FIELD_NUMBER: _ClassVar[int]
    DIRECTION_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    EFFECTS_FIELD_NUMBER: _ClassVar[int]
    SHARES_FIELD_NUMBER: _ClassVar[int]
    output: str
    name: str
    column: str
    kind: _table_pb2.Kind
    strength: float
    direction: str
    values: _containers.RepeatedScalarFieldContainer[float]
    levels: _containers.RepeatedScalarFieldContainer[str]
    effects: _containers.RepeatedScalarFieldContainer[float]
    shares: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, output: _Optional[str] = ..., name: _Optional[str] = ..., column: _Optional[str] = ..., kind: _Optional[_Union[_table_pb2.Kind, str]] = ..., strength: _Optional[float] = ..., direction: _Optional[str] = ..., values: _Optional[_Iterable[float]] = ..., levels: _Optional[_Iterable[str]] = ..., effects: _Optional[_Iterable[float]] = ..., shares: _Optional[_Iterable[float]] = ...) -> None: ...

class Pair(_message.Message):
    __slots__ = ("output", "first", "second", "strength", "lines")
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    SECOND_FIELD_NUMBER: _ClassVar[int]
    STRENGTH_FIELD_NUMBER: _ClassVar[int]
    LINES_FIELD_NUMBER: _ClassVar[int]
    output: str
    first: str
    second: str
    strength: float
    lines: _containers.RepeatedCompositeFieldContainer[Line]
    def __init__(self, output: _Optional[str] = ..., first: _Optional[str] = ..., second: _Optional[str] = ..., strength: _Optional[float] = ..., lines: _Optional[_Iterable[_Union[Line, _Mapping]]] = ...) -> None: ...

class Line(_message.Message):
    __slots__ = ("label", "effects")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    EFFECTS_FIELD_NUMBER: _ClassVar[int]
    label: str
    effects: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, label: _Optional[str] = ..., effects: _Optional[_Iterable[float]] = ...) -> None: ...
