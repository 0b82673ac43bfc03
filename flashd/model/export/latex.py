"""A model as the body of a LaTeX equation, with its legend in comments."""

import math
import re

from flashd.model.export.subject import Subject
from flashd.programs.infix import ATOM, POWER, PRODUCT, Notation, Text, shortest
from flashd.programs.primitives import ABS, BARE_SQRT, POW, spelling_of

_ESCAPES = {
    **{special: "\\" + special for special in " #$%&_{}"},
    "\\": r"\backslash{}",
    "^": r"\wedge{}",
    "~": r"\sim{}",
    **{operator: "{" + operator + "}" for operator in "+-*/=<>,:;'"},
}


class _Latex(Notation):
    times = r" \cdot "
    line_break = "\n  "

    def number(self, value: float) -> Text:
        if value == math.pi:
            return Text(r"\pi")
        digits, _, exponent = shortest(value).partition("e")
        if not exponent:
            return Text(digits)
        if digits == "1":
            return Text(f"10^{{{int(exponent)}}}", POWER)
        return Text(f"{digits}{self.times}10^{{{int(exponent)}}}", PRODUCT)

    def enclose(self, text: str) -> str:
        return rf"\left({text}\right)"

    def whole(self, text: str) -> str:
        return text

    def call(self, op: int, operands: list[Text]) -> Text:
        texts = [each.text for each in operands]
        if op == BARE_SQRT:
            return Text(rf"\sqrt{{{texts[0]}}}")
        if op == ABS:
            return Text(rf"\left|{texts[0]}\right|")
        if op == POW:
            return Text(f"{{{self.bound(operands[0], ATOM)}}}^{{{texts[1]}}}", POWER)
        return Text(spelling_of(op).latex + self.enclose(", ".join(texts)))

    def quotient(self, above: list[Text], below: list[Text]) -> Text:
        top, bottom = (side[0] if len(side) == 1 else self.product(side) for side in (above, below))
        return Text(rf"\frac{{{top.text}}}{{{bottom.text}}}", POWER)


def _symbol(name: str) -> str:
    if re.fullmatch("[A-Za-z]", name):
        return name
    if re.fullmatch("[A-Za-z][0-9]+", name):
        return f"{name[0]}_{{{name[1:]}}}"
    visible = name if name.isprintable() and name else repr(name)
    return r"\mathrm{" + "".join(_ESCAPES.get(each, each) for each in visible) + "}"


def to_latex(subject: Subject) -> str:
    symbols = {index: _symbol(feature.name) for index, feature in subject.features.items()}
    prefix = subject.part_prefix()
    parts, formulas = subject.written(symbols, _Latex(), lambda at: _symbol(f"{prefix}{at}"))
    formula = formulas[0]
    equations = [*parts, *zip(map(_symbol, subject.results), formulas, strict=True)]
    if equations[1:]:
        rows = (f"{name} &= {text}" for name, text in equations)
        formula = "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"
    return "\n".join([formula, *(f"% {line}" for line in subject.legend(repr))])
