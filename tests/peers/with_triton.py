"""Reads {protocol, address, token, rows, table} as JSON, and prints tritonclient's answers."""

import json
import sys
from importlib import import_module

import numpy as np
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

given = json.load(sys.stdin)
triton = import_module(f"tritonclient.{given['protocol']}")
client = triton.InferenceServerClient(given["address"])
headers = {"authorization": f"Bearer {given['token']}"}


def infer(model, arrays, **options):
    inputs = []
    for name, array in arrays.items():
        inputs.append(triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)))
        inputs[-1].set_data_from_numpy(array)
    return client.infer(model, inputs, headers=headers, **options)


def refusal(call):
    try:
        call()
    except InferenceServerException as error:
        return error.status()


rows = {"input": np.array(given["rows"])}
table = {
    name: np.array(values, object if isinstance(values[0], str) else float)
    for name, values in given["table"].items()
}
as_json = {"as_json": True} if given["protocol"] == "grpc" else {}
metadata = client.get_model_metadata("numeric", headers=headers, **as_json)
upper = [triton.InferRequestedOutput("upper")]
towns = infer("towns", {"input": rows["input"][:, :2].copy()})
answers = {
    "live": client.is_server_live(headers) and client.is_server_ready(headers),
    "server": client.get_server_metadata(headers, **as_json)["name"],
    "ready": [client.is_model_ready(name, headers=headers) for name in ("numeric", "absent")],
    "inputs": [[each["name"], *map(int, each["shape"])] for each in metadata["inputs"]],
    "rows": infer("numeric", rows, model_version=metadata["versions"][-1]).as_numpy("prediction"),
    "upper": infer("numeric", rows, parameters={"interval": 0.9}, outputs=upper).as_numpy("upper"),
    "table": infer("mixed", table).as_numpy("prediction"),
    "towns": [
        [text.decode() for text in towns.as_numpy(name)] for name in ("prediction", "classes")
    ],
    "probabilities": towns.as_numpy("probabilities"),
    "absent": refusal(lambda: infer("absent", rows)),
    "without_token": refusal(client.get_server_metadata),
}
json.dump(answers, sys.stdout, default=np.ndarray.tolist)
