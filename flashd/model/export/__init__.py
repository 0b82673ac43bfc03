"""A model as text, LaTeX, Python or C."""

from collections.abc import Sequence

from flashctl.errors import InvalidInput
from flashd.data.encoding import Encoding
from flashd.model.export.c import to_c
from flashd.model.export.latex import to_latex
from flashd.model.export.python import to_python
from flashd.model.export.subject import Subject
from flashd.model.export.text import to_text
from flashd.programs.expression import Expression, Symbol, bottom_up

_WRITERS = {"text": to_text, "latex": to_latex, "python": to_python, "c": to_c}
FORMATS = tuple(_WRITERS)


def export(
    format: str, target: str, encoding: Encoding, formula: Expression, source: Sequence[str]
) -> str:
    if format not in _WRITERS:
        raise InvalidInput(f"unknown format {format[:40]!r}: choose from {', '.join(FORMATS)}")
    used = sorted(node.index for node in bottom_up(formula) if isinstance(node, Symbol))
    features = {index: encoding.features[index] for index in used}
    return _WRITERS[format](Subject(target, encoding, formula, features, source))
