"""The learner's summary, as the clients' Job and JobDetails."""

from dataclasses import fields
from typing import Any

import msgspec

from flashctl.results import Job, JobDetails
from flashd.daemon.roster import Record
from flashd.training.summary import Summary

_JOB_FIELDS = {field.name for field in fields(Job)}


def summarised(record: Record, summary: Summary) -> tuple[Record, JobDetails]:
    plain = msgspec.to_builtins(summary, enc_hook=_number)
    plain["columns"] = [{"name": name, "use": use} for name, use in summary.columns]
    options: dict[str, Any] = msgspec.to_builtins(record.options)
    details = msgspec.convert({**plain, "options": options}, JobDetails)
    shown = {name: value for name, value in plain.items() if name in _JOB_FIELDS}
    shown |= {name: options[name] for name in ("preset", "time_budget", "max_instances")}
    return record.with_job(**shown), details


def _number(value: Any) -> float | int:
    return value.item()  # a NumPy scalar
