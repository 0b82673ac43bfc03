"""Serving over loopback TCP, beside an empty grpc.aio handler and MLServer with LightGBM.

    tests/peers/install && python -m benchmarks.serving

Every server gets requests that are already serialised, from the same blocking client.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import grpc
import lightgbm
import numpy as np
from msgspec.json import encode
from open_inference.grpc.protocol import ModelInferRequest

from benchmarks.process import Daemon
from benchmarks.serving_peers import MLSERVER, empty_server, mlserver
from flashctl.address import MESSAGE_OPTIONS
from flashctl.v1.model_pb2 import PredictRequest
from flashd.model.drift import Recent
from flashd.model.model import Model

NAME, COLUMNS = "served", 90
INFER = "/inference.GRPCInferenceService/ModelInfer"


def generated(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, COLUMNS)).astype(np.float32)
    y = x[:, :30] @ rng.normal(size=30) + (x[:, 30:45] * x[:, 45:60]).sum(1)
    y += np.abs(x[:, 60:70]).sum(1) + rng.normal(0, 2, rows)
    return x, y


def caller(address, method, request):
    channel = grpc.insecure_channel(address, [*MESSAGE_OPTIONS, ("grpc.enable_http_proxy", 0)])
    return partial(channel.unary_unary(method), request.SerializeToString())


def http_caller(address, path, body, headers=()):
    connection = HTTPConnection(address)

    def call():
        connection.request(
            "POST", path, body, {"Content-Type": "application/json", **dict(headers)}
        )
        response = connection.getresponse()
        answer = response.read()
        assert response.status == 200, answer

    return call


def http_callers(address, rows):
    """With a tensor in JSON, which MLServer takes too; with a binary one; and with records."""
    path = f"/v2/models/{NAME}/infer"
    tensor = {"name": "input", "datatype": "FP32", "shape": rows.shape}
    cells = rows.astype(str).astype(float)  # with the digits that a float32 has
    head = encode(
        {
            "inputs": [tensor | {"parameters": {"binary_data_size": rows.nbytes}}],
            "parameters": {"binary_data_output": True},
        }
    )
    records = [{f"x{at}": cell for at, cell in enumerate(row)} for row in cells.tolist()]
    return [
        http_caller(address, path, encode({"inputs": [tensor | {"data": cells.ravel().tolist()}]})),
        http_caller(
            address, path, head + rows.tobytes(), {"Inference-Header-Content-Length": len(head)}
        ),
        http_caller(address, f"/v1/models/{NAME}/predict", encode(records)),
    ]


def infer_request(rows, raw=True):
    request = ModelInferRequest(model_name=NAME)
    tensor = request.inputs.add(name="input", datatype="FP32", shape=rows.shape)
    if raw:
        request.raw_input_contents.append(rows.tobytes())
    else:
        tensor.contents.fp32_contents.extend(rows.ravel().tolist())
    return request


def latencies(callers, calls, pause=0.0):
    """Seconds [caller, call]. The callers take turns, so that all meet the same conditions."""
    taken = [[] for _ in callers]
    for _ in range(10):
        for call, times in zip(callers, taken, strict=True):
            call()
            for _ in range(-(-calls // 10)):
                began = time.perf_counter()
                call()
                times.append(time.perf_counter() - began)
                if pause:
                    time.sleep(pause)
    return np.array(taken)


def report(what, ours, theirs, unit="ms", scale=1e3):
    figures = " | ".join(f"{figure * scale:.3g} {unit}" for figure in (ours, theirs))
    print(f"| {what} | {figures} | {ours / theirs:.3g} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=50_000, help="to train on")
    parser.add_argument("--budget", type=float, default=20, help="seconds of training")
    parser.add_argument("--calls", type=int, default=5000)
    given = parser.parse_args()
    x, y = generated(given.rows)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        options = (
            "--device",
            "auto",
            "--listen",
            "127.0.0.1:0",
            "--http",
            "127.0.0.1:0",
            "--no-auth",
        )
        client = stack.enter_context(Daemon(folder, *options)).client
        address, http, target = client.daemon().listen, client.daemon().http, f"x{COLUMNS}"
        dataset = client.add_dataset(np.column_stack([x, y]))
        client.train(dataset, target, NAME, time_budget=given.budget)
        print(f"The model has {Model.from_json(client.export_model(NAME)).nodes:,} nodes.\n")
        print("| Measure | Flash | Beside it | Ratio |\n|---|---|---|---|")

        matrix = {"columns": COLUMNS, "raw_float32": x[0].tobytes()}
        request = PredictRequest(name=NAME, raw=True, matrix=matrix)
        one_row = caller(address, "/flash.v1.Flash/Predict", request)
        callers = [one_row, caller(address, INFER, infer_request(x[:1]))]
        for loop in ("asyncio", "uvloop"):  # Python's own event loop, and the one that flashd uses
            callers.append(caller(stack.enter_context(empty_server(loop)), "/empty/Call", request))
        own, standard, nothing, on_uvloop = np.median(latencies(callers, given.calls), axis=1)
        report("One row, median, flash.v1; an empty handler", own, nothing)
        report("One row, median, Open Inference; an empty handler", standard, nothing)
        report("One row, median, flash.v1; an empty handler on uvloop", own, on_uvloop)

        # Calls that come back to back would keep a core from the job, and hide its effect.
        paced = partial(
            latencies, [one_row, http_callers(http, x[:1])[2]], given.calls, pause=0.001
        )
        idle = np.percentile(paced(), 99, axis=1)
        for preset, more in (("auto", {}), ("corr", {"generations": 100_000})):
            busy = client.start(dataset, target, preset=preset, **more).name
            next(job for job in client.watch(busy) if job.generations)
            loaded = np.percentile(paced(), 99, axis=1)
            assert not client.status(busy).ended, "the job ended too soon: give more --rows"
            for route, *pair in zip(("gRPC", "HTTP"), loaded, idle, strict=True):
                report(f"One row, {route}, 99th percentile, while `{preset}` trains; idle", *pair)
            client.delete(busy)

        if not MLSERVER.exists():
            raise SystemExit("MLServer is not installed: run tests/peers/install")
        booster = lightgbm.LGBMRegressor(verbose=-1).fit(x, y).booster_
        peer, peer_http = stack.enter_context(mlserver(folder / "mlserver", NAME, booster))
        batch = np.resize(x, (10_000, COLUMNS))
        callers = [
            caller(server, INFER, infer_request(batch, raw))
            for server in (address, peer)
            for raw in (True, False)
        ]
        raw, typed, *peers = len(batch) / np.median(latencies(callers, given.calls // 200 + 1), 1)
        for what, ours in (("raw", raw), ("typed", typed)):
            what = f"10,000 x 90, {what}; MLServer at the better of the two"
            report(what, ours, max(peers), "M rows/s", 1e-6)

        forms = ("a JSON tensor", "a binary tensor", "records")
        callers = [*http_callers(http, x[:1]), http_callers(peer_http, x[:1])[0]]
        *own, theirs = np.median(latencies(callers, given.calls // 3), axis=1)
        for form, ours in zip(forms, own, strict=True):
            report(f"HTTP, one row as {form}, median; MLServer", ours, theirs)
        callers = [*http_callers(http, batch), http_callers(peer_http, batch)[0]]
        *own, theirs = len(batch) / np.median(latencies(callers, given.calls // 200 + 1), axis=1)
        for form, ours in zip(forms, own, strict=True):
            report(f"HTTP, 10,000 x 90 as {form}; MLServer", ours, theirs, "M rows/s", 1e-6)

        model = Model.from_json(client.export_model(NAME))
        for rows, call in ((x[:1], one_row), (batch, caller(address, INFER, infer_request(batch)))):
            recent = Recent(model)
            ways = [
                partial(model.predict, rows),
                lambda r=rows, w=recent: w.add(model.surveyed(r).sighting),
                call,
            ]
            plain, watched, whole = np.quantile(
                latencies(ways, 20 + given.calls // len(rows)), 0.25, axis=1
            )
            report(
                f"Checking {len(rows):,} x 90 for drift and range; the call", watched - plain, whole
            )


if __name__ == "__main__":
    main()
