"""The Open Inference Protocol's meaning, which its gRPC and REST forms share."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from flashctl.errors import InvalidInput, NotFound, WrongState
from flashctl.table import Kind
from flashd.daemon.core import Core
from flashd.daemon.predictor import Caller
from flashd.daemon.tasks import by_size
from flashd.daemon.tensors import WHOLE_TABLE, Tensor, read_inputs
from flashd.model.model import Choice

_ON_REQUEST = "unfamiliar"  # an output that clients which read them all would not expect


class Answer(NamedTuple):
    version: int
    outputs: dict[str, np.ndarray]
    parameters: dict[str, int]


async def is_ready(core: Core, name: str, version: str) -> bool:
    try:
        await core.versions.get(name, _version(version))
    except NotFound, WrongState:
        return False
    return True


async def metadata(core: Core, name: str, version: str) -> dict[str, Any]:
    """It has no `properties`: MLServer's client fails on them."""
    model = await core.models.describe(name, _version(version))
    inputs = [_tensor(WHOLE_TABLE, False, -1, len(model.inputs))]
    if any(column.kind == Kind.TEXT for column in model.inputs):
        inputs = [_tensor(each.name, each.kind == Kind.TEXT, -1) for each in model.inputs]
    is_text = bool(model.classes) and not model.classes_are_numbers
    outputs = [_tensor("prediction", is_text, -1, *[len(model.targets)] * bool(model.targets[1:]))]
    if count := len(model.classes):
        outputs += [_tensor("probabilities", False, -1, count), _tensor("classes", is_text, count)]
    versions = [str(each.version) for each in await core.versions.list(name)]
    return {
        "name": name,
        "versions": versions,
        "platform": "flash",
        "inputs": inputs,
        "outputs": outputs,
    }


def choices_of(version: str, parameters: Mapping[str, Any]) -> tuple[int, Choice]:
    best = bool(parameter(parameters, "best", _truth))
    return _version(version), Choice(parameter(parameters, "max_size", int), best)


async def begin(core: Core, name: str, version: str, parameters: Mapping[str, Any]) -> Caller:
    interval = parameter(parameters, "interval", float)
    return await core.predictor.begin(name, *choices_of(version, parameters), interval)


async def infer(
    caller: Caller, inputs: Callable[[], Sequence[Tensor]], wanted: Sequence[str]
) -> Answer:
    """With no outputs `wanted`, it gives the usual ones."""
    with closing(caller):
        answer = await caller.predict(await by_size(lambda: read_inputs(inputs(), caller.columns)))
    offered = {
        "prediction": answer.values,
        "lower": answer.lower,
        "upper": answer.upper,
        "probabilities": answer.probabilities,
        "classes": answer.classes,
    }
    outputs = {name: values for name, values in offered.items() if values is not None}
    if _ON_REQUEST in wanted:
        outputs[_ON_REQUEST] = np.isin(np.arange(len(answer)), list(answer.unfamiliar))
    if unknown := [name for name in wanted if name not in outputs]:
        known = ", ".join(dict.fromkeys([*outputs, _ON_REQUEST]))
        raise InvalidInput(f"there is no output {unknown[0]!r}, only {known}")
    count = {"unfamiliar_rows": len(answer.unfamiliar)} if answer.unfamiliar else {}
    return Answer(answer.model_version, {name: outputs[name] for name in wanted or outputs}, count)


def _truth(text: str) -> bool:
    return bool(("false", "true", "0", "1").index(text.lower()) % 2)


def _tensor(name: str, is_text: bool, *shape: int) -> dict[str, Any]:
    return {"name": name, "datatype": "BYTES" if is_text else "FP64", "shape": shape}


def _version(text: str) -> int:
    if text and not (len(text) < 19 and text.isdecimal() and int(text)):
        raise NotFound(f"there is no version {text!r}: versions are whole numbers from 1")
    return int(text or 0)


def parameter(parameters: Mapping[str, Any], name: str, kind: Callable[[str], Any]) -> Any:
    """As a number or as text, since not every client can send a fraction."""
    if name not in parameters:
        return None
    try:
        return kind(str(parameters[name]))
    except ValueError:
        raise InvalidInput(f"the parameter {name} cannot be {parameters[name]!r}") from None
