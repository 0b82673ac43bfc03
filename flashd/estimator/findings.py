"""An estimator's model as the report wants it: in the types that a daemon would answer in."""

from typing import Any

import msgspec

from flashctl import results
from flashctl.report import Findings
from flashctl.table import Table
from flashd.model.explain.effects import effects_of
from flashd.model.model import SERVED, Choice, Model
from flashd.training.summary import Summary


def converted[T](kind: type[T], value: Any) -> T:
    return msgspec.convert(msgspec.to_builtins(value, enc_hook=lambda scalar: scalar.item()), kind)


def job_of(model: Model, summary: Summary | None) -> results.Job:
    """A loaded model has no summary but that in its file."""
    fields: dict[str, Any] = {
        "name": model.target,
        "state": "finished",
        "target": model.target,
        "created": 0.0,
    }
    if summary := summary or Summary.of(model):
        plain = summary.plain()
        details = plain | {"options": model.options, "classes": model.class_names}
        fields = (
            plain | fields | {"details": details, "preset": model.options.get("preset", "auto")}
        )
    return converted(results.Job, fields)


def findings_of(model: Model, summary: Summary | None) -> Findings:
    def predict(rows: Table, interval: float | None, best: bool) -> results.Prediction:
        values = model.predict(rows, choice := Choice(best=best))
        widths = None if interval is None else model.half_widths(interval, rows, values, choice)
        return model.with_bounds(values, widths)

    def explain(rows: Table) -> results.Explanation:
        explainer = model.explainer()
        return results.Explanation.joined(
            [explainer.shown(each(), 0) for each in explainer.pieces(rows, 0)]
        )

    return Findings(
        job_of(model, summary),
        [results.Field(c.name, c.kind.value, c.reading) for c in model.encoding.inputs.values()],
        converted(list[results.Formula], model.front()),
        converted(results.Effects, effects_of(model, SERVED)) if model.profile else None,
        predict,
        explain,
    )
