"""A model as an ONNX graph in float64, with one input of shape [rows] for each raw column."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from flashctl import limits
from flashctl.errors import LimitExceeded
from flashctl.table import Kind
from flashd.data.kinds import Input
from flashd.model.export.lowering import results_of
from flashd.model.export.machine import Machine
from flashd.model.export.subject import Subject

_OPSETS, _IR_VERSION = {"": 17, "ai.onnx.ml": 2}, 8
_MOST_NODES = limits.EXPORT_NODES
_STEEPEST = 1e15  # beyond which an arc tangent is a right angle


def to_onnx(subject: Subject) -> bytes:
    model = subject.model
    kinds = dict(model.encoding.schema)
    graph = _Graph(list(kinds))
    shape, outputs = graph.node("Shape", next(iter(kinds))), []
    for name, value in results_of(subject, graph).items():
        is_text = name == "prediction" and model.classes and not model.classes_are_numbers
        while name in kinds:
            name += "_"
        graph.nodes.append(helper.make_node("Expand", [value, shape], [name]))
        outputs.append(_declared(name, bool(is_text)))
    if len(graph.nodes) > _MOST_NODES:
        raise LimitExceeded(
            f"the graph would have {len(graph.nodes):,} nodes, and the limit is {_MOST_NODES:,}"
        )
    inputs = [_declared(name, kind == Kind.TEXT) for name, kind in kinds.items()]
    return helper.make_model(
        helper.make_graph(graph.nodes, "flash", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="flash",
    ).SerializeToString()


def _declared(name: str, is_text: bool) -> Any:
    return helper.make_tensor_value_info(
        name, TensorProto.STRING if is_text else TensorProto.DOUBLE, ["rows"]
    )


class _Graph(Machine[str]):
    def __init__(self, columns: Sequence[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._numbers: dict[float, str] = {}
        self._prefix = "flash/"
        while any(each.startswith(self._prefix) for each in columns):
            self._prefix += "/"

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(
            helper.make_node(op, inputs, [name := f"{self._prefix}{len(self.nodes)}"], **attributes)
        )
        return name

    def number(self, value: float) -> str:
        if value not in self._numbers:
            self._numbers[value] = self._constant(np.array(value, np.float64))
        return self._numbers[value]

    def is_missing(self, column: Input) -> str:
        is_present = self.node("Less", self.node("Abs", column.name), self.number(math.inf))
        for marker in column.markers:
            is_present = self.node(
                "And",
                is_present,
                self.node("Not", self.node("Equal", column.name, self.number(marker))),
            )
        return self.node("Where", is_present, self.number(0), self.number(1))

    def cell(self, column: Input, to_instants: Callable[[str], str]) -> str:
        return column.name

    def level(self, column: Input, exact: dict[str, int], loose: dict[str, int]) -> str:
        """ONNX cannot change the case of each text, so the usual spellings are listed."""
        texts = (text for text in exact if text.lower().replace(" ", "") in loose)
        numbers = {
            way(text): exact[text] for text in texts for way in (str.lower, str.upper, str.title)
        } | exact
        keys, places = list(numbers), list(numbers.values())
        place = self.node(
            "LabelEncoder",
            column.name,
            domain="ai.onnx.ml",
            keys_strings=keys,
            values_int64s=places,
            default_int64=0,
        )
        return self.node("Cast", place, to=TensorProto.DOUBLE)

    def sum(self, terms: Sequence[tuple[float, str]], constant: float = 0.0) -> str:
        values = [
            value if weight == 1 else self.node("Mul", value, self.number(weight))
            for weight, value in terms
        ]
        values += [self.number(constant)] * bool(constant or not terms)
        return self.node("Sum", *values) if values[1:] else values[0]

    def product(self, above: Sequence[str], below: Sequence[str] = ()) -> str:
        result, *rest = above or [self.number(1)]
        for op, factors in (("Mul", rest), ("Div", below)):
            for each in factors:
                result = self.node(op, result, each)
        return result

    def call(self, name: str, *operands: str) -> str:
        """onnxruntime has few of the circular functions in float64, so the others are derived."""
        value = operands[0]
        if name == "cos":
            half = self.node("Sin", self.sum([(0.5, value)]))
            return self.sum([(-2, self.product([half, half]))], 1)
        if name == "tan":
            return self.product([self.node("Sin", value)], [self.call("cos", value)])
        if name in ("asin", "acos"):
            side = self.node(
                "Sqrt", self.product([self.sum([(-1, value)], 1), self.sum([(1, value)], 1)])
            )
            angle = self._arc_tangent(self.product([value], [side]))
            return angle if name == "asin" else self.sum([(-1, angle)], math.pi / 2)
        return self._arc_tangent(value) if name == "atan" else self.node(name.title(), *operands)

    def if_below(self, value: str, bound: str, then: str | None, otherwise: str | None) -> str:
        return self.node(
            "Where",
            self.node("Less", value, bound),
            *(each or self.number(math.nan) for each in (then, otherwise)),
        )

    def or_else(self, value: str, default: str) -> str:
        return self.node("Where", self.node("Equal", value, value), value, default)

    def rank(self, value: str, knots: Sequence[float]) -> str:
        """A binary search."""
        bits = len(knots).bit_length()
        padded = self._constant(np.array([-np.inf, *knots, *[np.inf] * 2**bits]))
        place = self.number(0)
        for bit in reversed(range(bits)):
            further = self.sum([(1, place)], 2**bit)
            place = self.if_below(value, self._gathered(padded, further), place, further)
        return place

    def look_up(self, place: str, table: Sequence[float] | Sequence[str]) -> str:
        return self._gathered(
            self._constant(np.array(table, object if isinstance(table[0], str) else np.float64)),
            place,
        )

    def _gathered(self, table: str, place: str) -> str:
        return self.node("Gather", table, self.node("Cast", place, to=TensorProto.INT64))

    def _constant(self, values: np.ndarray) -> str:
        self.constants.append(
            numpy_helper.from_array(values, name := f"{self._prefix}c{len(self.constants)}")
        )
        return name

    def _arc_tangent(self, value: str) -> str:
        """From that in float32, by one of Newton's steps, which triples its digits."""
        value = self.node("Clip", value, self.number(-_STEEPEST), self.number(_STEEPEST))
        rough = self.node("Atan", self.node("Cast", value, to=TensorProto.FLOAT))
        angle = self.node("Cast", rough, to=TensorProto.DOUBLE)
        sine, cosine = self.node("Sin", angle), self.call("cos", angle)
        miss = self.sum([(1, sine), (-1, self.product([value, cosine]))])
        slope = self.sum([(1, cosine), (1, self.product([value, sine]))])
        return self.sum([(1, angle), (-1, self.product([miss], [slope]))])
