"""Every operation of the clients. `Client` and `AsyncClient` only carry out the calls.

`data` is a NumPy array, a sparse matrix, a pandas, Polars or Arrow table, a dict of sequences, one
row as a dict, a list of dicts, a `Table`, or an iterator of any of these. `names` names an array's
columns. A `version` of 0 is the served one.
"""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from itertools import chain
from typing import Any

from flashctl import results
from flashctl.calls import Call, Steps, Stream
from flashctl.errors import WrongState
from flashctl.messages import build, from_message
from flashctl.option_kinds import as_names
from flashctl.options import checked, takes_options
from flashctl.v1 import dataset_pb2, evaluation_pb2, explanation_pb2, flash_pb2, job_pb2, model_pb2
from flashctl.versions import versions_named


def daemon() -> Steps[results.Daemon]:
    """The daemon's version, devices and load."""
    return from_message(results.Daemon, (yield Call("GetDaemon", flash_pb2.GetDaemonRequest())))


def add_dataset(
    data: Any,
    name: str | None = None,
    *,
    names: Sequence[str] | None = None,
    temporary: bool = False,
    missing: Sequence[str] = (),
) -> Steps[results.Dataset]:
    """Store a table, named after its content unless `name` is given.

    A temporary one is removed with the last job that uses it. `missing` names cells that mean
    missing, such as "-200": in this table, and in every row that its models are asked about.
    """
    from flashctl.batches import upload_requests

    missing = as_names(missing)
    first = build(dataset_pb2.UploadDatasetRequest, name=name, temporary=temporary, missing=missing)
    response = yield Call("UploadDataset", upload_requests(first, data, names))
    return from_message(results.Dataset, response)


def append_dataset(
    name: str, data: Any, *, names: Sequence[str] | None = None
) -> Steps[results.Dataset]:
    """Add rows to a dataset. Columns are matched by name, and read as its own were."""
    from flashctl.batches import row_requests

    first = build(dataset_pb2.UploadDatasetRequest, name=name)
    response = yield Call("AppendDataset", row_requests(first, data, names))
    return from_message(results.Dataset, response)


def datasets() -> Steps[list[results.Dataset]]:
    """Every stored dataset."""
    response = yield Call("ListDatasets", dataset_pb2.ListDatasetsRequest())
    return [from_message(results.Dataset, dataset) for dataset in response.datasets]


def remove_dataset(name: str) -> Steps[None]:
    """Remove a dataset. Models that were trained on it stay."""
    yield Call("RemoveDataset", build(dataset_pb2.RemoveDatasetRequest, name=name))


@takes_options()
def start(
    data: Any,
    target: str | Sequence[str],
    name: str | None = None,
    *,
    names: Sequence[str] | None = None,
    replace: bool = False,
    **options: Any,
) -> Steps[results.Job]:
    """Start training on a table, or on a stored dataset or its name, and return at once.

    `target` may be a list. An option that is None takes its default. `flashctl train --help`
    explains each. With `replace`, a model of that name answers until this one has finished.
    """
    request = build(job_pb2.StartJobRequest, name=name, replace=replace)
    first, *more = target if isinstance(target, list | tuple) and target else [target]
    request.options.CopyFrom(
        build(job_pb2.TrainingOptions, target=first, more_targets=more, **checked(options))
    )
    if not isinstance(data, str | results.Dataset):
        data = yield from add_dataset(data, names=names, temporary=True)
    request.dataset = data if isinstance(data, str) else data.name
    return from_message(results.Job, (yield Call("StartJob", request)))


@takes_options()
def train(
    data: Any,
    target: str | Sequence[str],
    name: str | None = None,
    *,
    names: Sequence[str] | None = None,
    replace: bool = False,
    **options: Any,
) -> Steps[results.Job]:
    """`start`, then `wait`. Raises WrongState if the job fails."""
    job = yield from start(data, target, name, names=names, replace=replace, **options)
    return (yield from _succeeded(job))


def start_update(
    name: str,
    data: Any = None,
    *,
    names: Sequence[str] | None = None,
    time_budget: float | None = None,
    max_instances: int | None = None,
    window: str | float | timedelta | None = None,
) -> Steps[results.Job]:
    """Add rows to a model's data, start training on from it, and return at once.

    With no `data` it learns the rows that were appended to its dataset. An option that is None
    stays as it was.
    """
    from flashctl.batches import row_requests

    given = {"time_budget": time_budget, "max_instances": max_instances, "window": window}
    first = build(job_pb2.UpdateModelRequest, name=name, **checked(given))
    requests = row_requests(first, iter(()) if data is None else data, names)
    return from_message(results.Job, (yield Call("UpdateModel", requests)))


def update(
    name: str,
    data: Any = None,
    *,
    names: Sequence[str] | None = None,
    time_budget: float | None = None,
    max_instances: int | None = None,
    window: str | float | timedelta | None = None,
) -> Steps[results.Job]:
    """`start_update`, then `wait`. The job's `update` says whether the new model was as good."""
    job = yield from start_update(
        name, data, names=names, time_budget=time_budget, max_instances=max_instances, window=window
    )
    return (yield from _succeeded(job))


def _succeeded(job: results.Job) -> Steps[results.Job]:
    job = yield from wait(job.name)
    if job.state is results.JobState.FAILED:
        raise WrongState(f"job {job.name!r} failed: {job.error}")
    return job


def status(name: str) -> Steps[results.Job]:
    """A job as it is now, with its details."""
    return from_message(results.Job, (yield _about_job("GetJob", name)))


def jobs() -> Steps[list[results.Job]]:
    """Every job, oldest first, without details."""
    response = yield Call("ListJobs", job_pb2.ListJobsRequest())
    return [from_message(results.Job, job) for job in response.jobs]


def watch(name: str) -> Stream[results.Job]:
    """A job now, and a few times a second until it ends. Only the last has details."""
    return Stream(_about_job("WatchJob", name, timed=False), partial(from_message, results.Job))


def wait(name: str) -> Steps[results.Job]:
    """A job once it has finished, stopped or failed."""
    return from_message(results.Job, (yield _about_job("WaitJob", name, timed=False)))


def stop(name: str) -> Steps[results.Job]:
    """End a job, keeping its best model so far."""
    return from_message(results.Job, (yield _about_job("StopJob", name)))


def resume(
    name: str, *, time_budget: float | None = None, max_instances: int | None = None
) -> Steps[results.Job]:
    """Continue a job that has ended. `max_instances` counts those already fused."""
    request = build(
        job_pb2.ResumeJobRequest, name=name, time_budget=time_budget, max_instances=max_instances
    )
    return from_message(results.Job, (yield Call("ResumeJob", request)))


def delete(name: str) -> Steps[None]:
    """Remove a job, running or not, and every version of its model."""
    yield _about_job("DeleteJob", name)


def model(name: str, *, version: int = 0) -> Steps[results.Model]:
    """A model's target, and the columns that a prediction needs."""
    request = build(model_pb2.ModelRequest, name=name, version=version)
    return from_message(results.Model, (yield Call("GetModel", request)))


def versions(name: str) -> Steps[list[results.Version]]:
    """The versions of a model that are kept, oldest first."""
    response = yield Call("ListVersions", build(model_pb2.ListVersionsRequest, name=name))
    return [from_message(results.Version, version) for version in response.versions]


def promote(name: str, version: int) -> Steps[results.Job]:
    """Serve that version until told otherwise. 0 serves the newest, now and from now on."""
    request = build(job_pb2.PromoteRequest, name=name, version=version)
    return from_message(results.Job, (yield Call("Promote", request)))


def evaluate(
    name: str | Sequence[str],
    data: Any,
    *,
    names: Sequence[str] | None = None,
    version: int | Sequence[int] = 0,
    by: str | None = None,
    interval: float = 0.9,
    target: str | Sequence[str] = (),
) -> Steps[results.Evaluation]:
    """Measure models on rows that hold their targets, and compare each with the first.

    A name may end in a version, as in "houses@3", and otherwise stands for each `version`.
    `target` names the targets' columns, if the model calls them otherwise.
    """
    from flashctl.batches import row_requests

    models = [
        build(model_pb2.ModelRequest, name=each, version=number)
        for each, number in versions_named(name, version)
    ]
    choices = {"by": by, "interval": interval, "targets": as_names(target)}
    first = build(evaluation_pb2.EvaluateRequest, models=models, **choices)
    response = yield Call("Evaluate", row_requests(first, data, names))
    return from_message(results.Evaluation, response)


def drift(name: str) -> Steps[results.Drift]:
    """How the rows that a model was lately asked about compare with those of its training."""
    return from_message(results.Drift, (yield _about_job("GetDrift", name)))


def formula(
    name: str,
    *,
    max_size: int | None = None,
    best: bool = False,
    format: str = "text",
    keep: str | Sequence[str] = (),
    version: int = 0,
) -> Steps[results.Formula]:
    """The served model, the best formula of at most `max_size` nodes, or the `best` of all.

    For excel and onnx the file is its `content`. In sql, the columns to `keep` are passed on.
    """
    request = build(
        model_pb2.GetFormulaRequest,
        name=name,
        version=version,
        format=format,
        max_size=max_size,
        best=best,
        keep=as_names(keep),
    )
    return from_message(results.Formula, (yield Call("GetFormula", request)))


def formulas(name: str, *, format: str = "text", version: int = 0) -> Steps[list[results.Formula]]:
    """The front of size against validation error, smallest first."""
    request = build(model_pb2.ListFormulasRequest, name=name, version=version, format=format)
    response = yield Call("ListFormulas", request)
    return [from_message(results.Formula, formula) for formula in response.formulas]


def export_model(name: str, *, version: int = 0) -> Steps[bytes]:
    """The content of a model file, for `import_model` or `FlashRegressor`."""
    request = build(model_pb2.ModelRequest, name=name, version=version)
    return (yield Call("ExportModel", request)).content


def import_model(
    content: bytes, name: str | None = None, *, replace: bool = False
) -> Steps[results.Job]:
    """Serve the model in a model file. With `replace`, as the next version of a name in use."""
    request = build(model_pb2.ImportModelRequest, name=name, content=content, replace=replace)
    return from_message(results.Job, (yield Call("ImportModel", request)))


def predict(
    name: str,
    data: Any,
    *,
    names: Sequence[str] | None = None,
    version: int = 0,
    max_size: int | None = None,
    best: bool = False,
    interval: float | None = None,
) -> Steps[results.Prediction]:
    """Predict any number of rows, all from one version.

    Columns are matched by name. An array without `names` has them in the order of `model().inputs`.
    """
    from flashctl.batches import prediction_of

    requests = _predict_requests(
        name, data, names, version=version, max_size=max_size, best=best, interval=interval
    )
    if isinstance(data, Iterator):
        return prediction_of(*(yield Call("PredictStream", requests)))
    first, second = next(requests), next(requests, None)
    if second is None:
        return prediction_of((yield Call("Predict", first)))
    return prediction_of(*(yield Call("PredictStream", chain((first, second), requests))))


def predict_batches(
    name: str,
    data: Any,
    *,
    names: Sequence[str] | None = None,
    version: int = 0,
    max_size: int | None = None,
    best: bool = False,
    interval: float | None = None,
) -> Stream[results.Prediction]:
    """`predict` in bounded memory: the predictions in order, in pieces of any size."""
    from flashctl.batches import prediction_of

    requests = _predict_requests(
        name, data, names, version=version, max_size=max_size, best=best, interval=interval
    )
    return Stream(Call("PredictStream", requests), prediction_of)


def explain(
    name: str,
    data: Any,
    *,
    names: Sequence[str] | None = None,
    reasons: int = 0,
    version: int = 0,
    max_size: int | None = None,
    best: bool = False,
) -> Steps[results.Explanation]:
    """Each column's contribution to each row's prediction, and so many `reasons` in words."""
    stream = explain_batches(
        name, data, names=names, reasons=reasons, version=version, max_size=max_size, best=best
    )
    return results.Explanation.joined([*map(stream.decode, (yield stream.call))])


def explain_batches(
    name: str,
    data: Any,
    *,
    names: Sequence[str] | None = None,
    reasons: int = 0,
    version: int = 0,
    max_size: int | None = None,
    best: bool = False,
) -> Stream[results.Explanation]:
    """`explain` in bounded memory: in order, in pieces of any size."""
    from flashctl.batches import explanation_of, predict_requests

    choices = {"reasons": reasons, "version": version, "max_size": max_size, "best": best}
    first = build(explanation_pb2.ExplainRequest, name=name, raw=True, **choices)
    return Stream(Call("Explain", predict_requests(first, data, names)), explanation_of)


def effects(
    name: str, *, version: int = 0, max_size: int | None = None, best: bool = False
) -> Steps[results.Effects]:
    """Each column's effect, as a curve or by level, and the strongest pairs."""
    request = build(
        explanation_pb2.EffectsRequest, name=name, version=version, max_size=max_size, best=best
    )
    return from_message(results.Effects, (yield Call("GetEffects", request)))


def features(
    name: str,
    data: Any,
    *,
    names: Sequence[str] | None = None,
    version: int = 0,
    max_size: int | None = None,
    best: bool = False,
) -> Steps[dict[str, Any]]:
    """By name, the values of the symbols in `formula`, such as room_mean, for those rows."""
    import numpy as np

    stream = feature_batches(name, data, names=names, version=version, max_size=max_size, best=best)
    pieces = [*map(stream.decode, (yield stream.call))]
    return {key: np.concatenate([each[key] for each in pieces]) for key in next(iter(pieces), ())}


def feature_batches(
    name: str,
    data: Any,
    *,
    names: Sequence[str] | None = None,
    version: int = 0,
    max_size: int | None = None,
    best: bool = False,
) -> Stream[dict[str, Any]]:
    """`features` in bounded memory."""
    from flashctl.batches import features_of, predict_requests

    first = build(
        explanation_pb2.ExplainRequest, name=name, version=version, max_size=max_size, best=best
    )
    return Stream(Call("GetFeatures", predict_requests(first, data, names)), features_of)


def _predict_requests(
    name: str, data: Any, names: Sequence[str] | None, **choices: Any
) -> Iterator[model_pb2.PredictRequest]:
    from flashctl.batches import predict_requests

    first = build(model_pb2.PredictRequest, name=name, raw=True, **choices)
    return predict_requests(first, data, names)


def _about_job(method: str, name: str, timed: bool = True) -> Call:
    return Call(method, build(job_pb2.JobRequest, name=name), timed)
