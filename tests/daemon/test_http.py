"""The HTTP server: both routes, who is let in, and malformed requests."""

import gzip
import json
import socket
import subprocess
from http.client import HTTPConnection

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openapi_spec_validator import validate

from flashctl import limits
from flashctl.table import Column, Kind, Reading, Table

TOKEN = {"Authorization": "Bearer pre-s3cret"}
RECORD = {"a": 1.5, "b": 2, "c": 2.5}
TENSOR = {"name": "input", "datatype": "FP64", "shape": [1, 3], "data": [1.5, 2, 2.5]}
RECORDS, INFER = "/v1/models/numeric/predict", "/v2/models/numeric/infer"
LENGTH = "Inference-Header-Content-Length"


def ask(address, path, body=None, headers=TOKEN):
    connection = HTTPConnection(address)
    content = body if body is None or isinstance(body, bytes) else json.dumps(body)
    connection.request("GET" if body is None else "POST", path, content, headers)
    response = connection.getresponse()
    answer = json.loads(response.read())
    connection.close()
    assert response.headers["Content-Type"] == "application/json"
    assert not response.headers["Access-Control-Allow-Origin"]
    return response.status, answer


def test_curl(guarded):
    expected = guarded.client.predict("numeric", RECORD, interval=0.9)
    command = ["curl", "-sf", "--noproxy", "*", "-H", "Authorization: Bearer pre-s3cret", "-d"]

    def curl(body, path):
        return json.loads(
            subprocess.check_output([*command, json.dumps(body), guarded.http + path])
        )

    assert curl(RECORD, f"{RECORDS}?interval=0.9") == {
        "prediction": expected.values[0],
        "lower": expected.lower[0],
        "upper": expected.upper[0],
        "model_version": 1,
        "unfamiliar": [],
    }
    assert curl({"id": "7", "inputs": [TENSOR | {"data": [TENSOR["data"]]}]}, INFER) == {
        "id": "7",
        "model_name": "numeric",
        "model_version": "1",
        "outputs": [
            {"name": "prediction", "datatype": "FP64", "shape": [1], "data": [expected.values[0]]}
        ],
    }


def test_records_are_read_as_every_route_reads_them(guarded):
    records = [{"Town": "SÜD", "a": "1.5", "note": [1]}, {"Town": "west", "a": 1e6}, {"a": None}]
    table = {"town": ["süd", "west", None], "a": [1.5, 1e6, np.nan]}
    _, answers = ask(guarded.http, "/v1/models/mixed/versions/1/predict", records)
    assert [each["prediction"] for each in answers] == guarded.client.predict(
        "mixed", table
    ).values.tolist()
    assert [each["unfamiliar"] for each in answers] == [[], ["a", "town"], []]
    assert ask(guarded.http, RECORDS, []) == (200, [])

    _, answer = ask(guarded.http, "/v1/models/towns/predict", {"a": 2, "y": 9})
    expected = guarded.client.predict("towns", {"a": 2, "y": 9})
    assert answer["prediction"] == "süd"
    assert answer["probabilities"] == dict(
        zip(expected.classes, expected.probabilities[0], strict=True)
    )

    zipped = gzip.compress(json.dumps([RECORD] * 3000).encode())
    assert len(ask(guarded.http, RECORDS, zipped, TOKEN | {"Content-Encoding": "gzip"})[1]) == 3000


def test_tensors_with_gaps_and_unfamiliar_rows(guarded):
    tensor = TENSOR | {"shape": [2, 3], "data": [[1.5, None, 2], [1.5, 2, -9]]}
    _, answer = ask(guarded.http, INFER, {"inputs": [tensor], "outputs": [{"name": "unfamiliar"}]})
    assert answer["outputs"][0]["data"] == [False, True]
    assert answer["parameters"] == {"unfamiliar_rows": 1}


def test_the_openapi_document_is_valid_and_lists_working_routes(guarded):
    _, document = ask(guarded.http, "/openapi.json")
    validate(document)
    assert len(document["paths"]) == 16
    for path, operations in document["paths"].items():
        body = None if "get" in operations else RECORD if "/v1/" in path else {"inputs": [TENSOR]}
        own = path.format(name="numeric", version=1)
        is_shown = "effects" in path  # which tell what the model is, as its formulas do
        assert ask(guarded.http, own, body)[0] == (403 if is_shown else 200)
        assert ask(guarded.http, own, body, {"Authorization": "Bearer full-s3cret"})[0] == 200
        is_open = not next(iter(operations.values()))["security"]
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert ask(guarded.http, own, body, headers)[0] == (200 if is_open else 401)
        assert is_open == ("health" in path)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.org"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.example.org:80"},
        {"Host": "127.0.0.1.example.org"},
    ],
)
def test_a_web_page_is_refused(guarded, headers):
    assert ask(guarded.http, RECORDS, RECORD, TOKEN | headers)[0] == 403
    assert ask(guarded.client.daemon().metrics, "/metrics", None, headers)[0] == 403
    for host in ("localhost", "LOCALHOST:81", "[::1]", "[::1]:81"):
        assert ask(guarded.http, RECORDS, RECORD, TOKEN | {"Host": host})[0] == 200


@pytest.mark.parametrize(
    ("path", "body", "headers", "status", "cause"),
    [
        (RECORDS, b"{", {}, 400, "truncated"),
        (RECORDS, b'{"a": NaN}', {}, 400, "malformed"),
        (RECORDS, b'{"a": "\xff"}', {}, 400, "send an object"),
        (RECORDS, b'{"a":' + b"[" * 100_000, {}, 400, "send an object"),
        (RECORDS, [[1, 2, 3]], {}, 400, "send an object"),
        (RECORDS, {"a": 1}, {}, 400, "no column named 'b', 'c'"),
        (RECORDS, RECORD | {"a": [1]}, {}, 400, "'a' must be a number"),
        (RECORDS, RECORD | {"a": "much"}, {}, 400, "held numbers"),
        (RECORDS, b"plain", {"Content-Encoding": "gzip"}, 400, "encoding"),
        (RECORDS, b"", {"Content-Length": str(limits.JSON_BYTES + 1)}, 413, "limit"),
        (f"{RECORDS}?interval=2", RECORD, {}, 400, "between 0 and 1"),
        (f"{RECORDS}?intreval=0.9", RECORD, {}, 400, "no parameter 'intreval'"),
        ("/v1/models/absent/predict", RECORD, {}, 404, "no job or model"),
        ("/v1/models/numeric/versions/9/predict", RECORD, {}, 404, "no version 9"),
        ("/v3", None, {}, 404, "openapi.json"),
        (RECORDS, None, {}, 405, "openapi.json"),
        (INFER, {}, {}, 400, "inputs"),
        (INFER, {"inputs": []}, {}, 400, "no columns"),
        (INFER, {"inputs": [TENSOR | {"shape": [2**62, 3]}]}, {}, 400, "its shape needs"),
        (INFER, {"inputs": [TENSOR | {"shape": [-1, 3]}]}, {}, 400, "shape"),
        (INFER, {"inputs": [TENSOR | {"data": ["a", "b", "c"]}]}, {}, 400, "not valid FP64"),
        (INFER, {"inputs": [TENSOR | {"datatype": "FP8"}]}, {}, 400, "unknown datatype"),
        (INFER, {"inputs": [TENSOR], "outputs": [{"name": "z"}]}, {}, 400, "no output 'z'"),
        (
            INFER,
            {"inputs": [TENSOR | {"parameters": {"binary_data_size": 24}}]},
            {},
            400,
            "claim 24",
        ),
        (INFER, {"inputs": [TENSOR]}, {LENGTH: "9999"}, 400, LENGTH),
        (INFER, {"inputs": [TENSOR]}, {LENGTH: "-1"}, 400, LENGTH),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_malformed_request_is_told_its_cause(guarded, path, body, headers, status, cause):
    found, answer = ask(guarded.http, path, body, TOKEN | headers)
    assert (found, cause in answer["error"]) == (status, True), answer


CELLS = (
    st.none()
    | st.booleans()
    | st.integers(-(2**70), 2**70)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=4)
)
JSON = st.recursive(CELLS, lambda inner: st.lists(inner, max_size=4), max_leaves=6)
ANY_RECORD = st.fixed_dictionaries({"a": JSON, "b": CELLS, "c": CELLS, "town": CELLS})
ANY_TENSOR = st.fixed_dictionaries(
    {
        "name": st.sampled_from(["input", "a", "town"]),
        "datatype": st.sampled_from(["FP32", "BYTES", "BOOL", "INT64"]),
        "shape": st.lists(st.integers(0, 3), max_size=3),
        "data": JSON,
    }
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from(["numeric", "mixed"]),
    st.lists(ANY_RECORD, max_size=3),
    st.lists(ANY_TENSOR, max_size=2),
)
def test_no_request_is_a_surprise(guarded, name, records, inputs):
    assert ask(guarded.http, f"/v1/models/{name}/predict", records)[0] in (200, 400)
    assert ask(guarded.http, f"/v2/models/{name}/infer", {"inputs": inputs})[0] in (200, 400)


def test_what_is_not_http_leaves_no_trace(guarded):
    host, port = guarded.http.split(":")
    head = (
        b"POST "
        + RECORDS.encode()
        + b" HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer pre-s3cret\r\n"
    )
    for junk in (
        b"\x16\x03\x01\x00\xff" * 9,
        head + b"Content-Length: 99\r\n\r\n{",
        head + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n",
    ):
        with socket.create_connection((host, int(port))) as raw:
            raw.sendall(junk)
    assert ask(guarded.http, RECORDS, RECORD)[0] == 200
    assert not {"Traceback", "unexpected"} & {*guarded.log.read_text().split()}


def test_a_record_means_the_same_whatever_records_come_with_it(guarded):
    x = np.linspace(1, 3000, 50)
    columns = Column("x", Kind.NUMBER, x, (), Reading(",", True)), Column("y", Kind.NUMBER, 2 * x)
    guarded.client.train(Table(columns), "y", "commas", max_instances=1)
    records = [{"x": 1.234}, {"X": 1.234}, {"x": "1.234"}]
    _, answers = ask(guarded.http, "/v1/models/commas/predict", records)
    guarded.client.delete("commas")
    assert [each["prediction"] for each in answers] == pytest.approx([2.468, 2.468, 2468])
