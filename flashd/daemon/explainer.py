"""Explanations of served models, worked out on the threads of predictions."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from flashctl.results import Effects, Explanation
from flashctl.table import Table
from flashd.daemon.predictor import Predictor, piece_rows
from flashd.daemon.records import shown
from flashd.daemon.versions import Served
from flashd.data.columns import chunks
from flashd.model.model import Choice

if TYPE_CHECKING:
    from flashd.model.explain.contributions import Explained


class Explainer:
    """One version, and one of its formulas or all of it."""

    def __init__(self, predictor: Predictor, served: Served, choice: Choice) -> None:
        self._predictor, self._version, self._choice = predictor, served.version, choice
        self.model = served.model

    async def explain(self, rows: Table | np.ndarray, reasons: int) -> AsyncGenerator[Explanation]:
        """In pieces, of which as many are at work as there are cores."""
        explainer = await self._start(lambda: self.model.explainer(self._choice))
        pieces = await self._start(lambda: [*explainer.pieces(self.model.table_of(rows), reasons)])
        ahead: deque[asyncio.Future[Explained]] = deque()
        try:
            for at in range(len(pieces)):
                ahead += map(
                    self._start, pieces[at + len(ahead) : at + self._predictor.devices.threads]
                )
                yield explainer.shown(await ahead.popleft(), self._version)
        finally:
            for each in ahead:
                each.cancel()

    async def effects(self) -> Effects:
        from flashd.model.explain.effects import effects_of

        found = await self._start(
            lambda: shown(Effects, effects_of(self.model, self._choice, self._predictor.devices))
        )
        return replace(found, model_version=self._version)

    async def features(self, rows: Table | np.ndarray) -> AsyncIterator[Table]:
        table = await self._start(lambda: self.model.table_of(rows))
        for chunk in chunks(
            max(table.rows, 1), piece_rows(1, len(self.model.encoding.features) + 1)
        ):
            yield await self._start(partial(self.model.features, table.take(chunk), self._choice))

    def _start[T](self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._predictor.threads, work)
