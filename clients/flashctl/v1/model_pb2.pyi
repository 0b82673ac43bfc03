from flashctl.v1 import table_pb2 as _table_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ModelRequest(_message.Message):
    __slots__ = ("name", "version")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ("name", "version", "target", "inputs", "missing", "targets", "classes", "classes_are_numbers", "training_columns", "weight")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    CLASSES_ARE_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    TRAINING_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    target: str
    inputs: _containers.RepeatedCompositeFieldContainer[_table_pb2.Field]
    missing: _containers.RepeatedScalarFieldContainer[str]
    targets: _containers.RepeatedScalarFieldContainer[str]
    classes: _containers.RepeatedScalarFieldContainer[str]
    classes_are_numbers: bool
    training_columns: _containers.RepeatedCompositeFieldContainer[_table_pb2.Field]
    weight: str
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., target: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[_table_pb2.Field, _Mapping]]] = ..., missing: _Optional[_Iterable[str]] = ..., targets: _Optional[_Iterable[str]] = ..., classes: _Optional[_Iterable[str]] = ..., classes_are_numbers: _Optional[bool] = ..., training_columns: _Optional[_Iterable[_Union[_table_pb2.Field, _Mapping]]] = ..., weight: _Optional[str] = ...) -> None: ...

class Version(_message.Message):
    __slots__ = ("version", "created", "instances", "validation_rmse", "test_rmse", "final", "served", "origin", "dataset", "rows", "loss", "validation_loss", "test_loss")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    INSTANCES_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_RMSE_FIELD_NUMBER: _ClassVar[int]
    TEST_RMSE_FIELD_NUMBER: _ClassVar[int]
    FINAL_FIELD_NUMBER: _ClassVar[int]
    SERVED_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_LOSS_FIELD_NUMBER: _ClassVar[int]
    TEST_LOSS_FIELD_NUMBER: _ClassVar[int]
    version: int
    created: float
    instances: int
    validation_rmse: float
    test_rmse: float
    final: bool
    served: bool
    origin: str
    dataset: str
    rows: int
    loss: str
    validation_loss: float
    test_loss: float
    def __init__(self, version: _Optional[int] = ..., created: _Optional[float] = ..., instances: _Optional[int] = ..., validation_rmse: _Optional[float] = ..., test_rmse: _Optional[float] = ..., final: _Optional[bool] = ..., served: _Optional[bool] = ..., origin: _Optional[str] = ..., dataset: _Optional[str] = ..., rows: _Optional[int] = ..., loss: _Optional[str] = ..., validation_loss: _Optional[float] = ..., test_loss: _Optional[float] = ...) -> None: ...

class ListVersionsRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ListVersionsResponse(_message.Message):
    __slots__ = ("versions",)
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    versions: _containers.RepeatedCompositeFieldContainer[Version]
    def __init__(self, versions: _Optional[_Iterable[_Union[Version, _Mapping]]] = ...) -> None: ...

class GetFormulaRequest(_message.Message):
    __slots__ = ("name", "version", "format", "max_size", "best", "keep")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    MAX_SIZE_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    format: str
    max_size: int
    best: bool
    keep: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., format: _Optional[str] = ..., max_size: _Optional[int] = ..., best: _Optional[bool] = ..., keep: _Optional[_Iterable[str]] = ...) -> None: ...

class Formula(_message.Message):
    __slots__ = ("text", "model_version", "size", "validation_rmse", "test_rmse", "best", "statement", "validation_loss", "test_loss", "output", "content", "columns", "legend")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_RMSE_FIELD_NUMBER: _ClassVar[int]
    TEST_RMSE_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    STATEMENT_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_LOSS_FIELD_NUMBER: _ClassVar[int]
    TEST_LOSS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    LEGEND_FIELD_NUMBER: _ClassVar[int]
    text: str
    model_version: int
    size: int
    validation_rmse: float
    test_rmse: float
    best: bool
    statement: Statement
    validation_loss: float
    test_loss: float
    output: str
    content: bytes
    columns: _containers.RepeatedScalarFieldContainer[str]
    legend: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, text: _Optional[str] = ..., model_version: _Optional[int] = ..., size: _Optional[int] = ..., validation_rmse: _Optional[float] = ..., test_rmse: _Optional[float] = ..., best: _Optional[bool] = ..., statement: _Optional[_Union[Statement, _Mapping]] = ..., validation_loss: _Optional[float] = ..., test_loss: _Optional[float] = ..., output: _Optional[str] = ..., content: _Optional[bytes] = ..., columns: _Optional[_Iterable[str]] = ..., legend: _Optional[_Iterable[str]] = ...) -> None: ...

class Statement(_message.Message):
    __slots__ = ("template", "constants", "ranges", "has_pole", "noise", "chi_squared", "rivals")
    TEMPLATE_FIELD_NUMBER: _ClassVar[int]
    CONSTANTS_FIELD_NUMBER: _ClassVar[int]
    RANGES_FIELD_NUMBER: _ClassVar[int]
    HAS_POLE_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    CHI_SQUARED_FIELD_NUMBER: _ClassVar[int]
    RIVALS_FIELD_NUMBER: _ClassVar[int]
    template: str
    constants: _containers.RepeatedCompositeFieldContainer[Constant]
    ranges: _containers.RepeatedCompositeFieldContainer[Range]
    has_pole: bool
    noise: str
    chi_squared: float
    rivals: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, template: _Optional[str] = ..., constants: _Optional[_Iterable[_Union[Constant, _Mapping]]] = ..., ranges: _Optional[_Iterable[_Union[Range, _Mapping]]] = ..., has_pole: _Optional[bool] = ..., noise: _Optional[str] = ..., chi_squared: _Optional[float] = ..., rivals: _Optional[_Iterable[str]] = ...) -> None: ...

class Constant(_message.Message):
    __slots__ = ("name", "value", "error", "unit")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: float
    error: float
    unit: str
    def __init__(self, name: _Optional[str] = ..., value: _Optional[float] = ..., error: _Optional[float] = ..., unit: _Optional[str] = ...) -> None: ...

class Range(_message.Message):
    __slots__ = ("name", "low", "high")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    name: str
    low: float
    high: float
    def __init__(self, name: _Optional[str] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class ListFormulasRequest(_message.Message):
    __slots__ = ("name", "version", "format")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    format: str
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., format: _Optional[str] = ...) -> None: ...

class ListFormulasResponse(_message.Message):
    __slots__ = ("formulas",)
    FORMULAS_FIELD_NUMBER: _ClassVar[int]
    formulas: _containers.RepeatedCompositeFieldContainer[Formula]
    def __init__(self, formulas: _Optional[_Iterable[_Union[Formula, _Mapping]]] = ...) -> None: ...

class PredictRequest(_message.Message):
    __slots__ = ("name", "version", "table", "matrix", "max_size", "interval", "raw", "best")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    MATRIX_FIELD_NUMBER: _ClassVar[int]
    MAX_SIZE_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    RAW_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    table: _table_pb2.Table
    matrix: _table_pb2.Matrix
    max_size: int
    interval: float
    raw: bool
    best: bool
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., table: _Optional[_Union[_table_pb2.Table, _Mapping]] = ..., matrix: _Optional[_Union[_table_pb2.Matrix, _Mapping]] = ..., max_size: _Optional[int] = ..., interval: _Optional[float] = ..., raw: _Optional[bool] = ..., best: _Optional[bool] = ...) -> None: ...

class PredictResponse(_message.Message):
    __slots__ = ("model_version", "predictions", "raw_predictions", "half_width", "never_negative", "half_widths", "raw_half_widths", "never_negative_targets", "classes", "classes_are_numbers", "labels", "probabilities", "raw_probabilities", "unfamiliar_rows", "unfamiliar_causes", "causes", "at_most_one")
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    PREDICTIONS_FIELD_NUMBER: _ClassVar[int]
    RAW_PREDICTIONS_FIELD_NUMBER: _ClassVar[int]
    HALF_WIDTH_FIELD_NUMBER: _ClassVar[int]
    NEVER_NEGATIVE_FIELD_NUMBER: _ClassVar[int]
    HALF_WIDTHS_FIELD_NUMBER: _ClassVar[int]
    RAW_HALF_WIDTHS_FIELD_NUMBER: _ClassVar[int]
    NEVER_NEGATIVE_TARGETS_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    CLASSES_ARE_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    RAW_PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    UNFAMILIAR_ROWS_FIELD_NUMBER: _ClassVar[int]
    UNFAMILIAR_CAUSES_FIELD_NUMBER: _ClassVar[int]
    CAUSES_FIELD_NUMBER: _ClassVar[int]
    AT_MOST_ONE_FIELD_NUMBER: _ClassVar[int]
    model_version: int
    predictions: _containers.RepeatedScalarFieldContainer[float]
    raw_predictions: bytes
    half_width: float
    never_negative: bool
    half_widths: _containers.RepeatedScalarFieldContainer[float]
    raw_half_widths: bytes
    never_negative_targets: _containers.RepeatedScalarFieldContainer[bool]
    classes: _containers.RepeatedScalarFieldContainer[str]
    classes_are_numbers: bool
    labels: _containers.RepeatedScalarFieldContainer[str]
    probabilities: _containers.RepeatedScalarFieldContainer[float]
    raw_probabilities: bytes
    unfamiliar_rows: _containers.RepeatedScalarFieldContainer[int]
    unfamiliar_causes: _containers.RepeatedScalarFieldContainer[int]
    causes: _containers.RepeatedCompositeFieldContainer[Cause]
    at_most_one: _containers.RepeatedScalarFieldContainer[bool]
    def __init__(self, model_version: _Optional[int] = ..., predictions: _Optional[_Iterable[float]] = ..., raw_predictions: _Optional[bytes] = ..., half_width: _Optional[float] = ..., never_negative: _Optional[bool] = ..., half_widths: _Optional[_Iterable[float]] = ..., raw_half_widths: _Optional[bytes] = ..., never_negative_targets: _Optional[_Iterable[bool]] = ..., classes: _Optional[_Iterable[str]] = ..., classes_are_numbers: _Optional[bool] = ..., labels: _Optional[_Iterable[str]] = ..., probabilities: _Optional[_Iterable[float]] = ..., raw_probabilities: _Optional[bytes] = ..., unfamiliar_rows: _Optional[_Iterable[int]] = ..., unfamiliar_causes: _Optional[_Iterable[int]] = ..., causes: _Optional[_Iterable[_Union[Cause, _Mapping]]] = ..., at_most_one: _Optional[_Iterable[bool]] = ...) -> None: ...

class Cause(_message.Message):
    __slots__ = ("columns",)
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, columns: _Optional[_Iterable[str]] = ...) -> None: ...

class ModelFile(_message.Message):
    __slots__ = ("content",)
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    content: bytes
    def __init__(self, content: _Optional[bytes] = ...) -> None: ...

class ImportModelRequest(_message.Message):
    __slots__ = ("name", "content", "replace")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    name: str
    content: bytes
    replace: bool
    def __init__(self, name: _Optional[str] = ..., content: _Optional[bytes] = ..., replace: _Optional[bool] = ...) -> None: ...
