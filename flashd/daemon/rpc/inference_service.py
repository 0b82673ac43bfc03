"""The Open Inference Protocol, as Triton's and MLServer's clients speak it.

Its stubs clash with those clients' own in one process, so only the daemon imports this module.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from open_inference.grpc import protocol

from flashctl.errors import InvalidInput, NotFound, WrongState
from flashctl.table import Kind
from flashd.daemon.core import Core
from flashd.daemon.rpc.routing import by_size
from flashd.daemon.rpc.tensors import WHOLE_TABLE, read_inputs, write_output
from flashd.model.model import Choice

SERVICE = protocol.DESCRIPTOR.services_by_name["GRPCInferenceService"]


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
        try:
            await self._core.versions.get(request.name, _version(request.version))
        except (NotFound, WrongState):
            return protocol.ModelReadyResponse(ready=False)
        return protocol.ModelReadyResponse(ready=True)

    async def ModelMetadata(
        self, request: protocol.ModelMetadataRequest
    ) -> protocol.ModelMetadataResponse:
        model = await self._core.models.describe(request.name, _version(request.version))
        versions = [str(each.version) for each in await self._core.versions.list(request.name)]
        # `properties` stays empty: MLServer's client fails on it.
        response = protocol.ModelMetadataResponse(
            name=model.name, versions=versions, platform="flash"
        )
        if any(column.kind == Kind.TEXT for column in model.inputs):
            for column in model.inputs:
                datatype = "BYTES" if column.kind == Kind.TEXT else "FP64"
                response.inputs.add(name=column.name, datatype=datatype, shape=[-1])
        else:
            response.inputs.add(name=WHOLE_TABLE, datatype="FP64", shape=[-1, len(model.inputs)])
        datatype = "BYTES" if model.classes and not model.classes_are_numbers else "FP64"
        shape = [-1, len(model.targets)] if model.targets[1:] else [-1]
        response.outputs.add(name="prediction", datatype=datatype, shape=shape)
        if count := len(model.classes):
            response.outputs.add(name="probabilities", datatype="FP64", shape=[-1, count])
            response.outputs.add(name="classes", datatype=datatype, shape=[count])
        return response

    async def ModelInfer(self, request: protocol.ModelInferRequest) -> protocol.ModelInferResponse:
        name, parameters = request.model_name, request.parameters
        caller = await self._core.predictor.begin(
            name,
            _version(request.model_version),
            Choice(
                _parameter(parameters, "max_size", int),
                bool(_parameter(parameters, "best", _truth)),
            ),
            _parameter(parameters, "interval", float),
        )
        answer = await caller.predict(await by_size(read_inputs, request, caller.columns))
        offered = {
            "prediction": answer.values,
            "lower": answer.lower,
            "upper": answer.upper,
            "probabilities": answer.probabilities,
            "classes": answer.classes,
        }
        outputs = {name: values for name, values in offered.items() if values is not None}
        response = protocol.ModelInferResponse(
            model_name=name, model_version=str(answer.model_version), id=request.id
        )
        for output in dict.fromkeys(wanted.name for wanted in request.outputs) or outputs:
            if output not in outputs:
                raise InvalidInput(f"there is no output {output!r}, only {', '.join(outputs)}")
            # Answer in kind: tritonclient sends and reads raw bytes only.
            write = partial(write_output, response, output, bool(request.raw_input_contents))
            await by_size(write, outputs[output])
        return response


def _version(text: str) -> int:
    if text and not (len(text) < 19 and text.isdecimal() and int(text)):
        raise NotFound(f"there is no version {text!r}: versions are whole numbers from 1")
    return int(text or 0)


def _truth(text: str) -> bool:
    return bool(("false", "true", "0", "1").index(text.lower()) % 2)


def _parameter(parameters: Any, name: str, kind: Callable[[str], Any]) -> Any:
    """As a number or as text, since not every client can send a fraction."""
    if name not in parameters:
        return None
    given = next((value for _, value in parameters[name].ListFields()), None)
    try:
        return kind(str(given))
    except ValueError:
        raise InvalidInput(f"the parameter {name} cannot be {given!r}") from None
