from flashctl.v1 import model_pb2 as _model_pb2
from flashctl.v1 import table_pb2 as _table_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class JobState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    JOB_STATE_UNSPECIFIED: _ClassVar[JobState]
    JOB_STATE_QUEUED: _ClassVar[JobState]
    JOB_STATE_RUNNING: _ClassVar[JobState]
    JOB_STATE_FINISHED: _ClassVar[JobState]
    JOB_STATE_STOPPED: _ClassVar[JobState]
    JOB_STATE_FAILED: _ClassVar[JobState]

class StopReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STOP_REASON_UNSPECIFIED: _ClassVar[StopReason]
    STOP_REASON_HALTED: _ClassVar[StopReason]
    STOP_REASON_TIME_BUDGET: _ClassVar[StopReason]
    STOP_REASON_MAX_INSTANCES: _ClassVar[StopReason]
    STOP_REASON_STOPPED: _ClassVar[StopReason]
JOB_STATE_UNSPECIFIED: JobState
JOB_STATE_QUEUED: JobState
JOB_STATE_RUNNING: JobState
JOB_STATE_FINISHED: JobState
JOB_STATE_STOPPED: JobState
JOB_STATE_FAILED: JobState
STOP_REASON_UNSPECIFIED: StopReason
STOP_REASON_HALTED: StopReason
STOP_REASON_TIME_BUDGET: StopReason
STOP_REASON_MAX_INSTANCES: StopReason
STOP_REASON_STOPPED: StopReason

class TrainingOptions(_message.Message):
    __slots__ = ("target", "preset", "time_budget", "max_instances", "population", "generations", "functions", "seed", "exclude", "group", "weight", "split_by", "validation_fraction", "test_fraction", "racing", "start_from", "sampling", "sems_subsets", "sems_percent", "interleave_probability", "subset_fraction", "subset_renewal", "width", "sigma", "form", "units", "define", "max_formula_size", "unnested", "more_targets", "classify", "loss", "quantile", "tweedie_power", "exposure", "increasing", "decreasing", "window")
    class UnitsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TARGET_FIELD_NUMBER: _ClassVar[int]
    PRESET_FIELD_NUMBER: _ClassVar[int]
    TIME_BUDGET_FIELD_NUMBER: _ClassVar[int]
    MAX_INSTANCES_FIELD_NUMBER: _ClassVar[int]
    POPULATION_FIELD_NUMBER: _ClassVar[int]
    GENERATIONS_FIELD_NUMBER: _ClassVar[int]
    FUNCTIONS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    SPLIT_BY_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_FRACTION_FIELD_NUMBER: _ClassVar[int]
    TEST_FRACTION_FIELD_NUMBER: _ClassVar[int]
    RACING_FIELD_NUMBER: _ClassVar[int]
    START_FROM_FIELD_NUMBER: _ClassVar[int]
    SAMPLING_FIELD_NUMBER: _ClassVar[int]
    SEMS_SUBSETS_FIELD_NUMBER: _ClassVar[int]
    SEMS_PERCENT_FIELD_NUMBER: _ClassVar[int]
    INTERLEAVE_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SUBSET_FRACTION_FIELD_NUMBER: _ClassVar[int]
    SUBSET_RENEWAL_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    SIGMA_FIELD_NUMBER: _ClassVar[int]
    FORM_FIELD_NUMBER: _ClassVar[int]
    UNITS_FIELD_NUMBER: _ClassVar[int]
    DEFINE_FIELD_NUMBER: _ClassVar[int]
    MAX_FORMULA_SIZE_FIELD_NUMBER: _ClassVar[int]
    UNNESTED_FIELD_NUMBER: _ClassVar[int]
    MORE_TARGETS_FIELD_NUMBER: _ClassVar[int]
    CLASSIFY_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    QUANTILE_FIELD_NUMBER: _ClassVar[int]
    TWEEDIE_POWER_FIELD_NUMBER: _ClassVar[int]
    EXPOSURE_FIELD_NUMBER: _ClassVar[int]
    INCREASING_FIELD_NUMBER: _ClassVar[int]
    DECREASING_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    target: str
    preset: str
    time_budget: float
    max_instances: int
    population: int
    generations: int
    functions: _containers.RepeatedScalarFieldContainer[str]
    seed: int
    exclude: _containers.RepeatedScalarFieldContainer[str]
    group: str
    weight: str
    split_by: str
    validation_fraction: float
    test_fraction: float
    racing: bool
    start_from: _containers.RepeatedScalarFieldContainer[str]
    sampling: str
    sems_subsets: int
    sems_percent: float
    interleave_probability: float
    subset_fraction: float
    subset_renewal: int
    width: int
    sigma: str
    form: str
    units: _containers.ScalarMap[str, str]
    define: _containers.RepeatedScalarFieldContainer[str]
    max_formula_size: int
    unnested: _containers.RepeatedScalarFieldContainer[str]
    more_targets: _containers.RepeatedScalarFieldContainer[str]
    classify: bool
    loss: str
    quantile: float
    tweedie_power: float
    exposure: str
    increasing: _containers.RepeatedScalarFieldContainer[str]
    decreasing: _containers.RepeatedScalarFieldContainer[str]
    window: str
    def __init__(self, target: _Optional[str] = ..., preset: _Optional[str] = ..., time_budget: _Optional[float] = ..., max_instances: _Optional[int] = ..., population: _Optional[int] = ..., generations: _Optional[int] = ..., functions: _Optional[_Iterable[str]] = ..., seed: _Optional[int] = ..., exclude: _Optional[_Iterable[str]] = ..., group: _Optional[str] = ..., weight: _Optional[str] = ..., split_by: _Optional[str] = ..., validation_fraction: _Optional[float] = ..., test_fraction: _Optional[float] = ..., racing: _Optional[bool] = ..., start_from: _Optional[_Iterable[str]] = ..., sampling: _Optional[str] = ..., sems_subsets: _Optional[int] = ..., sems_percent: _Optional[float] = ..., interleave_probability: _Optional[float] = ..., subset_fraction: _Optional[float] = ..., subset_renewal: _Optional[int] = ..., width: _Optional[int] = ..., sigma: _Optional[str] = ..., form: _Optional[str] = ..., units: _Optional[_Mapping[str, str]] = ..., define: _Optional[_Iterable[str]] = ..., max_formula_size: _Optional[int] = ..., unnested: _Optional[_Iterable[str]] = ..., more_targets: _Optional[_Iterable[str]] = ..., classify: _Optional[bool] = ..., loss: _Optional[str] = ..., quantile: _Optional[float] = ..., tweedie_power: _Optional[float] = ..., exposure: _Optional[str] = ..., increasing: _Optional[_Iterable[str]] = ..., decreasing: _Optional[_Iterable[str]] = ..., window: _Optional[str] = ...) -> None: ...

class Job(_message.Message):
    __slots__ = ("name", "state", "dataset", "target", "preset", "created", "rows", "time_budget", "max_instances", "stop_reason", "error", "activity", "instances", "model_version", "validation_rmse", "test_rmse", "devices", "seconds", "running_instances", "generations", "details", "loss", "validation_loss", "test_loss", "held_version", "promoted", "origin", "update", "formula")
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    PRESET_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    TIME_BUDGET_FIELD_NUMBER: _ClassVar[int]
    MAX_INSTANCES_FIELD_NUMBER: _ClassVar[int]
    STOP_REASON_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ACTIVITY_FIELD_NUMBER: _ClassVar[int]
    INSTANCES_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_RMSE_FIELD_NUMBER: _ClassVar[int]
    TEST_RMSE_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    RUNNING_INSTANCES_FIELD_NUMBER: _ClassVar[int]
    GENERATIONS_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_LOSS_FIELD_NUMBER: _ClassVar[int]
    TEST_LOSS_FIELD_NUMBER: _ClassVar[int]
    HELD_VERSION_FIELD_NUMBER: _ClassVar[int]
    PROMOTED_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    UPDATE_FIELD_NUMBER: _ClassVar[int]
    FORMULA_FIELD_NUMBER: _ClassVar[int]
    name: str
    state: JobState
    dataset: str
    target: str
    preset: str
    created: float
    rows: int
    time_budget: float
    max_instances: int
    stop_reason: StopReason
    error: str
    activity: str
    instances: int
    model_version: int
    validation_rmse: float
    test_rmse: float
    devices: _containers.RepeatedScalarFieldContainer[str]
    seconds: float
    running_instances: int
    generations: int
    details: JobDetails
    loss: str
    validation_loss: float
    test_loss: float
    held_version: int
    promoted: bool
    origin: str
    update: Update
    formula: str
    def __init__(self, name: _Optional[str] = ..., state: _Optional[_Union[JobState, str]] = ..., dataset: _Optional[str] = ..., target: _Optional[str] = ..., preset: _Optional[str] = ..., created: _Optional[float] = ..., rows: _Optional[int] = ..., time_budget: _Optional[float] = ..., max_instances: _Optional[int] = ..., stop_reason: _Optional[_Union[StopReason, str]] = ..., error: _Optional[str] = ..., activity: _Optional[str] = ..., instances: _Optional[int] = ..., model_version: _Optional[int] = ..., validation_rmse: _Optional[float] = ..., test_rmse: _Optional[float] = ..., devices: _Optional[_Iterable[str]] = ..., seconds: _Optional[float] = ..., running_instances: _Optional[int] = ..., generations: _Optional[int] = ..., details: _Optional[_Union[JobDetails, _Mapping]] = ..., loss: _Optional[str] = ..., validation_loss: _Optional[float] = ..., test_loss: _Optional[float] = ..., held_version: _Optional[int] = ..., promoted: _Optional[bool] = ..., origin: _Optional[str] = ..., update: _Optional[_Union[Update, _Mapping]] = ..., formula: _Optional[str] = ...) -> None: ...

class Update(_message.Message):
    __slots__ = ("added_rows", "against_version", "measure", "compared_rows", "served_error", "updated_error", "is_as_good")
    ADDED_ROWS_FIELD_NUMBER: _ClassVar[int]
    AGAINST_VERSION_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    COMPARED_ROWS_FIELD_NUMBER: _ClassVar[int]
    SERVED_ERROR_FIELD_NUMBER: _ClassVar[int]
    UPDATED_ERROR_FIELD_NUMBER: _ClassVar[int]
    IS_AS_GOOD_FIELD_NUMBER: _ClassVar[int]
    added_rows: int
    against_version: int
    measure: str
    compared_rows: int
    served_error: float
    updated_error: float
    is_as_good: bool
    def __init__(self, added_rows: _Optional[int] = ..., against_version: _Optional[int] = ..., measure: _Optional[str] = ..., compared_rows: _Optional[int] = ..., served_error: _Optional[float] = ..., updated_error: _Optional[float] = ..., is_as_good: _Optional[bool] = ...) -> None: ...

class UpdateModelRequest(_message.Message):
    __slots__ = ("name", "time_budget", "max_instances", "window", "batch", "last")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TIME_BUDGET_FIELD_NUMBER: _ClassVar[int]
    MAX_INSTANCES_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    name: str
    time_budget: float
    max_instances: int
    window: str
    batch: _table_pb2.Table
    last: bool
    def __init__(self, name: _Optional[str] = ..., time_budget: _Optional[float] = ..., max_instances: _Optional[int] = ..., window: _Optional[str] = ..., batch: _Optional[_Union[_table_pb2.Table, _Mapping]] = ..., last: _Optional[bool] = ...) -> None: ...

class PromoteRequest(_message.Message):
    __slots__ = ("name", "version")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class JobDetails(_message.Message):
    __slots__ = ("options", "train_rows", "validation_rows", "test_rows", "rows_without_target", "split", "columns", "history", "weights", "importances", "actual", "predicted", "best", "serves_best", "measures", "outputs", "notes", "classes", "standings", "order", "data", "examples")
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    TRAIN_ROWS_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_ROWS_FIELD_NUMBER: _ClassVar[int]
    TEST_ROWS_FIELD_NUMBER: _ClassVar[int]
    ROWS_WITHOUT_TARGET_FIELD_NUMBER: _ClassVar[int]
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    IMPORTANCES_FIELD_NUMBER: _ClassVar[int]
    ACTUAL_FIELD_NUMBER: _ClassVar[int]
    PREDICTED_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    SERVES_BEST_FIELD_NUMBER: _ClassVar[int]
    MEASURES_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    STANDINGS_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    options: TrainingOptions
    train_rows: int
    validation_rows: int
    test_rows: int
    rows_without_target: int
    split: str
    columns: _containers.RepeatedCompositeFieldContainer[ColumnUse]
    history: _containers.RepeatedCompositeFieldContainer[Fusion]
    weights: _containers.RepeatedCompositeFieldContainer[Share]
    importances: _containers.RepeatedCompositeFieldContainer[Share]
    actual: _containers.RepeatedScalarFieldContainer[float]
    predicted: _containers.RepeatedScalarFieldContainer[float]
    best: _model_pb2.Formula
    serves_best: bool
    measures: _containers.RepeatedCompositeFieldContainer[Measure]
    outputs: _containers.RepeatedCompositeFieldContainer[Output]
    notes: _containers.RepeatedScalarFieldContainer[str]
    classes: _containers.RepeatedScalarFieldContainer[str]
    standings: _containers.RepeatedCompositeFieldContainer[Standing]
    order: Cells
    data: _containers.RepeatedCompositeFieldContainer[Cells]
    examples: _containers.RepeatedCompositeFieldContainer[Cells]
    def __init__(self, options: _Optional[_Union[TrainingOptions, _Mapping]] = ..., train_rows: _Optional[int] = ..., validation_rows: _Optional[int] = ..., test_rows: _Optional[int] = ..., rows_without_target: _Optional[int] = ..., split: _Optional[str] = ..., columns: _Optional[_Iterable[_Union[ColumnUse, _Mapping]]] = ..., history: _Optional[_Iterable[_Union[Fusion, _Mapping]]] = ..., weights: _Optional[_Iterable[_Union[Share, _Mapping]]] = ..., importances: _Optional[_Iterable[_Union[Share, _Mapping]]] = ..., actual: _Optional[_Iterable[float]] = ..., predicted: _Optional[_Iterable[float]] = ..., best: _Optional[_Union[_model_pb2.Formula, _Mapping]] = ..., serves_best: _Optional[bool] = ..., measures: _Optional[_Iterable[_Union[Measure, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[Output, _Mapping]]] = ..., notes: _Optional[_Iterable[str]] = ..., classes: _Optional[_Iterable[str]] = ..., standings: _Optional[_Iterable[_Union[Standing, _Mapping]]] = ..., order: _Optional[_Union[Cells, _Mapping]] = ..., data: _Optional[_Iterable[_Union[Cells, _Mapping]]] = ..., examples: _Optional[_Iterable[_Union[Cells, _Mapping]]] = ...) -> None: ...

class Standing(_message.Message):
    __slots__ = ("target", "measure", "rows", "error", "baseline", "linear", "r_squared", "linear_r_squared")
    TARGET_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    LINEAR_FIELD_NUMBER: _ClassVar[int]
    R_SQUARED_FIELD_NUMBER: _ClassVar[int]
    LINEAR_R_SQUARED_FIELD_NUMBER: _ClassVar[int]
    target: str
    measure: str
    rows: int
    error: float
    baseline: float
    linear: float
    r_squared: float
    linear_r_squared: float
    def __init__(self, target: _Optional[str] = ..., measure: _Optional[str] = ..., rows: _Optional[int] = ..., error: _Optional[float] = ..., baseline: _Optional[float] = ..., linear: _Optional[float] = ..., r_squared: _Optional[float] = ..., linear_r_squared: _Optional[float] = ...) -> None: ...

class Cells(_message.Message):
    __slots__ = ("name", "kind", "numbers", "texts")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    kind: _table_pb2.Kind
    numbers: _containers.RepeatedScalarFieldContainer[float]
    texts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[_Union[_table_pb2.Kind, str]] = ..., numbers: _Optional[_Iterable[float]] = ..., texts: _Optional[_Iterable[str]] = ...) -> None: ...

class Measure(_message.Message):
    __slots__ = ("name", "value", "baseline")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: float
    baseline: float
    def __init__(self, name: _Optional[str] = ..., value: _Optional[float] = ..., baseline: _Optional[float] = ...) -> None: ...

class Output(_message.Message):
    __slots__ = ("name", "best", "serves_best", "validation_rmse", "test_rmse", "measures", "actual", "predicted")
    NAME_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    SERVES_BEST_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_RMSE_FIELD_NUMBER: _ClassVar[int]
    TEST_RMSE_FIELD_NUMBER: _ClassVar[int]
    MEASURES_FIELD_NUMBER: _ClassVar[int]
    ACTUAL_FIELD_NUMBER: _ClassVar[int]
    PREDICTED_FIELD_NUMBER: _ClassVar[int]
    name: str
    best: _model_pb2.Formula
    serves_best: bool
    validation_rmse: float
    test_rmse: float
    measures: _containers.RepeatedCompositeFieldContainer[Measure]
    actual: _containers.RepeatedScalarFieldContainer[float]
    predicted: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, name: _Optional[str] = ..., best: _Optional[_Union[_model_pb2.Formula, _Mapping]] = ..., serves_best: _Optional[bool] = ..., validation_rmse: _Optional[float] = ..., test_rmse: _Optional[float] = ..., measures: _Optional[_Iterable[_Union[Measure, _Mapping]]] = ..., actual: _Optional[_Iterable[float]] = ..., predicted: _Optional[_Iterable[float]] = ...) -> None: ...

class ColumnUse(_message.Message):
    __slots__ = ("name", "use")
    NAME_FIELD_NUMBER: _ClassVar[int]
    USE_FIELD_NUMBER: _ClassVar[int]
    name: str
    use: str
    def __init__(self, name: _Optional[str] = ..., use: _Optional[str] = ...) -> None: ...

class Fusion(_message.Message):
    __slots__ = ("instances", "seconds", "validation_rmse", "test_rmse", "validation_loss", "test_loss")
    INSTANCES_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_RMSE_FIELD_NUMBER: _ClassVar[int]
    TEST_RMSE_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_LOSS_FIELD_NUMBER: _ClassVar[int]
    TEST_LOSS_FIELD_NUMBER: _ClassVar[int]
    instances: int
    seconds: float
    validation_rmse: float
    test_rmse: float
    validation_loss: float
    test_loss: float
    def __init__(self, instances: _Optional[int] = ..., seconds: _Optional[float] = ..., validation_rmse: _Optional[float] = ..., test_rmse: _Optional[float] = ..., validation_loss: _Optional[float] = ..., test_loss: _Optional[float] = ...) -> None: ...

class Share(_message.Message):
    __slots__ = ("name", "share")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    name: str
    share: float
    def __init__(self, name: _Optional[str] = ..., share: _Optional[float] = ...) -> None: ...

class StartJobRequest(_message.Message):
    __slots__ = ("name", "dataset", "options", "replace")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    name: str
    dataset: str
    options: TrainingOptions
    replace: bool
    def __init__(self, name: _Optional[str] = ..., dataset: _Optional[str] = ..., options: _Optional[_Union[TrainingOptions, _Mapping]] = ..., replace: _Optional[bool] = ...) -> None: ...

class JobRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ResumeJobRequest(_message.Message):
    __slots__ = ("name", "time_budget", "max_instances")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TIME_BUDGET_FIELD_NUMBER: _ClassVar[int]
    MAX_INSTANCES_FIELD_NUMBER: _ClassVar[int]
    name: str
    time_budget: float
    max_instances: int
    def __init__(self, name: _Optional[str] = ..., time_budget: _Optional[float] = ..., max_instances: _Optional[int] = ...) -> None: ...

class ListJobsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListJobsResponse(_message.Message):
    __slots__ = ("jobs",)
    JOBS_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[Job]
    def __init__(self, jobs: _Optional[_Iterable[_Union[Job, _Mapping]]] = ...) -> None: ...

class DeleteJobResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
