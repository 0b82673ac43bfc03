"""What is said beside a formula: its constants, their errors and units, and where it holds."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from flashctl.errors import InvalidInput
from flashd.fusion.members import Member
from flashd.laws.constant_units import units_of
from flashd.laws.law import Law
from flashd.losses.link import Link
from flashd.model.contents import Constant, Range, Statement
from flashd.programs.infix import Notation, write
from flashd.programs.literal import literal
from flashd.programs.parse import quote
from flashd.programs.program import Program, variable
from flashd.staging.knowledge import Knowledge


def statement_of(
    law: Law, knowledge: Knowledge, rivals: Sequence[Member], link: Link, exposure: str | None
) -> Statement:
    """Its formulas are shown through that link, and times any exposure."""
    (program, first, values), box = law.curve, knowledge.observations.box
    features = [each.name for each in knowledge.features]
    names = _names(knowledge.form.constants, len(values), features)
    units = [""] * len(values)
    if knowledge.units:
        # Units that were only read off the headers must not stand in a form's way.
        with suppress(InvalidInput):
            units = list(
                map(knowledge.units.in_words, units_of(law.curve, knowledge.units.dimensions))
            )
    symbols = dict(enumerate(map(quote, features))) | dict(enumerate(names, first))
    if exposure:
        symbols[first + len(values)] = quote(exposure)

    def shown(score: Program) -> str:
        mean = link.mean(score)
        return _text(variable(first + len(values)) * mean if exposure else mean, symbols)

    errors = np.nan_to_num(law.errors * (not law.is_exact or not knowledge.form.is_open))
    return Statement(
        shown(program),
        tuple(map(Constant, names, values.tolist(), errors.tolist(), units, strict=True)),
        tuple(Range(features[at], *box[:, at].tolist()) for at in program.columns() if at < first),
        law.has_pole,
        "as the error bars give it" if law.chi_squared is not None else law.noise.in_words,
        law.chi_squared,
        (*dict.fromkeys(shown(each.program) for each in rivals),),
    )


def _names(given: Sequence[str], count: int, features: Sequence[str]) -> list[str]:
    """The form's own, then c1, c2 and so on."""
    stem = "c"
    taken = {each.rstrip("0123456789") for each in (*given, *features) if each[-1:].isdigit()}
    while stem in taken:
        stem += "c"
    return [*given, *(f"{stem}{number}" for number in range(1, count - len(given) + 1))]


def _text(program: Program, symbols: dict[int, str]) -> str:
    parts, whole = write(literal(program), symbols, Notation(), lambda part: f"part{part}")
    return " ".join("; ".join([*(f"{name} = {text}" for name, text in parts), whole]).split())
