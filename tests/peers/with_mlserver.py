"""Reads {protocol, address, token, rows, table} as JSON, and prints MLServer's client's answers."""

import json
import sys

import grpc
import numpy as np
import pandas as pd
import requests
from mlserver.codecs import NumpyCodec, PandasCodec
from mlserver.grpc import converters, dataplane_pb2, dataplane_pb2_grpc
from mlserver.types import InferenceRequest, InferenceResponse, MetadataModelResponse

given = json.load(sys.stdin)
stub = dataplane_pb2_grpc.GRPCInferenceServiceStub(grpc.insecure_channel(given["address"]))
headers = [("authorization", f"Bearer {given['token']}")]


def over_grpc(model, request):
    message = converters.ModelInferRequestConverter.from_types(request, model, None)
    return converters.ModelInferResponseConverter.to_types(
        stub.ModelInfer(message, metadata=headers)
    )


def over_http(path, kind, request=None):
    """As MLServer's own examples call a server."""
    session = requests.Session()
    session.trust_env = False
    url, body = f"http://{given['address']}/v2/models/{path}", request and request.model_dump()
    answer = session.request("POST" if request else "GET", url, json=body, headers=dict(headers))
    return kind.model_validate_json(answer.content)


def infer(model, request):
    is_http = given["protocol"] == "http"
    response = (
        over_http(f"{model}/infer", InferenceResponse, request)
        if is_http
        else over_grpc(model, request)
    )
    return NumpyCodec.decode_output(response.outputs[0]).ravel().tolist()


if given["protocol"] == "http":
    metadata = over_http("mixed", MetadataModelResponse)
else:
    metadata = converters.ModelMetadataResponseConverter.to_types(
        stub.ModelMetadata(dataplane_pb2.ModelMetadataRequest(name="mixed"), metadata=headers)
    )
rows = InferenceRequest(inputs=[NumpyCodec.encode_input("input", np.array(given["rows"]))])
answers = {
    "inputs": [tensor.name for tensor in metadata.inputs],
    "rows": infer("numeric", rows),
    "table": infer(
        "mixed",
        PandasCodec.encode_request(
            pd.DataFrame(given["table"]), use_bytes=given["protocol"] == "grpc"
        ),
    ),
}
json.dump(answers, sys.stdout)
