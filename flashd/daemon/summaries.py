"""The learner's summary, as a job's stored record and details."""

from dataclasses import fields
from typing import Any

import msgspec

from flashd.daemon.records import Record, StoredDetails, StoredJob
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


def _number(value: Any) -> float | int:
    return value.item()  # a NumPy scalar
