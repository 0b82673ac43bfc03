"""`evaluate`: served models, measured on a stream of rows."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from flashctl import limits, results
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.table import Table
from flashd.daemon.predictor import Predictor, piece_rows
from flashd.daemon.records import shown
from flashd.daemon.versions import Versions
from flashd.data.columns import chunks
from flashd.model.evaluation import Comparison, Evaluation, Score


async def evaluated(
    versions: Versions,
    predictor: Predictor,
    wanted: Sequence[tuple[str, int]],
    batches: AsyncIterator[Table],
    *,
    interval: float,
    by: str | None,
    targets: Sequence[str],
) -> results.Evaluation:
    """`wanted` holds each model's name and version."""
    if not wanted:
        raise InvalidInput("name a model to evaluate")
    if len(wanted) > limits.EVALUATED_MODELS:
        raise LimitExceeded(f"the limit is {limits.EVALUATED_MODELS} models in one evaluation")
    served = [await versions.get(*each) for each in wanted]
    evaluation = Evaluation([each.model for each in served], interval, by, targets)
    loop = asyncio.get_running_loop()
    outputs = sum(len(each.model.outputs) for each in served)
    async for batch in batches:
        for piece in chunks(batch.rows, piece_rows(outputs, len(batch.columns))):
            await loop.run_in_executor(
                predictor.threads, evaluation.add, batch.take(piece), predictor.devices
            )

    def named(items: Sequence[Score | Comparison]) -> list[dict[str, Any]]:
        return [
            asdict(each) | {"name": wanted[each.model][0], "version": served[each.model].version}
            for each in items
        ]

    def report() -> results.Evaluation:
        scores = evaluation.scores()
        firsts = [each.rmse for each in scores if not each.model]
        fields = {
            "rows": evaluation.rows,
            "rows_without_target": evaluation.rows_without_target,
            "rows_of_new_classes": evaluation.rows_of_new_classes,
            "rmse": float(np.hypot.reduce(firsts) / np.sqrt(len(firsts))),
            "interval": interval,
            "scores": named(scores),
            "comparisons": named(evaluation.comparisons()),
            "parts": [{"label": label, "scores": named(own)} for label, own in evaluation.parts()],
        }
        return shown(results.Evaluation, fields)

    return await loop.run_in_executor(predictor.threads, report)
