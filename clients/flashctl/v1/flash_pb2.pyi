from flashctl.v1 import dataset_pb2 as _dataset_pb2
from flashctl.v1 import evaluation_pb2 as _evaluation_pb2
from flashctl.v1 import explanation_pb2 as _explanation_pb2
from flashctl.v1 import job_pb2 as _job_pb2
from flashctl.v1 import model_pb2 as _model_pb2
from flashctl.v1 import table_pb2 as _table_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetDaemonRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Daemon(_message.Message):
    __slots__ = ("version", "pid", "uptime_seconds", "device", "devices", "listen", "metrics", "activity", "running_jobs", "queued_jobs", "workers", "http")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PID_FIELD_NUMBER: _ClassVar[int]
    UPTIME_SECONDS_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    LISTEN_FIELD_NUMBER: _ClassVar[int]
    METRICS_FIELD_NUMBER: _ClassVar[int]
    ACTIVITY_FIELD_NUMBER: _ClassVar[int]
    RUNNING_JOBS_FIELD_NUMBER: _ClassVar[int]
    QUEUED_JOBS_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    HTTP_FIELD_NUMBER: _ClassVar[int]
    version: str
    pid: int
    uptime_seconds: float
    device: str
    devices: _containers.RepeatedCompositeFieldContainer[Device]
    listen: str
    metrics: str
    activity: str
    running_jobs: int
    queued_jobs: int
    workers: _containers.RepeatedCompositeFieldContainer[Device]
    http: str
    def __init__(self, version: _Optional[str] = ..., pid: _Optional[int] = ..., uptime_seconds: _Optional[float] = ..., device: _Optional[str] = ..., devices: _Optional[_Iterable[_Union[Device, _Mapping]]] = ..., listen: _Optional[str] = ..., metrics: _Optional[str] = ..., activity: _Optional[str] = ..., running_jobs: _Optional[int] = ..., queued_jobs: _Optional[int] = ..., workers: _Optional[_Iterable[_Union[Device, _Mapping]]] = ..., http: _Optional[str] = ...) -> None: ...

class Device(_message.Message):
    __slots__ = ("name", "model", "memory_total", "memory_used", "resident", "running", "fault")
    NAME_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MEMORY_TOTAL_FIELD_NUMBER: _ClassVar[int]
    MEMORY_USED_FIELD_NUMBER: _ClassVar[int]
    RESIDENT_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    name: str
    model: str
    memory_total: int
    memory_used: int
    resident: _containers.RepeatedScalarFieldContainer[str]
    running: int
    fault: str
    def __init__(self, name: _Optional[str] = ..., model: _Optional[str] = ..., memory_total: _Optional[int] = ..., memory_used: _Optional[int] = ..., resident: _Optional[_Iterable[str]] = ..., running: _Optional[int] = ..., fault: _Optional[str] = ...) -> None: ...
