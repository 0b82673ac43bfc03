from flashctl.v1 import job_pb2 as _job_pb2
from flashctl.v1 import model_pb2 as _model_pb2
from flashctl.v1 import table_pb2 as _table_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class EvaluateRequest(_message.Message):
    __slots__ = ("models", "by", "interval", "targets", "batch", "last")
    MODELS_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[_model_pb2.ModelRequest]
    by: str
    interval: float
    targets: _containers.RepeatedScalarFieldContainer[str]
    batch: _table_pb2.Table
    last: bool
    def __init__(self, models: _Optional[_Iterable[_Union[_model_pb2.ModelRequest, _Mapping]]] = ..., by: _Optional[str] = ..., interval: _Optional[float] = ..., targets: _Optional[_Iterable[str]] = ..., batch: _Optional[_Union[_table_pb2.Table, _Mapping]] = ..., last: _Optional[bool] = ...) -> None: ...

class Evaluation(_message.Message):
    __slots__ = ("rows", "rows_without_target", "rows_of_new_classes", "rmse", "interval", "scores", "comparisons", "parts")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    ROWS_WITHOUT_TARGET_FIELD_NUMBER: _ClassVar[int]
    ROWS_OF_NEW_CLASSES_FIELD_NUMBER: _ClassVar[int]
    RMSE_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    COMPARISONS_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    rows: int
    rows_without_target: int
    rows_of_new_classes: int
    rmse: float
    interval: float
    scores: _containers.RepeatedCompositeFieldContainer[Score]
    comparisons: _containers.RepeatedCompositeFieldContainer[Comparison]
    parts: _containers.RepeatedCompositeFieldContainer[Part]
    def __init__(self, rows: _Optional[int] = ..., rows_without_target: _Optional[int] = ..., rows_of_new_classes: _Optional[int] = ..., rmse: _Optional[float] = ..., interval: _Optional[float] = ..., scores: _Optional[_Iterable[_Union[Score, _Mapping]]] = ..., comparisons: _Optional[_Iterable[_Union[Comparison, _Mapping]]] = ..., parts: _Optional[_Iterable[_Union[Part, _Mapping]]] = ...) -> None: ...

class Score(_message.Message):
    __slots__ = ("name", "version", "target", "rows", "rmse", "bias", "coverage", "measures")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    RMSE_FIELD_NUMBER: _ClassVar[int]
    BIAS_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    MEASURES_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    target: str
    rows: int
    rmse: float
    bias: float
    coverage: float
    measures: _containers.RepeatedCompositeFieldContainer[_job_pb2.Measure]
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., target: _Optional[str] = ..., rows: _Optional[int] = ..., rmse: _Optional[float] = ..., bias: _Optional[float] = ..., coverage: _Optional[float] = ..., measures: _Optional[_Iterable[_Union[_job_pb2.Measure, _Mapping]]] = ...) -> None: ...

class Comparison(_message.Message):
    __slots__ = ("name", "version", "target", "is_better", "p_value", "is_beyond_chance")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    IS_BETTER_FIELD_NUMBER: _ClassVar[int]
    P_VALUE_FIELD_NUMBER: _ClassVar[int]
    IS_BEYOND_CHANCE_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    target: str
    is_better: bool
    p_value: float
    is_beyond_chance: bool
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., target: _Optional[str] = ..., is_better: _Optional[bool] = ..., p_value: _Optional[float] = ..., is_beyond_chance: _Optional[bool] = ...) -> None: ...

class Part(_message.Message):
    __slots__ = ("label", "scores")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    label: str
    scores: _containers.RepeatedCompositeFieldContainer[Score]
    def __init__(self, label: _Optional[str] = ..., scores: _Optional[_Iterable[_Union[Score, _Mapping]]] = ...) -> None: ...

class Drift(_message.Message):
    __slots__ = ("name", "version", "rows", "alarm", "columns", "served_rows", "unfamiliar_rows")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    ALARM_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    SERVED_ROWS_FIELD_NUMBER: _ClassVar[int]
    UNFAMILIAR_ROWS_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    rows: int
    alarm: bool
    columns: _containers.RepeatedCompositeFieldContainer[Shift]
    served_rows: int
    unfamiliar_rows: int
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., rows: _Optional[int] = ..., alarm: _Optional[bool] = ..., columns: _Optional[_Iterable[_Union[Shift, _Mapping]]] = ..., served_rows: _Optional[int] = ..., unfamiliar_rows: _Optional[int] = ...) -> None: ...

class Shift(_message.Message):
    __slots__ = ("name", "is_prediction", "distance", "alarm", "part", "training_share", "recent_share")
    NAME_FIELD_NUMBER: _ClassVar[int]
    IS_PREDICTION_FIELD_NUMBER: _ClassVar[int]
    DISTANCE_FIELD_NUMBER: _ClassVar[int]
    ALARM_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    TRAINING_SHARE_FIELD_NUMBER: _ClassVar[int]
    RECENT_SHARE_FIELD_NUMBER: _ClassVar[int]
    name: str
    is_prediction: bool
    distance: float
    alarm: bool
    part: str
    training_share: float
    recent_share: float
    def __init__(self, name: _Optional[str] = ..., is_prediction: _Optional[bool] = ..., distance: _Optional[float] = ..., alarm: _Optional[bool] = ..., part: _Optional[str] = ..., training_share: _Optional[float] = ..., recent_share: _Optional[float] = ...) -> None: ...
