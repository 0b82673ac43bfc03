"""A model as plain text. `parse_formula` reads back a formula that is in one piece."""

from flashd.model.export.subject import Subject
from flashd.programs.infix import Notation
from flashd.programs.parse import quote


def to_text(subject: Subject) -> str:
    symbols = {index: quote(feature.name) for index, feature in subject.features.items()}
    prefix = subject.part_prefix()
    parts, formulas = subject.written(symbols, Notation(), lambda part: f"{prefix}{part}")
    equations = [*parts, *zip(map(quote, subject.results), formulas, strict=True)]
    lines = [f"{name} = {text}" for name, text in equations] if equations[1:] else formulas
    return "\n".join([*lines, *(f"# {line}" for line in subject.legend(quote))])
