"""The learner's summary, as a job's stored record and details."""

from dataclasses import fields
from typing import Any

import msgspec

from flashctl.options import checked
from flashd.daemon.records import Record, StoredDetails, StoredJob, StoredState
from flashd.model.model import Model
from flashd.staging.options import TrainingOptions
from flashd.training.summary import Summary

_JOB_FIELDS = {field.name for field in fields(StoredJob)}


def summarised(record: Record, summary: Summary) -> tuple[Record, StoredDetails]:
    plain = msgspec.to_builtins(summary, enc_hook=_number)
    plain["columns"] = [{"name": name, "use": use} for name, use in summary.columns]
    options: dict[str, Any] = msgspec.to_builtins(record.options)
    details = msgspec.convert({**plain, "options": options}, StoredDetails)
    changes = {name: value for name, value in plain.items() if name in _JOB_FIELDS}
    changes |= {name: options[name] for name in ("preset", "time_budget", "max_instances")}
    return record.with_job(**changes), details


def imported(record: Record, model: Model) -> tuple[Record, StoredDetails | None]:
    """With what a model's file says of its training."""
    record = record.with_job(
        state=StoredState.FINISHED, target=model.target, model_version=record.last_version + 1
    )
    if model.provenance is None:
        return record, None
    told = msgspec.to_builtins(model.provenance)
    options = TrainingOptions(
        model.targets[0], more_targets=model.targets[1:], **checked(model.options)
    )
    details = {
        **told,
        **dict.fromkeys(("history", "weights", "actual", "predicted"), ()),
        "options": msgspec.to_builtins(options),
        "columns": [{"name": name, "use": use} for name, use in model.encoding.notes],
        "classes": model.class_names,
    }
    changes = {name: value for name, value in told.items() if name in _JOB_FIELDS}
    return record.with_job(preset=options.preset, **changes), msgspec.convert(
        details, StoredDetails
    )


def _number(value: Any) -> float | int:
    return value.item()  # a NumPy scalar
