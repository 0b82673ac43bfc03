"""Answers for plain JSON records: one object in and one out, or a list of each."""

from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from itertools import chain, zip_longest
from typing import Any

import msgspec
import numpy as np
from aiohttp import web
from msgspec import Struct
from msgspec.structs import astuple

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.frames import as_table, match_columns
from flashctl.literals.rows import candidates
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
        body = await _body(request, PREDICT_QUERY)
        with closing(
            await inference.begin(self._core, *model_of(request), request.query)
        ) as caller:
            rows, is_one = await by_size(_rows, body, caller.model)
            if rows is None:
                return as_json([])
            answer = await caller.predict(rows)
        return await by_size(lambda: _response(_predicted(answer, caller.model), is_one))

    async def explain(self, request: web.Request) -> web.Response:
        body, explainer = await _body(request, EXPLAIN_QUERY), await self._explainer(request)
        model, answers = explainer.model, []
        rows, is_one = await by_size(_rows, body, model)
        if rows is None:
            return as_json([])
        table = model.table_of(rows)
        if table.rows * len(model.outputs) * len(table.columns) > limits.JSON_CONTRIBUTIONS:
            raise LimitExceeded(
                f"the limit of an answer is {limits.JSON_CONTRIBUTIONS:,} contributions: "
                "send fewer records"
            )
        reasons = inference.parameter(request.query, "reasons", int)
        async for piece in explainer.explain(table, reasons or 0):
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


async def _body(request: web.Request, query: Collection[str]) -> bytes:
    _check_query(request, query)
    return await body_of(request, limits.JSON_BYTES)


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


def _rows(body: bytes, model: Model) -> tuple[Table | np.ndarray | None, bool]:
    """None for an empty list; and whether there was one record, without a list."""
    with suppress(ValueError, msgspec.DecodeError, RecursionError):
        given = _numbers_decoder(model.encoding.schema).decode(body)
        records = given if isinstance(given, list) else [given]
        cells = np.fromiter(chain.from_iterable(map(astuple, records)), np.float64)
        return cells.reshape(len(records), -1), records is not given
    given = parsed(body, Record | list[Record], "send an object, or a list of them")
    if isinstance(given, dict):
        return _table([given], model), True
    return _table(given, model) if given else None, False


@lru_cache(maxsize=64)
def _numbers_decoder(schema: tuple[tuple[str, Kind], ...]) -> msgspec.json.Decoder[Any]:
    """Most calls are just numbers under the right names, which this reads twice as fast."""
    if any(kind != Kind.NUMBER for _, kind in schema):
        raise ValueError
    names = {f"f{at}": name for at, (name, _) in enumerate(schema)}
    record = msgspec.defstruct("Numbers", [(each, float) for each in names], rename=names, gc=False)
    return msgspec.json.Decoder(record | list[record])  # type: ignore[valid-type]


def _table(records: Sequence[Record], model: Model) -> Table:
    """A key that some records lack is a missing cell there."""
    names = list(model.encoding.inputs)
    keys = list(dict.fromkeys(key for record in records for key in record))
    found = [keys[at] for at in match_columns(names, keys)]
    rest, columns = [*{*keys} - {*found}], {}
    for name, key, others in zip(names, found, candidates(names, rest), strict=True):
        cells = [each.get(key) for each in records]
        for other in sorted(rest[at] for at in others):  # as some records spell it
            pairs = zip(records, cells, strict=True)
            cells = [cell if key in each else each.get(other, cell) for each, cell in pairs]
        columns[name] = _cells(name, cells)
    return as_table(columns, lenient=True)


def _cells(name: str, cells: list[Any]) -> Column | list[Any]:
    """The plain cases are much quicker to read here."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds & {list, dict}:
        raise InvalidInput(f"{name!r} must be a number, a text, true, false or null in each record")
    if kinds == {str}:
        return text_column(name, [each or "" for each in cells])
    if str in kinds or (int in kinds and any(abs(each or 0) >= 2**53 for each in cells)):
        return cells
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
