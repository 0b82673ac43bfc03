"""The front of size against validation error."""

from collections.abc import Callable, Iterable

from flashd.fusion.members import Member
from flashd.programs.algebra import formula_size
from flashd.programs.program import Program

_CLEARLY, _ROUNDING = 0.9995, 1e-7


def formula_member(name: str, program: Program) -> Member:
    return Member(name, program, formula_size(program))


def pareto_front[T](
    candidates: Iterable[T], size: Callable[[T], int], error: Callable[[T], float]
) -> list[T]:
    """Smallest first, each clearly better than the one before it."""
    front: list[T] = []
    to_beat = float("inf")
    scored = [(size(candidate), error(candidate), candidate) for candidate in candidates]
    for _, its_error, candidate in sorted(scored, key=lambda entry: entry[:2]):
        if its_error < to_beat:
            front.append(candidate)
            to_beat = its_error * _CLEARLY - _ROUNDING
    return front
