"""Reads {address, token, rows, table} as JSON, and prints what MLServer's client gets for them."""

import json
import sys

import grpc
import numpy as np
import pandas as pd
from mlserver.codecs import NumpyCodec, PandasCodec
from mlserver.grpc import converters, dataplane_pb2, dataplane_pb2_grpc
from mlserver.types import InferenceRequest

given = json.load(sys.stdin)
stub = dataplane_pb2_grpc.GRPCInferenceServiceStub(grpc.insecure_channel(given["address"]))
headers = [("authorization", f"Bearer {given['token']}")]


def infer(model, request):
    message = converters.ModelInferRequestConverter.from_types(request, model, None)
    response = converters.ModelInferResponseConverter.to_types(
        stub.ModelInfer(message, metadata=headers)
    )
    return NumpyCodec.decode_output(response.outputs[0]).ravel().tolist()


metadata = converters.ModelMetadataResponseConverter.to_types(
    stub.ModelMetadata(dataplane_pb2.ModelMetadataRequest(name="mixed"), metadata=headers)
)
rows = InferenceRequest(inputs=[NumpyCodec.encode_input("input", np.array(given["rows"]))])
answers = {
    "inputs": [tensor.name for tensor in metadata.inputs],
    "rows": infer("numeric", rows),
    "table": infer("mixed", PandasCodec.encode_request(pd.DataFrame(given["table"]))),
}
json.dump(answers, sys.stdout)
