"""A model in other forms: as text to read, and as code or files that run elsewhere."""

from collections.abc import Sequence
from importlib import import_module

from flashctl.errors import InvalidInput
from flashd.model.contents import Contents
from flashd.model.export.subject import Subject
from flashd.programs.expression import Expression, Symbol, bottom_up

FORMATS = ("text", "latex", "python", "c", "sql", "excel", "onnx")


def export(
    format: str, model: Contents, formulas: Sequence[Expression], kept: Sequence[str] = ()
) -> str | bytes:
    """There is a formula for each output. A query passes the columns that are `kept` on."""
    if format not in FORMATS:
        raise InvalidInput(f"unknown format {format[:40]!r}: choose from {', '.join(FORMATS)}")
    if kept and format != "sql":
        raise InvalidInput(f"keep is for the format sql, not for {format}")
    nodes = (node for formula in formulas for node in bottom_up(formula))
    used = sorted({node.index for node in nodes if isinstance(node, Symbol)})
    features = {index: model.encoding.features[index] for index in used}
    writer = getattr(import_module(f"{__name__}.{format}"), f"to_{format}")  # some are slow to load
    return writer(Subject(model, formulas, features, kept))
