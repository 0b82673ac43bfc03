"""Sound requests to every method, spoilt at random; and requests past the limits."""

import math
import random
import threading
from contextlib import suppress

import grpc
import numpy as np
import pytest
from google.protobuf.message_factory import GetMessageClass
from open_inference.grpc import protocol

from flashctl import limits
from flashctl.errors import FlashError, LimitExceeded
from flashctl.messages import is_repeated
from flashctl.v1 import dataset_pb2, flash_pb2, job_pb2, model_pb2
from flashctl.v1.flash_pb2_grpc import FlashStub
from flashd.daemon.records import Record, StoredJob, StoredState
from flashd.daemon.roster import Entry
from flashd.daemon.scheduler import Scheduler

Code = grpc.StatusCode
METHODS = {
    method.name: method
    for file in (flash_pb2.DESCRIPTOR, protocol.DESCRIPTOR)
    for service in file.services_by_name.values()
    for method in service.methods
}
EXPECTED = {
    *(Code.OK, Code.INVALID_ARGUMENT, Code.NOT_FOUND, Code.ALREADY_EXISTS),
    *(Code.FAILED_PRECONDITION, Code.RESOURCE_EXHAUSTED),
}
TEXTS = [
    "",
    "a",
    "y",
    "input",
    "../..",
    "\0\n",
    "é" * 9000,
    "BYTES",
    "FP16",
    "INT8",
    "-1",
    "(" * 999,
]
ODD_VALUES = {
    str: TEXTS,
    bytes: [b"", b"\xff" * 3, b"\xff" * 4, b"\xff" * 8, b"\x01\0\0\0\xff", b"\0" * 24],
    int: [0, 1, 2, 3, 7, -1, 2**31 - 1, 2**62, -(2**63), 2**64 - 1],
    float: [0.0, -1.0, 0.5, 1e308, 5e-324, math.nan, math.inf],
    bool: [False, True],
}
TYPES = {1: int, 2: int, 3: int, 4: int, 5: float, 6: float, 7: bool, 8: int, 9: str}  # by cpp_type
COLUMNS = [
    {"name": "a", "raw_float64": np.arange(2.0).tobytes()},
    {"name": "town", "raw_codes": np.int32([0, -1]).tobytes(), "categories": ["north"]},
    {"name": "more", "texts": ["x", ""]},
    {"name": "y", "numbers": [1, 2]},
]
MATRIX = {"columns": 2, "numbers": [1, 2, 3, 4]}
TYPED = {
    "name": "input",
    "datatype": "FP64",
    "shape": [1, 2],
    "contents": {"fp64_contents": [1, 2]},
}
RAW = {
    "inputs": [
        {"name": "a", "datatype": "INT16", "shape": [1]},
        {"name": "town", "datatype": "BYTES", "shape": [1, 1]},
    ],
    "raw_input_contents": [b"\1\0", b"\4\0\0\0east"],
}


def send(channel, name, content):
    method = f"/{METHODS[name].containing_service.full_name}/{name}"
    call = channel.stream_stream(method)(iter([content]), timeout=60)
    with suppress(grpc.RpcError):
        list(call)
    return call.code(), call.details()


def spoil(message, rng):
    field = rng.choice(message.DESCRIPTOR.fields)
    value = getattr(message, field.name)
    if rng.random() < 0.1:
        message.ClearField(field.name)
    elif field.message_type and field.message_type.GetOptions().map_entry:
        key = rng.choice(["interval", "max_size", "a"])
        if field.message_type.fields_by_name["value"].message_type:
            spoil(value[key], rng)
        else:
            value[key] = rng.choice(ODD_VALUES[str])
    elif field.message_type and is_repeated(field):
        spoil(rng.choice(value) if value and rng.random() < 0.8 else value.add(), rng)
    elif field.message_type:
        spoil(value, rng)
    else:
        odd = rng.choice(
            ODD_VALUES[bytes if field.type == field.TYPE_BYTES else TYPES[field.cpp_type]]
        )
        with suppress(ValueError):  # out of the field's range
            if not is_repeated(field):
                setattr(message, field.name, odd)
            elif value and rng.random() < 0.5:
                value[rng.randrange(len(value))] = odd
            else:
                value.append(odd)


def sound_requests(name, model_file, quick):
    predict = [
        {"name": "victim", "table": {"columns": COLUMNS}},
        {"name": "victim", "matrix": MATRIX},
    ]
    has_name = "name" in METHODS[name].input_type.fields_by_name
    return {
        "UploadDataset": [{"batch": {"columns": COLUMNS}, "last": True}],
        "AppendDataset": [{"name": "victim", "batch": {"columns": COLUMNS}, "last": True}],
        "UpdateModel": [{"name": "victim", "batch": {"columns": COLUMNS}, "last": True}],
        "Evaluate": [
            {
                "models": [{"name": "victim"}] * 2,
                "by": by,
                "batch": {"columns": COLUMNS},
                "last": True,
            }
            for by in ("a", "more")
        ],
        "StartJob": [{"dataset": "victim", "options": {"target": "y", **quick}}],
        "ImportModel": [{"content": model_file}],
        "Predict": predict,
        "PredictStream": predict,
        "Explain": predict,
        "GetFeatures": predict,
        "ModelInfer": [{"model_name": "victim", **fields} for fields in ({"inputs": [TYPED]}, RAW)],
    }.get(name, [{"name": "victim"} if has_name else {}])


@pytest.fixture
def victim(client, mixed, quick):
    """A dataset and a job to send requests about. What the requests make is cleared away."""
    jobs, datasets = (
        {each.name for each in listed} for listed in (client.jobs(), client.datasets())
    )
    client.train(client.add_dataset(mixed, "victim"), "y", "victim", **quick)

    def clear(*kept):
        for name in {job.name for job in client.jobs()} - jobs - set(kept):
            client.delete(name)

    yield clear
    clear()
    for name in {dataset.name for dataset in client.datasets()} - datasets:
        client.remove_dataset(name)


@pytest.mark.parametrize("name", METHODS)
def test_malformed_requests(name, channel, client, daemon, victim, models, mixed, quick):
    rng = random.Random(name)
    kind = GetMessageClass(METHODS[name].input_type)
    sound = [
        kind(**fields) for fields in sound_requests(name, client.export_model("victim"), quick)
    ]
    for request in sound:
        assert send(channel, name, request.SerializeToString())[0] is Code.OK
    assert send(channel, name, b"\x0a\xff")[0] is Code.INVALID_ARGUMENT
    rounds = (
        150
        if len(sound) > 1 or name in ("UploadDataset", "AppendDataset", "UpdateModel", "StartJob")
        else 15
    )
    for _ in range(rounds if kind.DESCRIPTOR.fields else 0):
        request = kind.FromString(rng.choice(sound).SerializeToString())
        for _ in range(rng.randint(1, 3)):
            spoil(request, rng)
        content = bytearray(request.SerializeToString())
        if content and (name == "ImportModel" or rng.random() < 0.1):
            content[rng.randrange(len(content))] = rng.randrange(256)
        code, message = send(channel, name, bytes(content))
        assert code in EXPECTED, (message, request, daemon.log.read_text()[-500:])
        assert code is Code.OK or (message.isprintable() and str(daemon.home) not in message)
        if name == "UpdateModel":
            assert not client.wait("victim").error, request
        if name == "StartJob" and code is Code.OK:
            assert not [job.error for job in client.jobs() if job.error], request
            victim("victim")
    assert len(client.predict("mixed", mixed)) == 400


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ({}, "no columns"),
        ({"matrix": {"columns": 3, "raw_float32": b"\0" * 13}}, "13 bytes"),
        ({"matrix": {"columns": 3, "numbers": [1] * 4}}, "4 values"),
        ({"matrix": {"columns": 3, "numbers": [1] * 3, "raw_float32": b"\0" * 12}}, "both"),
        ({"table": {"columns": [{"name": "a", "numbers": [1]}, {"name": "b"}]}}, "0 rows"),
        ({"table": {"columns": [{"name": "a"}, {"name": "a"}]}}, "repeated"),
        ({"table": {"columns": [{"name": "a", "raw_codes": b"\0" * 4}]}}, "categories"),
        ({"table": {"columns": [{"name": "a", "kind": "KIND_TIME", "texts": ["x"]}]}}, "kind"),
        ({"matrix": {"columns": 3}, "interval": math.nan}, "interval"),
    ],
)
def test_wrong_shapes_are_invalid_arguments(channel, models, rows, cause):
    request = model_pb2.PredictRequest(name="numeric", **rows)
    code, message = send(channel, "Predict", request.SerializeToString())
    assert code is Code.INVALID_ARGUMENT
    assert cause in message


def test_nan_is_a_missing_cell(client, models):
    assert np.isfinite(client.predict("numeric", np.full((2, 3), np.nan)).values).all()


def test_too_many_columns(channel):
    columns = [{"name": str(number), "numbers": [0]} for number in range(limits.COLUMNS + 1)]
    request = dataset_pb2.UploadDatasetRequest(batch={"columns": columns}, last=True)
    assert send(channel, "UploadDataset", request.SerializeToString())[0] is Code.RESOURCE_EXHAUSTED


def test_unread_watches_hold_nobody_up_and_are_limited(channel, client, numeric, endless):
    client.start(numeric, "y", "watched", **endless)
    stub, request = FlashStub(channel), job_pb2.JobRequest(name="watched")
    watches = [stub.WatchJob(request) for _ in range(limits.STREAMS)]
    try:
        for watch in watches:
            next(watch)
        with pytest.raises(LimitExceeded, match="open streams"):
            next(client.watch("watched"))
        assert client.stop("watched").state == "stopped"
        assert list(watches[0])[-1].state == job_pb2.JOB_STATE_STOPPED
    finally:
        for watch in watches:
            watch.cancel()
        with suppress(FlashError):
            client.delete("watched")


def test_uploads_at_once_are_limited(channel, client, daemon):
    release = threading.Event()

    def stalled():
        yield dataset_pb2.UploadDatasetRequest()
        release.wait()

    uploads = [FlashStub(channel).UploadDataset.future(stalled()) for _ in range(limits.UPLOADS)]
    try:
        while len(list(daemon.home.glob("tables/draft-*"))) < limits.UPLOADS:
            assert not any(upload.done() for upload in uploads)
        with pytest.raises(LimitExceeded, match="uploads at once"):
            client.add_dataset({"x": [1.0]})
    finally:
        release.set()
    assert {upload.code() for upload in uploads} == {Code.INVALID_ARGUMENT}  # none was marked last


def test_the_queue_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "RUNNING_JOBS", 0)
    scheduler = Scheduler(pytest.fail)
    for number in range(limits.QUEUED_JOBS):
        scheduler.check_room()
        scheduler.submit(Entry(Record(StoredJob(str(number), StoredState.QUEUED, "y", 0.0))))
    with pytest.raises(LimitExceeded, match="queued jobs"):
        scheduler.check_room()
