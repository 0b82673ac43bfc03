"""Answers for plain JSON records: one object in and one out, or a list of each."""

from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from itertools import zip_longest
from operator import itemgetter
from typing import Any

import numpy as np
from aiohttp import web
from msgspec import Struct

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.frames import as_table, match_columns
from flashctl.results import Explanation, Prediction
from flashctl.table import Column, Kind, Table
from flashctl.wire import text_column
from flashd.daemon import inference
from flashd.daemon.core import Core
from flashd.daemon.explainer import Explainer
from flashd.daemon.http.rest import model_of
from flashd.daemon.http.site import as_json, body_of, parsed
from flashd.daemon.tasks import by_size
from flashd.model.model import Model

CHOICE_QUERY = {"best": "boolean", "max_size": "integer"}
PREDICT_QUERY = {"interval": "number", **CHOICE_QUERY}
EXPLAIN_QUERY = {"reasons": "integer", **CHOICE_QUERY}

Record = dict[str, Any]
_Value = float | dict[str, float]


class Predicted(Struct, omit_defaults=True):
    """With several targets, each number is an object with one for each."""

    prediction: _Value | str
    model_version: int
    unfamiliar: tuple[str, ...]  # columns that are outside their range, or hold a new category
    lower: _Value | None = None
    upper: _Value | None = None
    probabilities: dict[str, float] | None = None


class Explained(Struct, omit_defaults=True):
    """The base and the contributions add up to the prediction, on that scale. With several outputs,
    both are objects with an entry for each."""

    base: _Value
    contributions: dict[str, _Value]
    scale: str
    model_version: int
    reasons: tuple[str, ...] | None = None


class Records:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def predict(self, request: web.Request) -> web.Response:
        records, is_one = await _records(request, PREDICT_QUERY)
        with closing(
            await inference.begin(self._core, *model_of(request), request.query)
        ) as caller:
            if not records:
                return as_json([])
            answer = await caller.predict(await by_size(_rows, records, caller.model))
        return await by_size(lambda: _response(_predicted(answer, caller.model), is_one))

    async def explain(self, request: web.Request) -> web.Response:
        (records, is_one), explainer = (
            await _records(request, EXPLAIN_QUERY),
            await self._explainer(request),
        )
        if not records:
            return as_json([])
        model, answers = explainer.model, []
        if (
            len(records) * len(model.outputs) * len(model.encoding.schema)
            > limits.JSON_CONTRIBUTIONS
        ):
            raise LimitExceeded(
                f"the limit of an answer is {limits.JSON_CONTRIBUTIONS:,} contributions: "
                "send fewer records"
            )
        rows, reasons = (
            await by_size(_rows, records, model),
            inference.parameter(request.query, "reasons", int),
        )
        async for piece in explainer.explain(rows, reasons or 0):
            answers += await by_size(_explained, piece)
        return await by_size(_response, answers, is_one)

    async def effects(self, request: web.Request) -> web.Response:
        _check_query(request, CHOICE_QUERY)
        return as_json(await (await self._explainer(request)).effects())

    async def _explainer(self, request: web.Request) -> Explainer:
        name, version = model_of(request)
        return await self._core.models.explainer(
            name, *inference.choices_of(version, request.query)
        )


def _check_query(request: web.Request, known: Collection[str]) -> None:
    if unknown := request.query.keys() - {*known}:
        raise InvalidInput(f"there is no parameter {min(unknown)!r}, only {', '.join(known)}")


async def _records(request: web.Request, query: Collection[str]) -> tuple[list[Record], bool]:
    """And whether there was one, without a list."""
    _check_query(request, query)
    body = await body_of(request, limits.JSON_BYTES)
    given = await by_size(parsed, body, Record | list[Record], "send an object, or a list of them")
    return ([given], True) if isinstance(given, dict) else (given, False)


def _response(answers: Sequence[Struct], is_one: bool) -> web.Response:
    return as_json(answers[0] if is_one else answers)


def _explained(piece: Explanation) -> list[Explained]:
    def by_output(values: list[Any]) -> Any:
        return dict(zip(piece.outputs, values, strict=True)) if piece.outputs[1:] else values[0]

    base = by_output(np.ravel(piece.base).tolist())
    rows = piece.contributions.reshape(len(piece), len(piece.outputs), -1).tolist()
    return [
        Explained(
            base,
            by_output([dict(zip(piece.columns, each, strict=True)) for each in row]),
            piece.scale,
            piece.model_version,
            reasons,
        )
        for row, reasons in zip_longest(rows, piece.reasons, fillvalue=None)
        if row is not None
    ]


def _rows(records: Sequence[Record], model: Model) -> Table | np.ndarray:
    """A key that some records lack is a missing cell there."""
    names = list(model.encoding.inputs)
    if all(kind == Kind.NUMBER for _, kind in model.encoding.schema):
        with suppress(KeyError, ValueError):  # most calls are just numbers, under the right names
            matrix = np.array(list(map(itemgetter(*names, names[0]), records)))
            if matrix.dtype.kind in "fi" and matrix.ndim == 2:
                return matrix[:, :-1].astype(np.float64)
    keys = list(dict.fromkeys(key for record in records for key in record))
    found = (keys[at] for at in match_columns(names, keys))
    columns = {
        name: _cells(name, [each.get(key) for each in records])
        for name, key in zip(names, found, strict=True)
    }
    return as_table(columns, lenient=True)


def _cells(name: str, cells: list[Any]) -> Column | list[Any]:
    """The plain cases are much quicker to read here."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds & {list, dict}:
        raise InvalidInput(f"{name!r} must be a number, a text, true, false or null in each record")
    if kinds == {str}:
        return text_column(name, [each or "" for each in cells])
    if str in kinds or (int in kinds and any(abs(each or 0) >= 2**53 for each in cells)):
        return [each if each is None else str(each) for each in cells]
    return Column(name, Kind.NUMBER, np.array(cells, np.float64))


def _predicted(answer: Prediction, model: Model) -> list[Predicted]:
    def listed(values: np.ndarray | None, keys: Sequence[str]) -> list[Any]:
        if values is None:
            return [None] * len(answer)
        if values.ndim == 1:
            return values.tolist()
        return [dict(zip(keys, each, strict=True)) for each in values.tolist()]

    numbers = (listed(each, model.targets) for each in (answer.values, answer.lower, answer.upper))
    rows = zip(*numbers, listed(answer.probabilities, model.class_names), strict=True)
    return [
        Predicted(value, answer.model_version, answer.unfamiliar.get(at, ()), *rest)
        for at, (value, *rest) in enumerate(rows)
    ]
