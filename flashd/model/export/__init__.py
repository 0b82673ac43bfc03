"""A model as text, LaTeX, Python or C."""

from collections.abc import Sequence

from flashctl.errors import InvalidInput
from flashd.model.contents import Contents
from flashd.model.export.c import to_c
from flashd.model.export.latex import to_latex
from flashd.model.export.python import to_python
from flashd.model.export.subject import Subject
from flashd.model.export.text import to_text
from flashd.programs.expression import Expression, Symbol, bottom_up

_WRITERS = {"text": to_text, "latex": to_latex, "python": to_python, "c": to_c}
FORMATS = tuple(_WRITERS)


def export(format: str, model: Contents, formulas: Sequence[Expression]) -> str:
    """There is a formula for each output."""
    if format not in _WRITERS:
        raise InvalidInput(f"unknown format {format[:40]!r}: choose from {', '.join(FORMATS)}")
    nodes = (node for formula in formulas for node in bottom_up(formula))
    used = sorted({node.index for node in nodes if isinstance(node, Symbol)})
    features = {index: model.encoding.features[index] for index in used}
    return _WRITERS[format](Subject(model, formulas, features))
