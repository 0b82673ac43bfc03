"""flash.v1.Flash. The methods are documented in protos/flash/v1/flash.proto."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, closing
from typing import Any

import numpy as np
from google.protobuf.message import Message

from flashctl import wire
from flashctl.errors import InvalidInput
from flashctl.messages import fields_of, to_message
from flashctl.options import checked
from flashctl.results import Dataset, Explanation, Job
from flashctl.table import Table
from flashctl.v1 import (
    dataset_pb2,
    evaluation_pb2,
    explanation_pb2,
    flash_pb2,
    job_pb2,
    model_pb2,
    table_pb2,
)
from flashd.daemon.core import Core
from flashd.daemon.evaluator import evaluated
from flashd.daemon.explainer import Explainer
from flashd.daemon.predictor import Caller
from flashd.daemon.records import shown
from flashd.daemon.tasks import by_size
from flashd.model.model import Choice

SERVICE = flash_pb2.DESCRIPTOR.services_by_name["Flash"]
_USUAL_INTERVAL = 0.9


class FlashService:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def GetDaemon(self, request: flash_pb2.GetDaemonRequest) -> flash_pb2.Daemon:
        return to_message(flash_pb2.Daemon, await self._core.status())

    async def UploadDataset(
        self, requests: AsyncIterator[dataset_pb2.UploadDatasetRequest]
    ) -> dataset_pb2.Dataset:
        first = await anext(requests, dataset_pb2.UploadDatasetRequest())
        dataset = await self._core.datasets.add(
            first.name, first.temporary, tuple(first.missing), _batches(first, requests)
        )
        return await _large(dataset_pb2.Dataset, shown(Dataset, dataset))

    async def AppendDataset(
        self, requests: AsyncIterator[dataset_pb2.UploadDatasetRequest]
    ) -> dataset_pb2.Dataset:
        first = await anext(requests, dataset_pb2.UploadDatasetRequest())
        dataset = await self._core.datasets.append(first.name, _batches(first, requests))
        return await _large(dataset_pb2.Dataset, shown(Dataset, dataset))

    async def ListDatasets(
        self, request: dataset_pb2.ListDatasetsRequest
    ) -> dataset_pb2.ListDatasetsResponse:
        datasets = await asyncio.to_thread(shown, list[Dataset], self._core.datasets.list())
        return await _large(dataset_pb2.ListDatasetsResponse, {"datasets": datasets})

    async def RemoveDataset(
        self, request: dataset_pb2.RemoveDatasetRequest
    ) -> dataset_pb2.RemoveDatasetResponse:
        await self._core.datasets.remove(request.name)
        return dataset_pb2.RemoveDatasetResponse()

    async def StartJob(self, request: job_pb2.StartJobRequest) -> job_pb2.Job:
        # On the wire, a list that is left out is an empty one.
        given = {name: v for name, v in fields_of(request.options).items() if v not in ((), {})}
        targets = [given.pop("target"), *given.pop("more_targets", ())]
        return await _job(
            await self._core.jobs.start(
                request.name, request.dataset, targets, given, request.replace
            )
        )

    async def UpdateModel(self, requests: AsyncIterator[job_pb2.UpdateModelRequest]) -> job_pb2.Job:
        first = await anext(requests, job_pb2.UpdateModelRequest())
        changes = checked(
            {name: _optional(first, name) for name in ("time_budget", "max_instances", "window")}
        )
        return await _job(
            await self._core.updates.start(first.name, changes, _batches(first, requests))
        )

    async def GetJob(self, request: job_pb2.JobRequest) -> job_pb2.Job:
        return await _job(await self._core.jobs.get(request.name))

    async def ListJobs(self, request: job_pb2.ListJobsRequest) -> job_pb2.ListJobsResponse:
        return await _large(job_pb2.ListJobsResponse, {"jobs": self._core.jobs.list()})

    async def WatchJob(self, request: job_pb2.JobRequest) -> AsyncIterator[job_pb2.Job]:
        async for job in self._core.jobs.watch(request.name):
            yield await _job(job)

    async def WaitJob(self, request: job_pb2.JobRequest) -> job_pb2.Job:
        return await _job(await self._core.jobs.wait(request.name))

    async def StopJob(self, request: job_pb2.JobRequest) -> job_pb2.Job:
        return await _job(await self._core.jobs.stop(request.name))

    async def ResumeJob(self, request: job_pb2.ResumeJobRequest) -> job_pb2.Job:
        budget = _optional(request, "time_budget"), _optional(request, "max_instances")
        return await _job(await self._core.jobs.resume(request.name, *budget))

    async def DeleteJob(self, request: job_pb2.JobRequest) -> job_pb2.DeleteJobResponse:
        await self._core.jobs.delete(request.name)
        return job_pb2.DeleteJobResponse()

    async def GetModel(self, request: model_pb2.ModelRequest) -> model_pb2.Model:
        model = await self._core.models.describe(request.name, request.version)
        return await _large(model_pb2.Model, model)

    async def ListVersions(
        self, request: model_pb2.ListVersionsRequest
    ) -> model_pb2.ListVersionsResponse:
        versions = await self._core.versions.list(request.name)
        return await _large(model_pb2.ListVersionsResponse, {"versions": versions})

    async def Promote(self, request: job_pb2.PromoteRequest) -> job_pb2.Job:
        return await _job(await self._core.jobs.promote(request.name, request.version))

    async def GetFormula(self, request: model_pb2.GetFormulaRequest) -> model_pb2.Formula:
        choice = request.version, request.format, _choice(request), request.keep[:]
        return to_message(model_pb2.Formula, await self._core.models.formula(request.name, *choice))

    async def ListFormulas(
        self, request: model_pb2.ListFormulasRequest
    ) -> model_pb2.ListFormulasResponse:
        front = await self._core.models.front(request.name, request.version, request.format)
        return to_message(model_pb2.ListFormulasResponse, {"formulas": front})

    async def ExportModel(self, request: model_pb2.ModelRequest) -> model_pb2.ModelFile:
        content = await self._core.versions.content(request.name, request.version)
        return model_pb2.ModelFile(content=content)

    async def ImportModel(self, request: model_pb2.ImportModelRequest) -> job_pb2.Job:
        return await _job(
            await self._core.jobs.add_model(request.name, request.content, request.replace)
        )

    async def Predict(self, request: model_pb2.PredictRequest) -> model_pb2.PredictResponse:
        with closing(await self._begin(request)) as caller:
            return await _answer(caller, request, request.raw)

    async def PredictStream(
        self, requests: AsyncIterator[model_pb2.PredictRequest]
    ) -> AsyncIterator[model_pb2.PredictResponse]:
        if (first := await anext(requests, None)) is None:
            return
        with closing(await self._begin(first)) as caller:
            yield await _answer(caller, first, first.raw)
            async for request in requests:
                yield await _answer(caller, request, first.raw)

    async def Explain(
        self, requests: AsyncIterator[explanation_pb2.ExplainRequest]
    ) -> AsyncIterator[explanation_pb2.ExplainResponse]:
        async for explainer, first, rows in self._to_explain(requests):
            async with aclosing(explainer.explain(rows, first.reasons)) as pieces:
                async for piece in pieces:
                    yield await by_size(_explanation, piece, first.raw)

    async def GetEffects(self, request: explanation_pb2.EffectsRequest) -> explanation_pb2.Effects:
        explainer = await self._core.models.explainer(
            request.name, request.version, _choice(request)
        )
        return await _large(explanation_pb2.Effects, await explainer.effects())

    async def GetFeatures(
        self, requests: AsyncIterator[explanation_pb2.ExplainRequest]
    ) -> AsyncIterator[table_pb2.Table]:
        async for explainer, _, rows in self._to_explain(requests):
            async for piece in explainer.features(rows):
                await by_size(wire.write_table, piece, message := table_pb2.Table())
                yield message

    async def _to_explain(
        self, requests: AsyncIterator[explanation_pb2.ExplainRequest]
    ) -> AsyncIterator[tuple[Explainer, explanation_pb2.ExplainRequest, Table | np.ndarray]]:
        explainer = None
        async for request in requests:
            if explainer is None:
                first = request
                explainer = await self._core.models.explainer(
                    first.name, first.version, _choice(first)
                )
            yield explainer, first, await _rows(request)

    async def Evaluate(
        self, requests: AsyncIterator[evaluation_pb2.EvaluateRequest]
    ) -> evaluation_pb2.Evaluation:
        first = await anext(requests, evaluation_pb2.EvaluateRequest())
        evaluation = await evaluated(
            self._core.versions,
            self._core.predictor,
            [(each.name, each.version) for each in first.models],
            _batches(first, requests),
            interval=first.interval if first.HasField("interval") else _USUAL_INTERVAL,
            by=first.by or None,
            targets=first.targets[:],
        )
        return await _large(evaluation_pb2.Evaluation, evaluation)

    async def GetDrift(self, request: job_pb2.JobRequest) -> evaluation_pb2.Drift:
        return await _large(evaluation_pb2.Drift, await self._core.models.drift(request.name))

    async def _begin(self, request: model_pb2.PredictRequest) -> Caller:
        choices = _choice(request), _optional(request, "interval")
        return await self._core.predictor.begin(request.name, request.version, *choices)


async def _batches(request: Any, rest: AsyncIterator[Any]) -> AsyncIterator[Table]:
    """The rows of a stream, from its first message on."""
    while request is not None:
        if request.HasField("batch"):
            yield await by_size(wire.read_table, request.batch)
        if request.last:
            return
        request = await anext(rest, None)
    raise InvalidInput("the upload ended without a message marked last: nothing is stored")


async def _rows(request: Any) -> Table | np.ndarray:
    if request.HasField("matrix"):
        return await by_size(wire.read_matrix, request.matrix)
    return await by_size(wire.read_table, request.table)


def _explanation(piece: Explanation, raw: bool) -> explanation_pb2.ExplainResponse:
    response = explanation_pb2.ExplainResponse(
        model_version=piece.model_version,
        scale=piece.scale,
        outputs=piece.outputs,
        columns=piece.columns,
        base=np.ravel(piece.base).tolist(),
        reasons=(explanation_pb2.Reasons(texts=each) for each in piece.reasons),
    )
    if raw:
        response.raw_contributions = piece.contributions.astype("<f8", copy=False).tobytes()
    else:
        wire.extend(response.contributions, piece.contributions.ravel())
    return response


async def _answer(
    caller: Caller, request: model_pb2.PredictRequest, raw: bool
) -> model_pb2.PredictResponse:
    answer = await caller.predict(await _rows(request))
    model, values = caller.model, answer.values
    response = model_pb2.PredictResponse(
        model_version=answer.model_version,
        half_width=answer.half_width,
        at_most_one=answer.at_most_one,
    )
    if answer.probabilities is not None:
        response.classes.extend(model.class_names)
        response.classes_are_numbers = model.classes_are_numbers
        places = answer.probabilities.argmax(axis=1)
        values = values if model.classes_are_numbers else places
        if not raw:
            await by_size(wire.extend, response.labels, np.array(model.class_names, object)[places])
    elif isinstance(answer.never_negative, bool):
        response.never_negative = answer.never_negative
    else:
        response.never_negative_targets.extend(answer.never_negative.tolist())
    fields = {
        "predictions": values,
        "half_widths": answer.half_widths,
        "probabilities": answer.probabilities,
    }
    for name, numbers in fields.items():
        if numbers is not None and raw:
            setattr(response, f"raw_{name}", numbers.astype("<f8", copy=False).tobytes())
        elif numbers is not None:
            await by_size(wire.extend, getattr(response, name), numbers.ravel())
    if answer.unfamiliar:
        await by_size(_write_unfamiliar, answer.unfamiliar, response)
    return response


def _write_unfamiliar(
    rows: dict[int, tuple[str, ...]], response: model_pb2.PredictResponse
) -> None:
    places = {columns: at for at, columns in enumerate(dict.fromkeys(rows.values()))}
    response.causes.extend(model_pb2.Cause(columns=each) for each in places)
    response.unfamiliar_rows.extend(rows)
    response.unfamiliar_causes.extend(map(places.__getitem__, rows.values()))


async def _job(job: Job) -> job_pb2.Job:
    return await _large(job_pb2.Job, job) if job.details else to_message(job_pb2.Job, job)


async def _large[M: Message](kind: type[M], value: Any) -> M:
    """For a message that grows with the columns, the jobs or the history."""
    return await asyncio.to_thread(to_message, kind, value)


def _choice(request: Any) -> Choice:
    return Choice(_optional(request, "max_size"), request.best)


def _optional(request: Any, field: str) -> Any:
    return getattr(request, field) if request.HasField(field) else None
