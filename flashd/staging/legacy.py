"""What a search takes over from one on fewer of the same rows.

Its plan is learnt afresh, with any new categories and wider ranges. What the earlier search found
is then put in the new plan's numbers.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from msgspec.structs import replace as with_fields

from flashctl.table import Table
from flashd.data.columns import find
from flashd.data.encoding import Encoding
from flashd.data.features import Calendar, Value
from flashd.programs.primitives import CONSTANT, MAX, MIN, VARIABLE
from flashd.programs.program import Program, Programs
from flashd.staging.plan import Plan

LOST = -1  # in place of a number that the new plan has nothing for
_HELD = [VARIABLE, CONSTANT, MAX, CONSTANT, MIN]  # how an input that is held to a range begins
_MEDIAN_ROWS, _ABOUT_HALF = 4096, 0.55


@dataclass(frozen=True)
class Legacy:
    formulas: Programs  # to start from
    is_mature: bool  # whether the earlier searches got past their opening


def formulas_from(programs: Iterable[Program], earlier: Plan, plan: Plan) -> Programs:
    places = _feature_places(earlier.encoding, plan.encoding)
    kept = (each for each in programs if (places[each.columns()] != LOST).all())
    return Programs.of(each.renumbered(places) for each in kept)


def with_fills_of(
    earlier: Encoding, encoding: Encoding, table: Table, rows: np.ndarray
) -> Encoding:
    """A gap stands for what it did, if that is still about the median, so old cells stay."""

    @cache
    def is_median(column: str) -> bool:
        values = find(table, column).values[rows[:_MEDIAN_ROWS]]
        values, fill = values[np.isfinite(values)], np.float64(fills[column])
        sides = np.count_nonzero(values < fill), np.count_nonzero(values > fill)
        return bool(max(sides) <= _ABOUT_HALF * len(values))

    fills = {f.column: f.fill for f in earlier.features if isinstance(f, Value | Calendar)}
    return encoding.having(
        with_fields(f, fill=fills[f.column])
        if isinstance(f, Value | Calendar) and f.column in fills and is_median(f.column)
        else f
        for f in encoding.features
    )


def with_scales_of(earlier: Plan, plan: Plan) -> Plan:
    """Its inputs keep their new ranges, but mean what they did, so that old terms still fit."""
    inputs = list(plan.standard.each())
    for _, old, place in _counterparts(earlier, plan):
        if inputs[place].ops[: len(_HELD)].tolist() == _HELD:
            args = np.concatenate([inputs[place].args[: len(_HELD)], old.args[len(_HELD) :]])
            inputs[place] = Program(old.ops, args)
    return replace(plan, standard=Programs.of(inputs))


def input_places(earlier: Plan, plan: Plan) -> np.ndarray:
    """Of the earlier plan's standard inputs, in one from `with_scales_of`."""
    places = np.full(earlier.standard.number, LOST)
    for at, _, place in _counterparts(earlier, plan):
        places[at] = place
    return places


def _feature_places(earlier: Encoding, encoding: Encoding) -> np.ndarray:
    places = {(type(f), f.name, f.column): at for at, f in enumerate(encoding.features)}
    return np.array([places.get((type(f), f.name, f.column), LOST) for f in earlier.features], int)


def _counterparts(earlier: Plan, plan: Plan) -> Iterator[tuple[int, Program, int]]:
    """An earlier input's number, that input over the new features, and its new number."""

    def key(program: Program) -> tuple[bytes, bytes]:
        is_held = program.ops[: len(_HELD)].tolist() == _HELD
        return program.ops.tobytes(), (program.args[:1] if is_held else program.args).tobytes()

    features = _feature_places(earlier.encoding, plan.encoding)
    free = {key(each): at for at, each in reversed(list(enumerate(plan.standard.each())))}
    for at, each in enumerate(earlier.standard.each()):
        if (place := free.pop(key(old := each.renumbered(features)), None)) is not None:
            yield at, old, place
