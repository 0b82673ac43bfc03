"""A user's data as a stream of requests. Imported only by calls that carry rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from google.protobuf.message import Message

from flashctl import wire
from flashctl.frames import as_table, dense_pieces
from flashctl.literals.rows import is_sparse
from flashctl.results import Explanation, Prediction
from flashctl.table import Table
from flashctl.v1 import table_pb2
from flashctl.v1.dataset_pb2 import UploadDatasetRequest
from flashctl.v1.explanation_pb2 import ExplainResponse
from flashctl.v1.model_pb2 import PredictResponse


def upload_requests(
    first: UploadDatasetRequest, data: Any, names: Sequence[str] | None
) -> Iterator[UploadDatasetRequest]:
    return _streamed(
        first, (as_table(each, names, missing=first.missing) for each in _pieces(data))
    )


def row_requests[M: Message](first: M, data: Any, names: Sequence[str] | None) -> Iterator[M]:
    """Rows for a dataset or a model that knows how to read them."""
    return _streamed(first, (as_table(each, names, lenient=True) for each in _pieces(data)))


def _streamed(first: Any, tables: Iterator[Table]) -> Iterator[Any]:
    yield first  # on its own, so that a bad name is refused before any rows are read
    for batch in chain.from_iterable(map(wire.batches, tables)):
        request = type(first)()
        wire.write_table(batch, request.batch)
        yield request
    yield type(first)(last=True)


def predict_requests(first: Any, data: Any, names: Sequence[str] | None) -> Iterator[Any]:
    request = first
    for piece in _pieces(data):
        if names is None and _is_matrix(piece):
            for rows in wire.slices(len(piece), piece.shape[1] * piece.itemsize):
                wire.write_matrix(piece[rows], request.matrix)
                yield request
                request = type(first)()
        else:
            for batch in wire.batches(as_table(piece, names, lenient=True)):
                wire.write_table(batch, request.table)
                yield request
                request = type(first)()


def prediction_of(*responses: PredictResponse) -> Prediction:
    answer = _values_of(responses)
    if not any(each.unfamiliar_rows for each in responses):
        return answer
    unfamiliar: dict[int, tuple[str, ...]] = {}
    start, row_bytes = 0, 8 * answer.values[:1].size
    for each in responses:
        causes = [tuple(cause.columns) for cause in each.causes]
        pairs = zip(each.unfamiliar_rows, each.unfamiliar_causes, strict=True)
        unfamiliar |= {start + row: causes[cause] for row, cause in pairs}
        start += len(each.raw_predictions) // row_bytes
    return replace(answer, unfamiliar=unfamiliar)


def _values_of(responses: Sequence[PredictResponse]) -> Prediction:
    first = responses[0] if responses else PredictResponse()
    version, targets = first.model_version, len(first.never_negative_targets)

    def joined(field: str, width: int) -> np.ndarray:
        numbers = np.frombuffer(bytearray().join(getattr(r, field) for r in responses), "<f8")
        return numbers.reshape(-1, width) if width else numbers

    if classes := first.classes[:]:
        probabilities = joined("raw_probabilities", len(classes))
        return Prediction.of_classes(probabilities, version, classes, first.classes_are_numbers)
    values = joined("raw_predictions", targets)
    floored = np.array(first.never_negative_targets) if targets else first.never_negative
    if not first.HasField("half_width"):
        return Prediction(values, version, None, floored)
    widths, capped = joined("raw_half_widths", targets), tuple(first.at_most_one)
    return Prediction(values, version, first.half_width, floored, widths, at_most_one=capped)


def explanation_of(response: ExplainResponse) -> Explanation:
    outputs, columns = tuple(response.outputs), tuple(response.columns)
    contributions = np.frombuffer(bytearray(response.raw_contributions), "<f8").reshape(
        -1, len(outputs), len(columns) or 1
    )
    reasons = [tuple(each.texts) for each in response.reasons]
    return Explanation.of(
        np.array(response.base),
        contributions,
        reasons,
        columns,
        outputs,
        response.scale,
        response.model_version,
    )


def features_of(message: table_pb2.Table) -> dict[str, np.ndarray]:
    return {each.name: np.frombuffer(each.raw_float64, "<f8") for each in message.columns}


def _pieces(data: Any) -> Iterator[Any]:
    for piece in data if isinstance(data, Iterator) else (data,):
        yield from dense_pieces(piece) if is_sparse(piece) else (piece,)


def _is_matrix(data: Any) -> bool:
    return type(data) is np.ndarray and data.ndim == 2 and data.dtype.kind in "biuf"
