"""The Open Inference Protocol over gRPC, as Triton's and MLServer's clients speak it.

Its stubs clash with those clients' own in one process, so only the daemon imports this module.
"""

from functools import partial

import numpy as np
from open_inference.grpc import protocol

from flashctl.errors import InvalidInput
from flashctl.wire import extend
from flashd.daemon import inference
from flashd.daemon.core import Core
from flashd.daemon.tasks import by_size
from flashd.daemon.tensors import Tensor, datatype_of, raw_content

SERVICE = protocol.DESCRIPTOR.services_by_name["GRPCInferenceService"]

_TYPED_FIELDS = {
    **{f"INT{bits}": "int_contents" for bits in (8, 16, 32)},
    **{f"UINT{bits}": "uint_contents" for bits in (8, 16, 32)},
    **{
        each: f"{each.lower()}_contents"
        for each in ("BOOL", "INT64", "UINT64", "FP32", "FP64", "BYTES")
    },
    "FP16": "fp32_contents",
}


class InferenceService:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def ServerLive(self, request: protocol.ServerLiveRequest) -> protocol.ServerLiveResponse:
        return protocol.ServerLiveResponse(live=True)

    async def ServerReady(
        self, request: protocol.ServerReadyRequest
    ) -> protocol.ServerReadyResponse:
        return protocol.ServerReadyResponse(ready=True)

    async def ServerMetadata(
        self, request: protocol.ServerMetadataRequest
    ) -> protocol.ServerMetadataResponse:
        return protocol.ServerMetadataResponse(name="flashd", version=self._core.version)

    async def ModelReady(self, request: protocol.ModelReadyRequest) -> protocol.ModelReadyResponse:
        ready = await inference.is_ready(self._core, request.name, request.version)
        return protocol.ModelReadyResponse(ready=ready)

    async def ModelMetadata(
        self, request: protocol.ModelMetadataRequest
    ) -> protocol.ModelMetadataResponse:
        fields = await inference.metadata(self._core, request.name, request.version)
        return protocol.ModelMetadataResponse(**fields)

    async def ModelInfer(self, request: protocol.ModelInferRequest) -> protocol.ModelInferResponse:
        name = request.model_name
        parameters = {
            key: next((value for _, value in each.ListFields()), None)
            for key, each in request.parameters.items()
        }
        caller = await inference.begin(self._core, name, request.model_version, parameters)
        wanted = [each.name for each in request.outputs]
        answer = await inference.infer(caller, partial(_inputs, request), wanted)
        response = protocol.ModelInferResponse(
            model_name=name, model_version=str(answer.version), id=request.id
        )
        for key, count in answer.parameters.items():
            response.parameters[key].int64_param = count
        for output, values in answer.outputs.items():
            # Answer in kind: tritonclient sends and reads raw bytes only.
            await by_size(_write, response, output, bool(request.raw_input_contents), values)
        return response


def _inputs(request: protocol.ModelInferRequest) -> list[Tensor]:
    tensors, raws = request.inputs, request.raw_input_contents
    if raws and len(raws) != len(tensors):
        raise InvalidInput(f"there are {len(tensors)} inputs, but {len(raws)} raw contents")
    contents = raws or (getattr(t.contents, _TYPED_FIELDS.get(t.datatype, ""), ()) for t in tensors)
    return [
        Tensor(each.name, each.datatype, each.shape[:], content)
        for each, content in zip(tensors, contents, strict=True)
    ]


def _write(response: protocol.ModelInferResponse, name: str, raw: bool, values: np.ndarray) -> None:
    tensor = response.outputs.add(name=name, datatype=datatype_of(values), shape=values.shape)
    if raw:
        response.raw_output_contents.append(raw_content(values))
    elif values.dtype == object:
        tensor.contents.bytes_contents.extend(text.encode() for text in values)
    else:
        extend(getattr(tensor.contents, _TYPED_FIELDS[tensor.datatype]), values.ravel())
