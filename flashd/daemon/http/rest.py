"""The Open Inference Protocol's REST form, with Triton's extension for binary tensors."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

import msgspec
import numpy as np
import simdjson
from aiohttp import web
from msgspec import Meta, Raw, Struct, field

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashd.daemon import inference
from flashd.daemon.core import Core
from flashd.daemon.http.site import as_json, body_of, encoded, parsed
from flashd.daemon.tasks import by_size
from flashd.daemon.tensors import Tensor, datatype_of, raw_content

JSON_LENGTH = "Inference-Header-Content-Length"  # where the JSON ends, if tensors follow it

_Size = Annotated[int, Meta(ge=0)]
_Cell = float | bool | None


class InputParameters(Struct):
    binary_data_size: _Size | None = None


class Input(Struct):
    """`data` is flat or nested by rows. A missing cell is null."""

    name: str
    datatype: str
    shape: list[_Size]
    data: Raw = field(default_factory=lambda: Raw(b"[]"))
    parameters: InputParameters | None = None


class OutputParameters(Struct):
    binary_data: bool | None = None


class WantedOutput(Struct):
    name: str
    parameters: OutputParameters | None = None


class InferRequest(Struct):
    """The parameters are interval, best, max_size and binary_data_output."""

    inputs: list[Input]
    id: str | None = None
    parameters: dict[str, Any] | None = None
    outputs: list[WantedOutput] | None = None


class Output(Struct, omit_defaults=True):
    name: str
    datatype: str
    shape: list[int]
    data: list[float | str | bool] | None = None
    parameters: InputParameters | None = None


class InferResponse(Struct, omit_defaults=True):
    model_name: str
    model_version: str
    outputs: list[Output]
    id: str | None = None
    parameters: dict[str, int] | None = None


class Rest:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def live(self, request: web.Request) -> web.Response:
        return as_json({"live": True})

    async def ready(self, request: web.Request) -> web.Response:
        return as_json({"ready": True})

    async def server_metadata(self, request: web.Request) -> web.Response:
        return as_json(
            {"name": "flashd", "version": self._core.version, "extensions": ["binary_tensor_data"]}
        )

    async def model_ready(self, request: web.Request) -> web.Response:
        name, version = model_of(request)
        ready = await inference.is_ready(self._core, name, version)
        return as_json({"name": name, "ready": ready}, 200 if ready else 404)

    async def model_metadata(self, request: web.Request) -> web.Response:
        return as_json(await inference.metadata(self._core, *model_of(request)))

    async def infer(self, request: web.Request) -> web.Response:
        stated = request.headers.get(JSON_LENGTH)
        body = memoryview(
            await body_of(request, limits.MESSAGE_BYTES if stated else limits.JSON_BYTES)
        )
        end = _json_length(stated, len(body))
        asked: InferRequest = await by_size(
            parsed, body[:end], InferRequest, "the request is not an inference request"
        )
        name, version = model_of(request)
        caller = await inference.begin(self._core, name, version, asked.parameters or {})
        inputs = partial(_tensors, asked, body[end:])
        answer = await inference.infer(caller, inputs, [each.name for each in asked.outputs or ()])
        return await by_size(_response, name, asked, answer)


def model_of(request: web.Request) -> tuple[str, str]:
    return request.match_info["name"], request.match_info.get("version", "")


def _json_length(stated: str | None, size: int) -> int:
    if stated is None:
        return size
    if not (stated.isdecimal() and len(stated) < 19 and int(stated) <= size):
        raise InvalidInput(f"{JSON_LENGTH} must be a length within the body's {size:,} bytes")
    if int(stated) > limits.JSON_BYTES:
        raise LimitExceeded(f"the request's JSON is over the limit of {limits.JSON_BYTES:,} bytes")
    return int(stated)


def _tensors(asked: InferRequest, binary: memoryview) -> list[Tensor]:
    tensors, end = [], 0
    for each in asked.inputs:
        size = each.parameters.binary_data_size if each.parameters else None
        content = _elements(each) if size is None else binary[end : (end := end + size)]
        tensors.append(Tensor(each.name, each.datatype, each.shape, content))
    if end != len(binary):
        raise InvalidInput(
            f"the inputs claim {end:,} binary bytes, and {len(binary):,} follow the JSON"
        )
    return tensors


def _elements(tensor: Input) -> list[str] | np.ndarray:
    what = f"input {tensor.name!r} is not valid {tensor.datatype}"
    if tensor.datatype == "BYTES":
        texts = parsed(tensor.data, list[str | list[str | None] | None], what)
        return [each or "" for each in _flat(texts)]
    with suppress(TypeError, ValueError, RuntimeError):  # plain numbers need no Python objects
        if isinstance(numbers := simdjson.Parser().parse(bytes(tensor.data)), simdjson.Array):
            return np.frombuffer(numbers.as_buffer(of_type="d"))
    return np.array(list(_flat(parsed(tensor.data, list[_Cell | list[_Cell]], what))), np.float64)


def _flat(cells: list[Any]) -> Iterator[Any]:
    for each in cells:
        yield from each if isinstance(each, list) else (each,)


def _response(name: str, asked: InferRequest, answer: inference.Answer) -> web.Response:
    all_binary = (asked.parameters or {}).get("binary_data_output") is True
    wishes = {
        each.name: each.parameters.binary_data for each in asked.outputs or () if each.parameters
    }
    outputs, binaries = [], []
    for key, values in answer.outputs.items():
        outputs.append(output := Output(key, datatype_of(values), list(values.shape)))
        if all_binary if wishes.get(key) is None else wishes[key]:
            binaries.append(raw_content(values))
            output.parameters = InputParameters(len(binaries[-1]))
        else:
            output.data = values.ravel().tolist()
    head = msgspec.json.encode(
        InferResponse(name, str(answer.version), outputs, asked.id, answer.parameters or None)
    )
    if not binaries:
        return encoded(head)
    headers = {"Content-Type": "application/octet-stream", JSON_LENGTH: str(len(head))}
    return encoded(b"".join([head, *binaries]), headers=headers)
