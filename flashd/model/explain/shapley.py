"""A score, split among the columns that it reads.

Shapley values add up over a sum, so a sum of small terms is split exactly, one term at a time. A
function of too many columns for that, such as a long chain's link, hands its change on to its
operands. Each of those shares it out as it does its own.
"""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from flashd.backends.cpu.coalitions import MOST_PLAYERS, Games, shapley_values
from flashd.backends.cpu.sharing import distinct_subtrees
from flashd.programs.primitives import ADD, ARITY, BY_OP, CONSTANT, MUL, SUB, VARIABLE
from flashd.programs.program import Programs

_MOST_WORK = 400_000  # node-coalitions of one term: about 20 microseconds a row
_ARITY = ARITY.tolist()


class _Sum(NamedTuple):
    games: Games
    constant: float
    parts: dict[int, float]  # other pieces, with their weights


class _Function(NamedTuple):
    op: int
    operands: tuple[int, ...]  # other pieces


class _Split(NamedTuple):
    base: float  # the value on the reference row
    shares: np.ndarray  # [column, row]
    columns: np.ndarray  # those that it reads, ascending


class Splitter:
    """`owners` has each feature's column, numbered from 0 without gaps."""

    def __init__(self, steps: Programs, owners: np.ndarray) -> None:
        self._owners, self._count = owners.tolist(), int(owners.max(initial=-1)) + 1
        nodes, values, places = distinct_subtrees(steps, len(owners))
        self._ops, self._firsts, self._seconds = nodes.T[:3].tolist()
        self._values, self._root = values[: len(nodes)].tolist(), int(places[-1])
        self._measure()
        self._pieces: dict[int, _Sum | _Function] = {}
        self._columns: dict[int, np.ndarray] = {}
        wanted = [self._root]
        while wanted:
            if (node := wanted.pop()) not in self._pieces:
                bits = bin(self._masks[node])[:1:-1].encode()
                self._columns[node] = np.flatnonzero(np.frombuffer(bits, np.uint8) == ord("1"))
                self._pieces[node] = self._piece(node)
                wanted += _needs(self._pieces[node])

    def split(self, features: np.ndarray, reference: np.ndarray) -> tuple[float, np.ndarray]:
        """The value on the reference row, and what each column adds to that: [column, row]."""
        users = Counter(need for piece in self._pieces.values() for need in _needs(piece))
        done: dict[int, _Split] = {}
        with np.errstate(all="ignore"):
            for node, piece in sorted(self._pieces.items()):  # operands have the lower numbers
                parts, columns = [done[each] for each in _needs(piece)], self._columns[node]
                if isinstance(piece, _Function):
                    shares = np.zeros((len(columns), features.shape[1]))
                    base, slopes = _handed_on(piece.op, parts)
                else:
                    base, shares = shapley_values(piece.games, features, reference, len(columns))
                    slopes = [*piece.parts.values()]
                    base += piece.constant + np.dot(slopes, [each.base for each in parts])
                for slope, part in zip(slopes, parts, strict=True):
                    shares[columns.searchsorted(part.columns)] += slope * part.shares
                done[node] = _Split(base, shares, columns)
                users.subtract(_needs(piece))
                for need in {each for each in _needs(piece) if not users[each]}:
                    del done[need]
        shares = np.zeros((self._count, features.shape[1]))
        shares[self._columns[self._root]] = done[self._root].shares
        return done[self._root].base, shares

    def _operands(self, node: int) -> tuple[int, ...]:
        return (self._firsts[node], self._seconds[node])[: _ARITY[self._ops[node]]]

    def _measure(self) -> None:
        """Each node's columns as bits, its work as a term, and how many nodes read it."""
        self._masks, self._work = [1 << each for each in self._owners], [2] * len(self._owners)
        self._readers = [0] * len(self._ops)
        for node in range(len(self._owners), len(self._ops)):
            mask = work = 0
            for each in self._operands(node):
                mask, work = mask | self._masks[each], work + self._work[each]
                self._readers[each] += 1
            self._masks.append(mask)
            self._work.append(min(work + (1 << mask.bit_count()), _MOST_WORK + 1))

    def _is_small(self, node: int) -> bool:
        return self._masks[node].bit_count() <= MOST_PLAYERS and self._work[node] <= _MOST_WORK

    def _addends(self, node: int) -> list[tuple[int, float]] | None:
        op, operands = self._ops[node], self._operands(node)
        if op in (ADD, SUB):
            return [(operands[0], 1.0), (operands[1], 1.0 if op == ADD else -1.0)]
        for factor, other in (operands, operands[::-1]) if op == MUL else ():
            if self._ops[factor] == CONSTANT:
                return [(other, self._values[factor])]
        return None

    def _piece(self, root: int) -> _Sum | _Function:
        if not self._is_small(root) and self._addends(root) is None:
            return _Function(self._ops[root], self._operands(root))
        terms, parts = defaultdict[int, float](float), defaultdict[int, float](float)
        constant, open_ = 0.0, [(root, 1.0)]
        while open_:
            node, weight = open_.pop()
            addends, is_small = self._addends(node), self._is_small(node)
            if self._ops[node] == CONSTANT:
                constant += weight * self._values[node]
            elif addends and (is_small or node == root or self._readers[node] == 1):
                open_ += [(each, weight * factor) for each, factor in addends]
            else:
                (terms if is_small else parts)[node] += weight
        return _Sum(self._games(terms, self._columns[root]), constant, parts)

    def _games(self, terms: dict[int, float], columns: np.ndarray) -> Games:
        nodes: list[int] = []
        seats: list[int] = []
        starts, players = [0], np.full((len(terms), MOST_PLAYERS), -1)
        for term, line in zip(terms, players, strict=True):
            seated: dict[int, int] = {}
            backwards, open_ = [], [term]
            while open_:
                backwards.append(node := open_.pop())
                open_ += self._operands(node)
            for node in reversed(backwards):
                is_variable = node < len(self._owners)
                seats.append(
                    seated.setdefault(self._owners[node], len(seated)) if is_variable else 0
                )
            line[: len(seated)] = columns.searchsorted(list(seated))
            nodes += reversed(backwards)
            starts.append(len(nodes))
        ops = np.array([self._ops[each] for each in nodes], np.uint8)
        args = np.where(ops == VARIABLE, nodes, [self._values[each] for each in nodes])
        programs = Programs(ops, args.astype(np.float64), np.array(starts))
        return Games(
            programs, np.array([*terms.values()], np.float64), players, np.array(seats, np.int64)
        )


def _needs(piece: _Sum | _Function) -> list[int]:
    return list(piece.parts if isinstance(piece, _Sum) else piece.operands)


def _handed_on(op: int, operands: list[_Split]) -> tuple[float, list[Any]]:
    """The base, and by row what each operand's shares are scaled by. Two operands share the change
    as two players would."""
    apply = BY_OP[op].apply
    before = [np.float64(each.base) for each in operands]
    changes = [each.shares.sum(axis=0) for each in operands]
    after = [base + change for base, change in zip(before, changes, strict=True)]
    start, end = _finite(apply(*before)), apply(*after)
    gains = [end - start]
    if len(operands) == 2:
        lead = (apply(after[0], before[1]) - apply(before[0], after[1])) / 2
        gains = [gains[0] / 2 + lead, gains[0] / 2 - lead]
    return float(start), [_finite(g / c) for g, c in zip(gains, changes, strict=True)]


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0.0)
