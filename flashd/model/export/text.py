"""A model as plain text. `parse_formula` reads back a formula that is in one piece."""

from flashd.model.export.subject import Subject
from flashd.programs.infix import Notation, write
from flashd.programs.parse import quote


def to_text(subject: Subject) -> str:
    symbols = {index: quote(feature.name) for index, feature in subject.features.items()}
    prefix = subject.part_prefix()
    parts, formula = write(subject.formula, symbols, Notation(), lambda part: f"{prefix}{part}")
    lines = [f"{name} = {text}" for name, text in parts]
    lines.append(f"{quote(subject.target)} = {formula}" if parts else formula)
    return "\n".join([*lines, *(f"# {line}" for line in subject.legend(quote))])
