"""The learner's summary, as a job's stored record and details."""

from dataclasses import fields, replace
from typing import Any

import msgspec

from flashctl.options import checked
from flashd.daemon.records import Record, StoredDetails, StoredJob, StoredState
from flashd.model.model import Model
from flashd.staging.options import TrainingOptions
from flashd.training.summary import Summary

_JOB_FIELDS = {field.name for field in fields(StoredJob)}


def summarised(record: Record, summary: Summary) -> tuple[Record, StoredDetails]:
    plain = summary.plain()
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
    if (summary := Summary.of(model)) is None:
        return record, None
    options = TrainingOptions(
        model.targets[0], more_targets=model.targets[1:], **checked(model.options)
    )
    record, details = summarised(replace(record, options=options), summary)
    return replace(record, options=None), details
